package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/tallymill/tallymill/internal/bus"
)

// A Snapshot is a reader's state, stored as messages under a name that is never
// used again. The zero value is the empty state.
type Snapshot struct {
	Name     string `msgpack:"name"`
	First    uint64 `msgpack:"first"` // the sequences of its messages
	Last     uint64 `msgpack:"last"`
	Messages int    `msgpack:"messages"`
	Bytes    int64  `msgpack:"bytes"`
}

// ErrStateFull is in the error for a snapshot that there is no room for.
var ErrStateFull = errors.New("the state stream is full; restart a service with a higher --state-size")

func (j *Journal) snapshotSubject(r Reader, name string) string {
	return j.Subject("snapshot." + r.Name + "." + name)
}

// Save makes one attempt to store parts, which are whole msgpack values.
// They count for nothing until [Journal.Advance] points to them.
func (j *Journal) Save(ctx context.Context, r Reader, parts [][]byte) (Snapshot, error) {
	s := Snapshot{Name: nuid.Next()}
	subject := j.snapshotSubject(r, s.Name)
	for _, m := range bus.Frame(subject, parts, bus.FrameSize(j.NATS)) {
		seq, err := store(ctx, j.NATS, m)
		if bus.HasCode(err, bus.CodeStreamFull) {
			err = ErrStateFull
		}
		if err != nil {
			_ = bus.Purge(ctx, j.NATS, j.snapshots, subject, s.Last+1) // else the next snapshot sweeps it away
			return Snapshot{}, err
		}
		if s.Messages == 0 {
			s.First = seq
		}
		s.Last, s.Messages, s.Bytes = seq, s.Messages+1, s.Bytes+int64(len(m.Data))
	}
	return s, nil
}

// Load calls each for the parts of the snapshot that p points to. If another
// has replaced it meanwhile, the error is [ErrOvertaken].
func (j *Journal) Load(ctx context.Context, r Reader, p Pointer, each func(part []byte) error) error {
	s := p.Snapshot
	feed := bus.Feed{Stream: j.snapshots, Subjects: []string{j.snapshotSubject(r, s.Name)}, From: s.First}
	feed.Last = func(ctx context.Context) (uint64, error) {
		last, err := bus.Last(ctx, j.NATS, j.snapshots, feed.Subjects[0])
		if err = cmp.Or(err, j.Unmoved(ctx, r, p)); err == nil && last.Seq < feed.From {
			err = bus.Done // its end is missing
		}
		return last.Seq, err
	}
	var joiner bus.Joiner
	loaded := 0
	err := bus.Retry(ctx, "load the snapshot of "+r.Title, func() error {
		if s.Messages == 0 {
			return nil
		}
		return bus.Read(ctx, j.JetStream, feed, func(m bus.Message) error {
			feed.From, loaded = m.Seq+1, loaded+1
			if part, ok := joiner.Join(m.Header, m.Data); ok {
				if err := each(part); err != nil {
					return bus.Permanent(j.damaged(err))
				}
			}
			if m.Seq >= s.Last {
				return bus.Done
			}
			return nil
		})
	})
	if err == nil && loaded != s.Messages {
		err = j.damaged(fmt.Errorf("it has %d of its %d messages", loaded, s.Messages))
	}
	return err
}

func (j *Journal) damaged(cause error) error {
	return fmt.Errorf("the snapshot is damaged: %w; restore stream %s from a backup", cause, j.streamName(stateStream))
}

// Sweep removes the snapshots that dead writers left behind p's, and returns
// the pointer anew.
func (j *Journal) Sweep(ctx context.Context, r Reader, p Pointer) (Pointer, error) {
	info, err := bus.Info(ctx, j.NATS, j.snapshots, jetstream.WithSubjectFilter(j.snapshotSubject(r, "*")))
	if err != nil {
		return p, err
	}
	delete(info.State.Subjects, j.snapshotSubject(r, p.Snapshot.Name))
	if len(info.State.Subjects) == 0 {
		return p, nil
	}
	// A writer that is only slow must not be able to point to what is removed.
	if p, err = j.Advance(ctx, r, p, p.Position, p.Snapshot); err != nil {
		return p, err
	}
	for subject := range info.State.Subjects {
		err = errors.Join(err, bus.Purge(ctx, j.NATS, j.snapshots, subject, info.State.LastSeq+1))
	}
	return p, err
}
