package suggest

import (
	"strings"
	"testing"
)

func TestNearest(t *testing.T) {
	known := []string{"", "ip", "x", "status", "state", "referer", "agent", "method", "http.path", "状态码"}
	for name, want := range map[string]string{
		"stauts": "status", "STATUS": "status", "stat": "state", "referrer": "referer",
		"pi": "ip", "user_agent": "agent", "meth": "method", "path": "http.path", "状态": "状态码",
		"y": "", "latency": "", "": "", strings.Repeat("status", 100): "",
	} {
		if got := Nearest(name, known); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", name, got, want)
		}
	}
}
