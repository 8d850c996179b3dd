package counters

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tallymill/tallymill/counters/event"
	"github.com/tallymill/tallymill/internal/bus"
	"github.com/tallymill/tallymill/internal/fold"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/wire"
)

// Aggregate runs the counter aggregator until ctx ends.
func Aggregate(ctx context.Context, j *journal.Journal) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return fold.Run(ctx, j, journal.Aggregator, newAggregator(j.Spec.Counters)) })
	group.Go(func() error {
		trimSplits(ctx, j)
		return nil
	})
	return group.Wait()
}

// trimSplits removes the markers that every reader is past. The aggregator
// does this because a job has one, and nothing is past until it is.
func trimSplits(ctx context.Context, j *journal.Journal) {
	var trimmed uint64
	for bus.Sleep(ctx, time.Second) {
		// A failure only leaves the work for the next turn.
		if floor, err := j.Floor(ctx); err == nil && floor > trimmed && j.TrimSplits(ctx, floor) == nil {
			trimmed = floor
		}
	}
}

// An aggregator is the fold of a job's counter events.
type aggregator struct {
	counters  map[event.ID]*Counter
	names     int // counters that were named at run time
	overflows int
	samples   []event.Sample
}

func newAggregator(declared []event.ID) *aggregator {
	a := &aggregator{counters: map[event.ID]*Counter{}}
	for _, id := range slices.Concat(event.Builtins[:], declared) {
		a.create(id)
	}
	return a
}

func (a *aggregator) create(id event.ID) *Counter {
	c := &Counter{Group: id.Group, Name: id.Name, Sources: map[string]int64{}}
	a.counters[id] = c
	return c
}

// counter returns the counter that changes to id go to.
func (a *aggregator) counter(id event.ID) *Counter {
	switch c := a.counters[id]; {
	case c != nil:
		return c
	case event.Reserved(id.Group):
	case id.Name != Overflow:
		if a.names >= MaxNames || len(id.Group)+len(id.Name) > MaxNameBytes {
			return a.counter(event.ID{Group: id.Group, Name: Overflow})
		}
		a.names++
	case id.Group != Overflow:
		if a.overflows >= MaxOverflows || len(id.Group) > MaxNameBytes {
			return a.counter(event.ID{Group: Overflow, Name: Overflow})
		}
		a.overflows++
	}
	return a.create(id)
}

func (a *aggregator) Apply(c journal.Commit) error {
	for _, payload := range c.Payloads {
		e, err := wire.Unmarshal[event.Event](payload)
		if err != nil {
			return fmt.Errorf("reading a counter event: %w", err)
		}
		for _, d := range e.Deltas {
			counter := a.counter(d.ID)
			counter.Total += d.Value
			counter.Sources[e.Source] += d.Value
		}
		for _, s := range e.Samples {
			a.keep(s)
		}
	}
	return nil
}

// keep adds a sample, in place of its counter's oldest if there are enough.
func (a *aggregator) keep(sample event.Sample) {
	oldest, kept := 0, 0
	for i, s := range slices.Backward(a.samples) {
		if s.Counter == sample.Counter {
			oldest, kept = i, kept+1
		}
	}
	if kept >= event.MaxSamples {
		a.samples = slices.Delete(a.samples, oldest, oldest+1)
	}
	a.samples = append(a.samples, sample)
}

func (a *aggregator) Answer(string) ([][]byte, error) {
	totals := Totals{Samples: a.samples}
	for _, id := range slices.SortedFunc(maps.Keys(a.counters), event.ID.Compare) {
		totals.Counters = append(totals.Counters, *a.counters[id])
	}
	return [][]byte{wire.Marshal(totals)}, nil
}
