// Package fold runs a reader of the journal: a partition or the counter
// aggregator. It applies commits to a [State], answers questions about that,
// and moves the reader's pointer so that the journal can be trimmed.
package fold

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tallymill/tallymill/internal/bus"
	"github.com/tallymill/tallymill/internal/journal"
)

// A State is a fold of the journal. Its methods are called from one goroutine.
type State interface {
	// Apply adds one commit. An error is final.
	Apply(c journal.Commit) error
	// Answer answers a query with whole msgpack values.
	Answer(query string) ([][]byte, error)
}

// maxCommits bounds the markers that wait for one reader's pointer.
const maxCommits = 2000

type folder struct {
	journal  *journal.Journal
	reader   journal.Reader
	state    State
	pointer  journal.Pointer
	position uint64
	// What was applied since the pointer moved.
	bytes   int64
	commits int
	waiting []question
}

// Run folds the journal into state until ctx ends.
func Run(ctx context.Context, j *journal.Journal, r journal.Reader, state State) error {
	f := &folder{journal: j, reader: r, state: state}
	err := f.run(ctx)
	if ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("%s: %w", r.Title, err)
}

func (f *folder) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	questions := make(chan *nats.Msg, 1024)
	sub, err := f.journal.NATS.ChanSubscribe(askSubject(f.journal, f.reader), questions)
	if err != nil {
		return err
	}
	defer sub.Unsubscribe() //nolint:errcheck // fails only on a closed connection

	commits, failed := f.follow(ctx)
	tick := time.NewTicker(holdQuestions)
	defer tick.Stop()
	for err == nil {
		select {
		case err = <-failed:
		case c := <-commits:
			err = f.apply(ctx, c)
		case m := <-questions:
			f.take(m)
		case <-tick.C:
			if pulse, _ := f.journal.Pulse(ctx); pulse.Bytes > f.journal.JournalBytes/2 {
				err = f.advance(ctx)
			}
		}
		f.answer(ctx)
	}
	return err
}

// follow reads the commits after the current position.
func (f *folder) follow(ctx context.Context) (<-chan journal.Commit, <-chan error) {
	commits, failed := make(chan journal.Commit), make(chan error, 1)
	after := f.position
	go func() {
		failed <- bus.Retry(ctx, "read the journal", func() error {
			return f.journal.Read(ctx, f.reader, after, func(c journal.Commit) error {
				select {
				case commits <- c:
					after = c.Seq
					return nil
				case <-ctx.Done():
					return ctx.Err()
				}
			})
		})
	}()
	return commits, failed
}

func (f *folder) apply(ctx context.Context, c journal.Commit) error {
	if err := f.state.Apply(c); err != nil {
		return err
	}
	f.position = c.Seq
	f.commits++
	for _, payload := range c.Payloads {
		f.bytes += int64(len(payload))
	}
	if f.commits >= maxCommits || f.bytes >= f.journal.JournalBytes/16/int64(f.journal.Partitions) {
		return f.advance(ctx)
	}
	return nil
}

func (f *folder) advance(ctx context.Context) (err error) {
	if f.commits > 0 {
		f.pointer, err = f.journal.Advance(ctx, f.reader, f.pointer, f.position)
		f.bytes, f.commits = 0, 0
	}
	return err
}
