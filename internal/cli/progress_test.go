package cli

import (
	"testing"
	"time"
)

func TestProgressLine(t *testing.T) {
	for _, tc := range []struct {
		name        string
		done, total int64
		want        string
	}{
		{"a pipe has no total", 50e6, 0, "50 MB  25 MB/s"},
		{"nothing is read yet", 0, 200e6, "0 B  0 B/s"},
		{"a quarter is read", 50e6, 200e6, "[======                  ]  25%  50 MB  25 MB/s  6s left"},
		{"the file has grown", 50e6, 40e6, "[========================] 100%  50 MB  25 MB/s  0s left"},
	} {
		if got := progressLine(tc.done, tc.total, 2*time.Second); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}
