package table

import (
	"fmt"

	"github.com/tallymill/tallymill/counters/event"
	"github.com/tallymill/tallymill/internal/keytable"
	"github.com/tallymill/tallymill/internal/raw"
	"github.com/tallymill/tallymill/internal/wire"
	"github.com/tallymill/tallymill/shuffle"
)

// A Combiner folds one worker's records into a state for each key.
type Combiner[V, S any] struct {
	// Pending holds records that are not folded in yet.
	Pending keytable.Batch[V]

	def     *Def[V, S]
	states  keytable.Table[S]
	records int
	// The encoded size is estimated from these. A state that can grow is
	// charged for each record, at the rate that the last flush showed.
	perKey    int
	perRecord float64
	// While keys hardly repeat, searching for them costs more than it saves.
	// This many more records are passed on as they are.
	uncombined int

	_ raw.Padding
}

const (
	fairTrial = 100_000 // records that show whether combining pays
	trialRest = 15      // records passed on for each of a trial that failed
)

// NewCombiner returns an empty Combiner.
func (d *Def[V, S]) NewCombiner() *Combiner[V, S] {
	size, fixed := stateSize[S]()
	var empty wire.Buffer // its field names can outweigh a state
	_ = func() (err error) {
		defer d.guard(&err)
		return d.Encode(wire.NewEncoder(&empty), new(S)) // an error comes again with a real state
	}()
	c := &Combiner[V, S]{def: d, perKey: size + len(empty)}
	if !fixed {
		c.perRecord = 64
	}
	return c
}

// Fold adds the pending records to their states.
func (c *Combiner[V, S]) Fold() (err error) {
	defer c.def.guard(&err)
	c.records += c.Pending.Len()
	if c.uncombined > 0 {
		keytable.Append(&c.states, &c.Pending, c.def.Algebra)
	} else {
		keytable.Fold(&c.states, &c.Pending, c.def.Algebra)
	}
	return nil
}

// Size estimates the bytes that Flush would write.
func (c *Combiner[V, S]) Size() int {
	return c.states.KeyBytes() + c.states.Len()*c.perKey + int(float64(c.records)*c.perRecord)
}

// Flush writes out the states, counts them in tally and forgets them.
func (c *Combiner[V, S]) Flush(to shuffle.Router, tally *event.Tally) (err error) {
	defer c.def.guard(&err)
	before := to.Size()
	for key, state := range c.states.All() {
		if err := c.def.Encode(to.Record(c.def.Name, key), state); err != nil {
			return fmt.Errorf("encoding a state of table %s: %w", c.def.Name, err)
		}
	}
	written := to.Size() - before
	tally.Builtin[event.MapOutputRecords] += int64(c.records)
	tally.Builtin[event.CombineOutputRecords] += int64(c.states.Len())
	tally.Builtin[event.ShuffleBytes] += int64(written)
	if c.perRecord > 0 && c.records > 0 {
		c.perRecord = max(float64(written-c.states.KeyBytes())/float64(c.records), 1)
	}
	if c.uncombined > 0 {
		c.uncombined -= c.records
	} else if c.records >= fairTrial && c.states.Len() > c.records/10*9 {
		c.uncombined = trialRest * c.records
	}
	c.states.Reset()
	c.records = 0
	return nil
}
