package fold

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/tallymill/tallymill/internal/bus"
)

// followed gives messages to a track at position 5. An update is a letter, its
// position, and + if it goes on; a summary is from-to/messages.
func followed(messages string) string {
	t := track{position: 5}
	var outcomes []string
	for name := range strings.FieldsSeq(messages) {
		var s summary
		if _, err := fmt.Sscanf(name, "%d-%d/%d", &s.From, &s.To, &s.Messages); err != nil {
			m := &nats.Msg{Data: []byte(name[:1]), Header: nats.Header{positionHeader: {name[1:2]}}}
			if strings.HasSuffix(name, "+") {
				m.Header.Set(bus.MoreHeader, "1")
			}
			t.collect(m)
		} else if updates, gap := t.conclude(s); gap {
			outcomes = append(outcomes, "gap")
		} else {
			outcomes = append(outcomes, fmt.Sprintf("%s@%d", bytes.Join(updates, []byte(",")), t.position))
		}
	}
	return strings.Join(outcomes, " ")
}

func TestTrack(t *testing.T) {
	for _, tc := range []struct{ name, messages, want string }{
		{"updates pass with their summary", "a7 b7 5-7/2 c8 7-8/1", "a,b@7 c@8"},
		{"a heartbeat changes nothing", "5-5/0", "@5"},
		{"a commit for others moves the position", "5-6/0", "@6"},
		{"a span may start earlier", "a7 2-7/1", "a@7"},
		{"an older position is dropped", "a4 2-4/1 b7 5-7/1", "@5 b@7"},
		{"a second publisher's repeat is dropped", "a7 5-7/1 a7 5-7/1", "a@7 @7"},
		{"a missed span is a gap", "a9 7-9/1", "gap"},
		{"a heartbeat shows a missed span", "7-7/0", "gap"},
		{"a missed update is a gap", "a7 5-7/2", "gap"},
		{"a missed summary is a gap", "a7 b8 7-8/1", "gap"},
		{"another position's updates make up for nothing", "a6 5-7/1", "gap"},
		{"a dead publisher's updates are dropped", "a6 b7 5-7/1", "b@7"},
		{"two publishers at once are a gap", "a7 b7 5-7/1", "gap"},
		{"pieces are joined", "a7+ b7 c7 5-7/3", "ab,c@7"},
	} {
		if got := followed(tc.messages); got != tc.want {
			t.Errorf("%s: %s gives %q, want %q", tc.name, tc.messages, got, tc.want)
		}
	}
}
