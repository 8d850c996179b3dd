package journal

import (
	"context"
	"strings"
	"time"

	"github.com/tallymill/tallymill/internal/bus"
	"github.com/tallymill/tallymill/reducer/window"
)

// A Commit is one reader's share of what a mapper committed.
type Commit struct {
	Seq      uint64    // of its marker
	Time     time.Time // when the server stored that
	Split    string
	Mark     window.Mark
	Payloads [][]byte
	marker   marker
}

// A marker ends a commit.
type marker struct {
	ID    string      `msgpack:"id"`              // the same for each attempt at one commit
	Base  uint64      `msgpack:"base"`            // the split's position can be rebuilt from here on
	Final bool        `msgpack:"final,omitempty"` // nobody will resume the split
	Mark  window.Mark `msgpack:"mark"`
}

// A gate holds messages back until their commit's marker arrives.
type gate struct {
	batch  string
	held   [][]byte
	joiner bus.Joiner
}

// admit takes the next message. For a marker it returns the commit's payloads.
func (g *gate) admit(m bus.Message, isMarker bool) [][]byte {
	if batch := m.Header.Get(bus.BatchHeader); batch != g.batch {
		// Commits never interleave, so whatever is still held was torn.
		*g = gate{batch: batch}
	}
	if isMarker {
		held := g.held
		*g = gate{}
		return held
	}
	if payload, ok := g.joiner.Join(m.Header, m.Data); ok && g.batch != "" {
		g.held = append(g.held, payload)
	}
	return nil
}

// Reading is what a caller that retries [Journal.Read] is doing.
const Reading = "read the journal"

// Read calls each for every commit after a position, until something fails.
// It cannot tell when commits were trimmed away; a reader's pointer can.
func (j *Journal) Read(ctx context.Context, r Reader, after uint64, each func(Commit) error) error {
	return j.read(ctx, r.Subject, "marker.*", after+1, each)
}

func (j *Journal) read(ctx context.Context, payloads, markers string, from uint64, each func(Commit) error) error {
	feed := bus.Feed{
		Stream:   j.log,
		Subjects: []string{j.Subject(payloads), j.Subject(markers)},
		From:     from,
		Doing:    Reading,
		Last: func(ctx context.Context) (uint64, error) {
			pulse, err := j.Pulse(ctx)
			return pulse.Head, err
		},
	}
	var g gate
	markerPrefix := j.Subject("marker.")
	return bus.Read(ctx, j.JetStream, feed, func(m bus.Message) (err error) {
		isMarker := strings.HasPrefix(m.Subject, markerPrefix)
		c := Commit{Seq: m.Seq, Time: m.Time, Payloads: g.admit(m, isMarker)}
		if !isMarker {
			return nil
		}
		if c.marker, err = decodeMarker(m); err != nil {
			return err
		}
		c.Split, c.Mark = m.Subject[len(markerPrefix):], c.marker.Mark
		return each(c)
	})
}

func decodeMarker(m bus.Message) (marker, error) {
	if m.Header.Get(bus.BatchHeader) == "" {
		return marker{}, nil // none yet, or a stray message that no mapper wrote
	}
	return decodeVersioned[marker]("the marker on "+m.Subject, m.Data)
}
