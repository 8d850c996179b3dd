package mapper

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"

	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/mapper/source"
)

// Every running mapper answers a request on syncSubject twice, with a mark and
// its ID: at once, and when it has committed all that its source held.
const (
	syncSubject = "ask.sync"
	syncBegun   = "+"
	syncDone    = "-"

	syncRollCall = 100 * time.Millisecond // for mappers to say that they have begun
	syncAttempt  = 2 * time.Second        // a mapper that takes longer may have died
)

// Sync waits until every running mapper has committed all that its source held
// at the call.
func Sync(ctx context.Context, j *journal.Journal) error {
	for {
		if err := trySync(ctx, j); !errors.Is(err, nats.ErrTimeout) {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

func trySync(ctx context.Context, j *journal.Journal) error {
	replies, err := j.NATS.SubscribeSync(j.NATS.NewInbox())
	if err != nil {
		return err
	}
	defer replies.Unsubscribe() //nolint:errcheck // fails only on a closed connection
	if err := j.NATS.PublishRequest(j.Subject(syncSubject), replies.Subject, nil); err != nil {
		return err
	}
	busy, heard := map[string]bool{}, false
	for began := time.Now(); ctx.Err() == nil; {
		patience, finished := syncAttempt, heard && len(busy) == 0
		if finished {
			patience = syncRollCall
		}
		m, err := replies.NextMsg(max(patience-time.Since(began), 0))
		if errors.Is(err, nats.ErrNoResponders) || errors.Is(err, nats.ErrTimeout) && len(busy) == 0 {
			return nil
		}
		if err != nil {
			return err
		}
		if id, done := strings.CutPrefix(string(m.Data), syncDone); done {
			delete(busy, id)
		} else {
			busy[strings.TrimPrefix(id, syncBegun)], heard = true, true
		}
	}
	return context.Cause(ctx)
}

// syncs are the requests that one mapper owes a second answer.
type syncs struct {
	id       string
	arrived  chan *nats.Msg
	wake     chan struct{}
	accepted []*nats.Msg
}

const maxSyncs = 1024

func newSyncs() *syncs {
	return &syncs{id: nuid.Next(), arrived: make(chan *nats.Msg, maxSyncs), wake: make(chan struct{}, 1)}
}

// A client whose request is dropped, or whose answer is lost, asks again.
func (s *syncs) listen(j *journal.Journal) (stop func(), err error) {
	sub, err := j.NATS.Subscribe(j.Subject(syncSubject), func(m *nats.Msg) {
		_ = m.Respond([]byte(syncBegun + s.id))
		offer(s.arrived, m)
		offer(s.wake, struct{}{})
	})
	return func() { _ = sub.Unsubscribe() }, err
}

func offer[T any](to chan<- T, v T) {
	select {
	case to <- v:
	default:
	}
}

// accept takes on the requests that have arrived, and reports whether any had.
func (s *syncs) accept() bool {
	n := len(s.arrived)
	for range n {
		s.accepted = append(s.accepted, <-s.arrived)
	}
	s.accepted = s.accepted[max(len(s.accepted)-maxSyncs, 0):]
	return n > 0
}

func (s *syncs) release() {
	for _, m := range s.accepted {
		_ = m.Respond([]byte(syncDone + s.id))
	}
	s.accepted = nil
}

// wait waits for more input, or for a request.
func (s *syncs) wait(ctx context.Context, src source.Source) {
	ctx, cancel := context.WithCancel(ctx)
	waited := make(chan struct{})
	go func() {
		defer close(waited)
		src.Wait(ctx)
	}()
	select {
	case <-s.wake:
	case <-waited:
	}
	cancel()
	<-waited
}
