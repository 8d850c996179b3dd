package fold

import (
	"context"
	"encoding/json"
	"iter"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tallymill/tallymill/internal/bus"
	"github.com/tallymill/tallymill/internal/journal"
)

// A Mirror is a client's copy of a topic. Its methods are called one at a time.
type Mirror[T any] interface {
	// Fetch replaces the share of the reader with the given index, and returns
	// the position of the answer.
	Fetch(ctx context.Context, reader int, d Demand) (uint64, error)
	// Apply takes in all of a reader's updates up to a position.
	Apply(position uint64, updates [][]byte) error
	// Take returns what the client is to be told next.
	Take() T
}

// A Topic is something that can be watched.
type Topic struct {
	Name    string // as in [News]
	Subject string // matches the subjects of its updates
	Readers []journal.Reader
	// Until, once closed, ends a watch with all that has been committed by then.
	Until <-chan struct{}
}

// silence is how long a reader may go unheard before it is asked.
const silence = 3 * heartbeat

// Watch keeps a mirror up to date, and yields from it once it is complete and
// then after each update or heartbeat. A caller that is slow misses turns, not
// changes. The sequence ends with ctx, or with an error that cannot be mended.
func Watch[T any](ctx context.Context, j *journal.Journal, topic Topic, mirror Mirror[T]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		watching, stop := context.WithCancel(ctx)
		w := &watcher[T]{journal: j, topic: topic, mirror: mirror, fresh: make(chan struct{}, 1)}
		var err error
		go func() {
			defer close(w.fresh)
			err = w.run(watching)
		}()
		defer func() {
			stop()
			for range w.fresh { // waits for the watcher to end
			}
		}()
		for range w.fresh {
			w.mu.Lock()
			next := mirror.Take()
			w.mu.Unlock()
			if !yield(next, nil) {
				return
			}
		}
		if ctx.Err() == nil && err != nil {
			yield(*new(T), err)
		}
	}
}

type watcher[T any] struct {
	journal *journal.Journal
	topic   Topic
	mu      sync.Mutex // guards mirror
	mirror  Mirror[T]
	fresh   chan struct{}
	tracks  map[string]*track
}

func (w *watcher[T]) run(ctx context.Context) error {
	j := w.journal
	inbox := make(chan *nats.Msg, 1<<15) // one channel keeps both subjects in order
	for _, subject := range []string{j.Subject(w.topic.Subject), summarySubject(j, w.topic.Name)} {
		sub, err := j.NATS.ChanSubscribe(subject, inbox)
		if err != nil {
			return err
		}
		defer sub.Unsubscribe() //nolint:errcheck // fails only on a closed connection
	}
	w.tracks = map[string]*track{}
	for i, r := range w.topic.Readers {
		w.tracks[r.Name] = &track{reader: i}
	}
	tick := time.NewTicker(heartbeat)
	defer tick.Stop()
	err := w.askSilent(ctx)
	for err == nil {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-w.topic.Until:
			for _, t := range w.tracks {
				t.heard = time.Time{}
			}
			return w.askSilent(ctx)
		case m := <-inbox:
			err = w.hear(ctx, m)
		case <-tick.C:
			if len(inbox) == 0 {
				err = w.askSilent(ctx)
			}
		}
	}
	return err
}

func (w *watcher[T]) hear(ctx context.Context, m *nats.Msg) error {
	if t := w.tracks[m.Header.Get(readerHeader)]; t != nil {
		t.collect(m)
		return nil
	}
	var s summary
	if m.Header.Get(jobHeader) != w.journal.ID || json.Unmarshal(m.Data, &s) != nil || w.tracks[s.Reader] == nil {
		return nil
	}
	defer w.signal()
	t := w.tracks[s.Reader]
	updates, gap := t.conclude(s)
	if t.heard = time.Now(); !gap {
		w.mu.Lock()
		gap = w.mirror.Apply(t.position, updates) != nil
		w.mu.Unlock()
	}
	if gap {
		return w.fetch(ctx, t)
	}
	return nil
}

func (w *watcher[T]) askSilent(ctx context.Context) error {
	asked := false
	for _, t := range w.tracks {
		if time.Since(t.heard) > silence {
			if err := w.fetch(ctx, t); err != nil {
				return err
			}
			asked = true
		}
	}
	if asked {
		w.signal()
	}
	return nil
}

func (w *watcher[T]) fetch(ctx context.Context, t *track) error {
	return bus.Retry(ctx, "hear from "+w.topic.Readers[t.reader].Title, func() error {
		if err := w.journal.Verify(ctx); err != nil {
			return err
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		position, err := w.mirror.Fetch(ctx, t.reader, Demand{After: t.position, Fresh: true, Patience: heartbeat})
		if err == nil {
			t.position, t.heard = position, time.Now()
		}
		return err
	})
}

func (w *watcher[T]) signal() {
	select {
	case w.fresh <- struct{}{}:
	default:
	}
}

// A track follows what one reader publishes.
type track struct {
	reader   int
	position uint64 // of the mirror
	heard    time.Time
	// The messages since the last summary, all for one position.
	pending []*nats.Msg
}

func (t *track) collect(m *nats.Msg) {
	if len(t.pending) > 0 && t.pending[0].Header.Get(positionHeader) != m.Header.Get(positionHeader) {
		t.pending = nil
	}
	t.pending = append(t.pending, m)
}

// conclude returns the updates that take the mirror to a summary's position,
// or reports that some are missing. Older ones are dropped.
func (t *track) conclude(s summary) (updates [][]byte, gap bool) {
	pending := t.pending
	if t.pending = nil; s.To <= t.position {
		return nil, false
	}
	if s.From > t.position || len(pending) != s.Messages || len(pending) > 0 && pending[0].Header.Get(positionHeader) != strconv.FormatUint(s.To, 10) {
		return nil, true
	}
	var joiner bus.Joiner
	for _, m := range pending {
		if update, ok := joiner.Join(m.Header, m.Data); ok {
			updates = append(updates, update)
		}
	}
	t.position = s.To
	return updates, false
}
