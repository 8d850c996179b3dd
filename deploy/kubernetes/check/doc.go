// Package check tests the Kubernetes manifests. It is a module of its own, to
// keep Kubernetes out of the product's dependencies.
package check
