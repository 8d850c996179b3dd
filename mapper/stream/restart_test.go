//go:build faults

package stream_test

import "testing"

// A restart can cost a request its whole timeout, which makes this slow.
func TestSentLinesArriveOnceThroughRestarts(t *testing.T) { sendThroughFaults(t, 4) }
