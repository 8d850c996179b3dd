package journal_test

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tallymill/tallymill/internal/bus"
	"github.com/tallymill/tallymill/internal/health"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/testbed"
)

func TestAZombieCannotCommitHoweverMuchIsTrimmed(t *testing.T) {
	b := newBed(t)
	fromTheStart, holder := b.resume("a"), b.resume("a")
	check(t, b.commit(holder, "one"))
	fromLater := b.resume("a")
	check(t, b.commit(holder, "two"))
	b.checkpointAll()
	wantError(t, b.commit(fromTheStart, "one"), journal.ErrOvertaken)
	wantError(t, b.commit(fromLater, "two"), journal.ErrOvertaken)
	check(t, b.commit(b.resume("a"), "three"))
	b.holds("three")
}

// A deafLine is a dialer whose connection, when told to, spoils the next
// acknowledgement from a stream. Dropping it would do the same after a timeout.
type deafLine struct{ drop atomic.Bool }

func (l *deafLine) Dial(network, address string) (net.Conn, error) {
	c, err := net.Dial(network, address)
	return deafConn{c, l}, err
}

type deafConn struct {
	net.Conn
	line *deafLine
}

func (c deafConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if i := bytes.Index(p[:n], []byte(`{"stream":`)); i >= 0 && c.line.drop.CompareAndSwap(true, false) {
		p[i] = '?'
	}
	return n, err
}

func TestALostAcknowledgementDoublesNothing(t *testing.T) {
	b := newLastingBed(t)
	var line deafLine
	nc, err := nats.Connect(b.URL(), bus.Options(nats.SetCustomDialer(&line))...)
	check(t, err)
	defer nc.Close()
	b.Journal, err = journal.Open(b.ctx, nc, "logs")
	check(t, err)

	s, p := b.resume("a"), b.claim(p0)
	line.drop.Store(true)
	check(t, b.commit(s, "one"))
	check(t, b.commit(s, "two"))
	b.holds("one", "two")

	if line.drop.Swap(true) {
		t.Error("the commit's acknowledgement arrived")
	}
	p, err = b.Advance(b.ctx, p0, p, 1, journal.Snapshot{})
	check(t, err)
	check(t, b.Unmoved(b.ctx, p0, p))
	if line.drop.Load() {
		t.Error("the pointer's acknowledgement arrived")
	}
}

func TestTheHeadIsNeverInsideACommit(t *testing.T) {
	b := newBed(t)
	check(t, b.commit(b.resume("a"), "whole"))
	head := b.head()
	check(t, testbed.Tear(b.ctx, b.Journal, journal.Entry{Subject: p0.Subject, Parts: [][]byte{[]byte("torn")}}))
	if got := b.head(); got != head {
		t.Errorf("the head went from %d to %d with a torn commit", head, got)
	}
	check(t, b.commit(b.resume("a"), "next"))
	b.holds("whole", "next")
}

func TestAPositionOutlastsTrimmingAndStaysSmall(t *testing.T) {
	b := newBed(t)
	random, want, s := rand.New(rand.NewPCG(1, 1)), journal.Position{}, b.resume("a")
	const files = 12
	for i := range 150 {
		key, entry := fmt.Sprint(random.IntN(files)), fmt.Append(nil, i)
		if want[key] = entry; random.IntN(5) == 0 {
			entry = nil
			delete(want, key)
		}
		check(t, s.Commit(b.ctx, nil, journal.Position{key: entry}))
		if random.IntN(4) == 0 {
			b.checkpointAll()
			if n := b.storage().Journal.Messages; n > 2*files {
				t.Fatalf("the journal keeps %d messages after %d commits", n, i+1)
			}
		}
		if random.IntN(3) == 0 {
			if s = b.resume("a"); !maps.EqualFunc(s.Position(), want, bytes.Equal) {
				t.Fatalf("after %d commits the position is %s, want %s", i+1, s.Position(), want)
			}
		}
	}
}

func TestMarkersWaitForTheSlowestReader(t *testing.T) {
	b := newBed(t)
	s := b.resume("a")
	check(t, b.commit(s, "one"))
	b.checkpoint(p0)
	check(t, b.commit(s, "two"))
	check(t, b.commit(s, "three"))
	b.checkpoint(journal.Aggregator)
	b.holds("two", "three")
}

func TestARetiredSplitGoesOnceItHasBeenRead(t *testing.T) {
	b := newBed(t)
	retired := b.resume("retired")
	check(t, b.commit(retired, "one"))
	b.checkpointAll()
	check(t, b.commit(retired, "two"))
	check(t, retired.Retire(b.ctx))
	b.checkpoint(journal.Aggregator)
	b.holds("two")
	head := b.head()
	b.checkpoint(p0)
	if got := b.head(); got != head {
		t.Errorf("the head went back from %d to %d", head, got)
	}
	check(t, b.commit(b.resume("other"), "three"))
	b.checkpointAll()
	if n := b.storage().Journal.Messages; n != 2 {
		t.Errorf("the journal keeps %d messages, want the other's position and marker", n)
	}
	// This is what the retry of an unacknowledged retirement meets.
	check(t, retired.Retire(b.ctx))
}

func TestAFullJournalMakesAMapperWaitAndSayWhy(t *testing.T) {
	b := newBed(t)
	s, large := b.resume("a"), strings.Repeat("x", 1200<<10)
	for range 3 {
		check(t, b.commit(s, large))
	}
	ctx, board := health.With(b.ctx)
	done := make(chan error)
	go func() { done <- (&bed{b.Bed, t, ctx}).commit(s, "y"+large) }()
	testbed.Eventually(t, "the mapper says why it waits", func() bool {
		return strings.Contains(fmt.Sprint(board.Report().Problems), "the journal is full")
	})
	b.holds(large, large, large)
	b.checkpoint(p0, "pointers and snapshots need no room in it")
	check(t, <-done)
	b.holds("y" + large)
	if problems := board.Report().Problems; len(problems) > 0 {
		t.Errorf("the mapper still says %q", problems)
	}
	wantMessage(t, b.commit(s, large+large), "more than half of the journal", "--journal-size")
}

func TestReadingGoesOnAfterARestart(t *testing.T) {
	b := newLastingBed(t)
	s, got := b.resume("a"), make(chan string, 10)
	testbed.Go(t, func(ctx context.Context) error {
		var after uint64
		return bus.Retry(ctx, "read", func() error {
			return b.Read(ctx, p0, after, func(c journal.Commit) error {
				got <- string(c.Payloads[0])
				after = c.Seq
				return nil
			})
		})
	})
	for _, want := range []string{"before", "after"} {
		check(t, b.commit(s, want))
		if payload := testbed.Receive(t, got); payload != want {
			t.Fatalf("read %q, want %q", payload, want)
		}
		b.Restart(10 * time.Millisecond)
	}
}
