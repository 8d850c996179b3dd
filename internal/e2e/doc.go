// Package e2e tests the real binaries from outside, as their users run them.
//
// TestMain builds every program once. A test is a script in testdata/script
// where that reads well, and else Go code that works in a sandbox. The tag
// install adds the slower tests that build outside the checkout.
package e2e
