package tallymill

import (
	"cmp"
	"fmt"
	"reflect"

	"github.com/tallymill/tallymill/counters/event"
	"github.com/tallymill/tallymill/internal/job"
	"github.com/tallymill/tallymill/internal/raw"
	"github.com/tallymill/tallymill/internal/table"
	"github.com/tallymill/tallymill/internal/wire"
	"github.com/tallymill/tallymill/mapper/lines"
	"github.com/tallymill/tallymill/reducer/window"
)

// A lineMapper runs a map function over blocks.
type lineMapper[V, S any] struct {
	Context[V]
	fn       MapFunc[V]
	table    string
	combiner *table.Combiner[V, S]

	// A state that holds a piece of a line keeps its whole block in memory, and
	// may put all of it in the commit, so such blocks count in full.
	mayPin bool
	pinned int

	// The line being mapped, and what to go back to if it fails.
	text                   string
	goodRecords, goodSlots int

	_ raw.Padding
}

func newLineMapper[V, S any](fn MapFunc[V], def *table.Def[V, S], spec job.Table, out job.Output) *lineMapper[V, S] {
	m := &lineMapper[V, S]{fn: fn, combiner: def.NewCombiner(out), mayPin: !wire.Fixed(reflect.TypeFor[V]())}
	m.Context = Context[V]{records: &m.combiner.Pending, keyFields: len(spec.Keys), plain: !spec.Tuple && !spec.Windowed(), tally: out.Tally}
	if m.table = spec.Name; spec.Windowed() {
		m.windows = &window.Finder{Spec: spec.Window}
	}
	return m
}

func (m *lineMapper[V, S]) Map(block *lines.Block) error {
	if m.mayPin {
		m.pinned += int(block.Size)
	}
	for scanner, more := block.Lines(), true; more; {
		var failure error
		if more, failure = m.mapSome(&scanner); failure != nil {
			more = true
			m.undo()
			m.tally.Reject(event.Failed, func() event.Sample {
				return event.Sample{Origin: block.Origin, Offset: scanner.Offset(), Line: m.text, Cause: failure.Error(), Err: failure}
			})
		}
		if err := m.combiner.Fold(); err != nil {
			return err
		}
	}
	return nil
}

// mapSome maps lines until there is a batch to fold, or one of them fails.
func (m *lineMapper[V, S]) mapSome(scanner *lines.Scanner) (more bool, failure error) {
	defer func() {
		if p := recover(); p != nil {
			failure = table.PanicError(fmt.Sprint(p))
		}
	}()
	for !m.records.Full() {
		if m.text, more = scanner.Next(); !more {
			return false, nil
		}
		m.goodRecords, m.goodSlots = m.records.Len(), m.tally.Slots()
		if err := m.fn(&m.Context, m.text); err != nil || m.misuse != nil {
			return true, cmp.Or(m.misuse, err)
		}
		for _, c := range m.counts {
			m.tally.Add(c.slot, c.n)
		}
		if m.counts = m.counts[:0]; m.line.timed {
			m.noteTime()
		}
		m.tally.Builtin[event.Mapped]++
	}
	return true, nil
}

func (m *lineMapper[V, S]) noteTime() {
	if m.tally.See(m.line.time); m.line.emitted && m.windows.Keep > 0 {
		m.tally.CountWindows(m.table, m.windows, m.line.time)
	}
	m.line = lineTime{}
}

// undo takes back what the current line emitted and counted.
func (m *lineMapper[V, S]) undo() {
	m.records.Truncate(m.goodRecords)
	m.tally.Forget(m.goodSlots)
	clear(m.slots)
	m.counts, m.misuse, m.line = m.counts[:0], nil, lineTime{}
}

func (m *lineMapper[V, S]) Size() int { return m.combiner.Size() + m.pinned }

func (m *lineMapper[V, S]) Flush() error {
	clear(m.slots) // the tally is about to be drained
	m.pinned = 0
	return m.combiner.Flush()
}
