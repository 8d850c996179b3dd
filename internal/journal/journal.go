// Package journal is the protocol that makes results exact.
//
// A mapper writes to a job's journal through a [Split], in commits that each
// end with a marker. Readers see a commit only once its marker is there, so
// their state is a pure fold of the journal. Each reader keeps a [Pointer] to
// how far it has got for good, and the journal is trimmed behind the pointers.
// Both markers and pointers move by compare-and-set, so a process that is
// retried, frozen or doubled cannot do anything twice.
package journal

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallymill/tallymill/counters/event"
	"github.com/tallymill/tallymill/internal/bus"
	"github.com/tallymill/tallymill/shuffle"
)

// A Journal is an open job.
type Journal struct {
	Definition
	NATS      *nats.Conn
	JetStream jetstream.JetStream

	// Input holds the lines that were sent over NATS and are not yet committed.
	Input jetstream.Stream

	log, control, snapshots jetstream.Stream

	mu      sync.Mutex
	pulse   Pulse
	pulseAt time.Time
}

// Subject returns the full name of one of the job's subjects.
func (j *Journal) Subject(suffix string) string { return subject(j.Spec.Name, suffix) }

func subject(job, suffix string) string { return "tallymill." + job + "." + suffix }

// A Reader is one of those that fold the journal.
type Reader struct {
	Name    string // a subject token
	Title   string // for messages
	Subject string // what it reads, besides the markers
}

// Aggregator is the reader of counter events.
var Aggregator = Reader{"counters", "the counter aggregator", event.Subject}

// Partition returns the reader of a partition.
func Partition(p int) Reader {
	return Reader{"p" + strconv.Itoa(p), fmt.Sprintf("the reducer of partition %d", p), shuffle.Subject(p)}
}

// Readers returns all of the journal's readers.
func (j *Journal) Readers() []Reader {
	readers := []Reader{Aggregator}
	for p := range j.Partitions {
		readers = append(readers, Partition(p))
	}
	return readers
}

// Head returns the sequence of the last marker. The stream's own last sequence
// will not do: it can fall inside a commit.
func (j *Journal) Head(ctx context.Context) (uint64, error) {
	m, err := bus.Last(ctx, j.NATS, j.log, j.Subject("marker.*"))
	return m.Seq, err
}

// A Pulse is the state of the journal a moment ago.
type Pulse struct {
	Time time.Time // at which it was asked for
	Head uint64
	Usage
}

// Pulse asks the server at most twice a second, however many readers call it.
func (j *Journal) Pulse(ctx context.Context) (Pulse, error) {
	j.mu.Lock()
	pulse, fresh := j.pulse, time.Since(j.pulseAt) < 500*time.Millisecond
	if !fresh {
		j.pulseAt = time.Now()
	}
	j.mu.Unlock()
	if fresh {
		return pulse, nil
	}
	asked := time.Now()
	head, err := j.Head(ctx)
	if err != nil {
		return pulse, err
	}
	usage, err := j.usageOf(ctx, j.log)
	if err != nil {
		return pulse, err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.pulse = Pulse{asked, head, usage}
	return j.pulse, nil
}
