// Package lease shares units of work, such as partitions, among replicas.
//
// Members of a group send each other heartbeats that list what they hold, so a
// lease needs no storage and outlasts a full disk or a restart of the server.
// Two members can hold one unit for a moment: leases are for efficiency, and
// the journal's compare-and-set is for safety.
package lease

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"

	"github.com/tallymill/tallymill/internal/bus"
	"github.com/tallymill/tallymill/internal/health"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/wire"
)

const (
	beatEvery = 500 * time.Millisecond
	// A member that is alone beats less often. It answers a newcomer at once.
	aloneEvery = 2 * time.Second
	// A member has gone when this many of our own heartbeats have come back
	// without one from it. A clock would blame it for our own pauses.
	missedBeats = 4
	// listenFirst is how long a newcomer gives the others to speak up.
	listenFirst = 100 * time.Millisecond
)

// A Group is the replicas that share some units.
type Group struct {
	Role  string
	Name  string   // a subject token
	Units []string // their names; the same in every member
	// Work works on a unit until ctx ends, and then hands it over in good order.
	Work func(ctx context.Context, unit int) error
}

type member struct {
	Group
	journal *journal.Journal
	self    claim
	others  map[string]*peer
	echoed  uint64 // how many ticks had a heartbeat come back
	waiting bool   // for that, in this tick
	held    map[int]*holding
	ended   chan ending
	board   *health.Board // for what concerns no one unit
}

type peer struct {
	claim
	heard uint64 // the value of echoed at the time
}

type holding struct {
	release context.CancelFunc
	board   *health.Board
}

type ending struct {
	unit int
	err  error
}

// Share works on this process's share of a group's units, until ctx ends,
// some work fails or the job is deleted.
func Share(ctx context.Context, j *journal.Journal, g Group) error {
	m := &member{Group: g, journal: j, others: map[string]*peer{}, held: map[int]*holding{}, ended: make(chan ending)}
	m.self = claim{ID: nuid.Next(), Joining: bus.Heard(j.NATS, m.subject(), nil)}
	inbox := make(chan *nats.Msg, 4096)
	for _, subject := range []string{m.subject(), j.CensusSubject()} {
		sub, err := j.NATS.ChanSubscribe(subject, inbox)
		if err != nil {
			return err
		}
		defer sub.Unsubscribe() //nolint:errcheck // fails only on a closed connection
	}
	defer j.NATS.FlushTimeout(time.Second) //nolint:errcheck // unheard, the leases run out instead
	ctx, stop := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop(nil)
	verifying, board := health.With(ctx)
	m.board = board
	board.Starting(true)
	defer board.Post(health.Place{Role: g.Role})()
	watching.Go(func() { stop(deleted(verifying, j)) })
	err := m.run(ctx, inbox)
	if cause := context.Cause(ctx); bus.IsPermanent(cause) {
		return cause
	}
	return err
}

// deleted returns an error once the job is no more, or nil when ctx ends.
func deleted(ctx context.Context, j *journal.Journal) error {
	for period := 4 * beatEvery; bus.Sleep(ctx, bus.NextBeat(period)); period = bus.IdleBeat {
		if err := j.Verify(ctx); bus.IsPermanent(err) {
			return err
		}
	}
	return nil
}

func (m *member) subject() string { return m.journal.Subject("lease." + m.Name) }

func (m *member) run(ctx context.Context, inbox <-chan *nats.Msg) (failure error) {
	period := beatEvery
	tick := time.NewTimer(bus.NextBeat(period))
	defer tick.Stop()
	var joined <-chan time.Time
	for stop, speak := ctx.Done(), true; ; {
		if changed := m.rebalance(ctx); changed || speak {
			m.beat()
		}
		m.board.Starting(m.self.Joining)
		if m.self.Leaving && len(m.held) == 0 {
			return failure
		}
		if now := m.period(); now != period {
			period = now
			tick.Reset(bus.NextBeat(period))
		}
		speak = true
		select {
		case <-stop:
			m.self.Leaving, stop = true, nil
		case <-tick.C:
			m.waiting = true
			tick.Reset(bus.NextBeat(period))
		case <-joined:
			m.self.Joining = false
		case e := <-m.ended:
			delete(m.held, e.unit)
			if e.err != nil && failure == nil {
				failure, m.self.Leaving = e.err, true
			}
		case msg := <-inbox:
			var own bool
			if own, speak = m.hear(msg); own && joined == nil {
				joined = time.After(listenFirst)
			}
		}
	}
}

func (m *member) period() time.Duration {
	if len(m.others) == 0 && !m.self.Joining {
		return aloneEvery
	}
	return beatEvery
}

func (m *member) beat() {
	_ = m.journal.NATS.Publish(m.subject(), wire.Marshal(m.claim())) // there is another soon
}

func (m *member) claim() claim {
	c := m.self
	c.Holds = slices.Sorted(maps.Keys(m.held))
	return c
}

// hear takes in a message. It reports whether that was our own heartbeat, or
// one of a stranger who should hear from us.
func (m *member) hear(msg *nats.Msg) (own, stranger bool) {
	if msg.Subject != m.subject() {
		_ = msg.Respond(wire.Marshal(m.describe())) // the census then lacks us
		return false, false
	}
	c, err := wire.Unmarshal[claim](msg.Data)
	switch {
	case err != nil:
	case c.ID == m.self.ID:
		// Those that were lost or held up with the server say nothing of others.
		if m.waiting {
			m.echoed, m.waiting = m.echoed+1, false
		}
		maps.DeleteFunc(m.others, func(_ string, p *peer) bool { return m.echoed-p.heard > missedBeats })
		return true, false
	default:
		stranger = m.others[c.ID] == nil
		m.others[c.ID] = &peer{c, m.echoed}
	}
	return false, stranger
}

// rebalance starts and stops work as the plan says, and reports whether it started any.
func (m *member) rebalance(ctx context.Context) (started bool) {
	claims := []claim{m.claim()}
	for _, p := range m.others {
		claims = append(claims, p.claim)
	}
	mine := plan(m.self.ID, claims, len(m.Units))
	for unit, h := range m.held {
		if !slices.Contains(mine, unit) {
			h.release()
		}
	}
	for _, unit := range mine {
		if m.held[unit] == nil && !m.self.Joining && ctx.Err() == nil {
			m.start(ctx, unit)
			started = true
		}
	}
	return started
}

func (m *member) start(ctx context.Context, unit int) {
	ctx, board := health.With(ctx)
	ctx, release := context.WithCancel(ctx)
	m.held[unit] = &holding{release, board}
	board.Add(health.Leases, 1)
	remove := board.Post(health.Place{Role: m.Role, Unit: m.Units[unit]})
	go func() {
		defer release()
		err := m.Work(ctx, unit)
		remove()
		if err != nil && ctx.Err() != nil {
			if !errors.Is(err, context.Cause(ctx)) {
				slog.Warn(m.Units[unit]+" is left as it was last stored", "error", err)
			}
			err = nil
		}
		m.ended <- ending{unit, err}
	}()
}
