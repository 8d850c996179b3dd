package reducer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tallymill/tallymill/internal/job"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/wire"
	"github.com/tallymill/tallymill/reducer/window"
	"github.com/tallymill/tallymill/shuffle"
)

// Besides the tables' states, a snapshot has batches with these labels.
const (
	clockLabel     = "@clock"
	revisionSuffix = "@revision" // after a windowed table's label
)

// A partition holds its share of each table.
type partition struct {
	definition journal.Definition
	number     int
	shares     map[string]*share // by label
	clock      *window.Clock
	// carried holds the batches of tables that this process has no code for,
	// because they were removed from the job or added since it started.
	carried [][]byte
}

func newPartition(d journal.Definition, compiled *job.Job, number int, audiences []*audience) *partition {
	p := &partition{definition: d, number: number, shares: map[string]*share{}, clock: window.NewClock(compiled.IdleAfter())}
	for i, table := range compiled.Tables {
		p.shares[d.Label(table.Name)] = newShare(table, func() job.Store { return compiled.NewStore(i) }, audiences[i])
	}
	return p
}

func (p *partition) Apply(c journal.Commit) error {
	for _, payload := range c.Payloads {
		if err := shuffle.Read(payload, func(batch shuffle.Batch) error { return p.merge(batch, c.Seq) }); err != nil {
			return err
		}
	}
	if c.Seq != 0 {
		p.clock.Tick(c.Split, c.Mark, c.Time)
	}
	for _, s := range p.shares {
		s.advance(p.clock, c.Seq == 0)
	}
	return nil
}

func (p *partition) merge(batch shuffle.Batch, position uint64) error {
	label, revisions := strings.CutSuffix(batch.Table, revisionSuffix)
	switch s := p.shares[label]; {
	case s != nil && revisions:
		return s.loadRevisions(batch)
	case s != nil:
		return s.merge(batch, position)
	case label == clockLabel:
		return batch.Each(func(_ string, value []byte) error { return wire.Read(wire.NewReader(value), p.clock) })
	}
	var w shuffle.Writer
	err := batch.Each(func(key string, value []byte) error {
		_, err := w.Record(batch.Table, key).Writer().Write(value)
		return err
	})
	if !p.definition.Obsolete(label) {
		p.carried = append(p.carried, w.Batches()...)
	}
	return err
}

func (p *partition) Save() ([][]byte, error) {
	w := shuffle.Writer{Labels: p.definition.Labels()}
	if err := wire.Write(w.Record(clockLabel, ""), p.clock); err != nil {
		return nil, err
	}
	for label, s := range p.shares {
		if err := s.save(&w, label+revisionSuffix); err != nil {
			return nil, err
		}
	}
	return slices.Concat(w.Batches(), p.carried), nil
}

func (p *partition) Len() (n int) {
	for _, s := range p.shares {
		n += s.store.Len()
	}
	return n
}

// liveQuery, before a table's name, asks for its rows as live messages.
const liveQuery = "live "

// Answer gives the number of a table's rows, and then the rows in key order.
func (p *partition) Answer(query string) ([][]byte, error) {
	table, live := strings.CutPrefix(query, liveQuery)
	s := p.shares[p.definition.Label(table)]
	if s == nil {
		return nil, fmt.Errorf("it has no table %s; restart it with the changed job", table)
	}
	var w shuffle.Writer
	if err := s.store.Rows(&w, s.kept()); err != nil {
		return nil, err
	}
	if !live {
		return append([][]byte{wire.Marshal(w.Records())}, w.Batches()...), nil
	}
	s.audience.expect()
	messages, err := s.messages(w.Batches(), p.number, 0)
	for i, m := range messages {
		messages[i] = wire.Marshal(m)
	}
	return append(messages, wire.Marshal([]byte("{}"))), err
}
