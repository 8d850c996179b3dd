package parse

import (
	"strings"
	"testing"

	"github.com/tallymill/tallymill/internal/workload"
)

// BenchmarkParse gives the time for a line, over the first 20 MB of a standard input.
func BenchmarkParse(b *testing.B) {
	for _, bc := range []struct {
		name, format, wanted string
		kind                 workload.Kind
	}{
		{"nginx", "nginx", "status path bytes", workload.Access},
		{"json", "json", "service level duration_ms user_id", workload.JSON},
		{"syslog", "syslog", "host app message", workload.SSHD},
		{"pattern", sshPattern, "ip", workload.SSHD},
		{"regex", sshRegex, "ip", workload.SSHD},
		{"anchored", `regex: ^(?P<ip>\S+) \S+ \S+ \[(.*?)\] "(\w+) ([^ ]*) [^"]*" (?P<status>\d{3})`, "ip status", workload.Access},
	} {
		b.Run(bc.name, func(b *testing.B) {
			lines, names := firstLines(b, bc.kind), strings.Fields(bc.wanted)
			p, values := format(b, bc.format).NewParser(names), make([]Value, len(names))
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if i == len(lines) {
					i = 0
				}
				p.Parse(lines[i], values)
			}
		})
	}
}

func firstLines(b *testing.B, kind workload.Kind) []string {
	var text strings.Builder
	if err := workload.Write(&text, kind, 20e6, 1); err != nil {
		b.Fatal(err)
	}
	return strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
}
