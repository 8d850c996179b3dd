package backup

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallymill/tallymill/internal/bus"
)

// A tail copies a stream's messages as they come, and notices those that were
// trimmed before it got to them.
type tail struct {
	js     jetstream.JetStream
	stream jetstream.Stream
	spool  *os.File
	writer *bufio.Writer

	mu      sync.Mutex
	through uint64 // each message up to here was copied or missed
	missed  uint64 // the first that was missed since the last call of forgive
}

func newTail(js jetstream.JetStream, stream jetstream.Stream, dir string) (*tail, error) {
	spool, err := os.CreateTemp(dir, ".tallymill-*")
	if err != nil {
		return nil, err
	}
	// Without a name, it goes with the process, however that ends.
	return &tail{js: js, stream: stream, spool: spool, writer: bufio.NewWriterSize(spool, 1<<20)}, os.Remove(spool.Name())
}

// follow copies until ctx ends, and returns nil then.
func (t *tail) follow(ctx context.Context) error {
	feed := bus.Feed{Stream: t.stream, From: 1}
	feed.Last = func(ctx context.Context) (uint64, error) { return t.first(ctx, ">", feed.From) }
	err := bus.Retry(ctx, "copy the job", func() error {
		return bus.Read(ctx, t.js, feed, func(m bus.Message) error {
			if err := put(t.writer, message{m.Subject, m.Seq, m.Time.UnixNano(), encodeHeader(m.Header), m.Data}); err != nil {
				return bus.Permanent(err)
			}
			feed.From = m.Seq + 1
			t.pass(m.Seq-1, m.Seq)
			return nil
		})
	})
	if ctx.Err() != nil {
		return t.writer.Flush()
	}
	return err
}

func encodeHeader(h nats.Header) []byte {
	if len(h) == 0 {
		return nil
	}
	data := []byte("NATS/1.0\r\n")
	for _, key := range slices.Sorted(maps.Keys(h)) {
		for _, value := range h[key] {
			data = append(data, key+": "+value+"\r\n"...)
		}
	}
	return append(data, "\r\n"...)
}

// pass moves on to through. Whatever up to gone has not come never will.
func (t *tail) pass(gone, through uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if gone > t.through {
		t.missed = cmp.Or(t.missed, t.through+1)
	}
	t.through = max(t.through, through)
}

func (t *tail) progress() (through, missed uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.through, t.missed
}

func (t *tail) forgive() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.missed = 0
}

// first returns the sequence of a subject's first message from a given one on, or 0.
func (t *tail) first(ctx context.Context, subject string, from uint64) (seq uint64, err error) {
	return bus.First(ctx, t.js.Conn(), t.stream, subject, from)
}

// reach waits until the tail is past a sequence that the stream has had, and
// reports whether it missed nothing on the way.
func (t *tail) reach(ctx context.Context, goal uint64) (whole bool, err error) {
	for last := uint64(0); ; {
		through, missed := t.progress()
		if through >= goal {
			return missed == 0 || missed > goal, nil
		}
		if through == last { // nothing comes, perhaps because the rest is trimmed
			next, err := t.first(ctx, ">", through+1)
			if err != nil {
				return false, err
			}
			if next == 0 || next > goal {
				t.pass(goal, goal)
			}
		}
		if last = through; !bus.Sleep(ctx, 5*time.Millisecond) {
			return false, context.Cause(ctx)
		}
	}
}

// replay calls each with the messages that were copied, once follow has returned.
func (t *tail) replay(ctx context.Context, each func(message) error) error {
	if _, err := t.spool.Seek(0, io.SeekStart); err != nil {
		return err
	}
	for r := bufio.NewReader(t.spool); ctx.Err() == nil; {
		m, err := take[message](r)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = each(m)
		}
		if err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}
