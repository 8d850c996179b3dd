package journal

import (
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/tallymill/tallymill/internal/bus"
)

// admitted puts messages through a gate. In their names a letter is the batch,
// or _ for none; a capital is its marker; and + goes on in the next message.
func admitted(journal string) string {
	var (
		g      gate
		passed []string
	)
	for name := range strings.FieldsSeq(journal) {
		batch := strings.ToLower(name[:1])
		m := bus.Message{Header: nats.Header{}, Data: []byte(name)}
		if batch != "_" {
			m.Header.Set(bus.BatchHeader, batch)
		}
		if strings.HasSuffix(name, "+") {
			m.Header.Set(bus.MoreHeader, "1")
		}
		for _, payload := range g.admit(m, len(name) == 1) {
			passed = append(passed, string(payload))
		}
	}
	return strings.Join(passed, " ")
}

func TestGate(t *testing.T) {
	for _, tc := range []struct{ name, journal, want string }{
		{"whole commits pass", "a1 a2 A b1 B", "a1 a2 b1"},
		{"nothing passes before its marker", "a1 a2", ""},
		{"a torn commit is dropped", "a1 b1 B", "b1"},
		{"another commit's marker releases nothing", "a1 B", ""},
		{"a marker releases once", "a1 A A", "a1"},
		{"pieces are joined", "a1+ a2+ a3 a4 A", "a1+a2+a3 a4"},
		{"a torn piece joins nothing", "a1+ b1 B", "b1"},
		{"a stray message is dropped", "_1 a1 A _2 _", "a1"},
		{"a stray piece joins nothing", "_1+ a1 A", "a1"},
		{"a stray marker releases nothing", "a1 _", ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got := admitted(tc.journal); got != tc.want {
				t.Errorf("%s: admitted %q, want %q", tc.journal, got, tc.want)
			}
		})
	}
}
