// Package reducer is the service that aggregates partitions, and the client
// that reads its results.
package reducer

import (
	"context"
	"fmt"

	"github.com/tallymill/tallymill/internal/fold"
	"github.com/tallymill/tallymill/internal/job"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/lease"
	"github.com/tallymill/tallymill/internal/wire"
	"github.com/tallymill/tallymill/shuffle"
)

// Serve reduces this process's share of the partitions until ctx ends.
func Serve(ctx context.Context, j *journal.Journal, compiled *job.Job) error {
	var audiences []*audience
	for _, table := range compiled.Tables {
		audiences = append(audiences, &audience{journal: j, table: table})
	}
	group := lease.Group{Role: "reducer", Name: "reducers", Work: func(ctx context.Context, p int) error {
		return fold.Run(ctx, j, journal.Partition(p), func() fold.State { return newPartition(compiled, p, audiences) })
	}}
	for p := range j.Partitions {
		group.Units = append(group.Units, journal.Partition(p).Name)
	}
	return lease.Share(ctx, j, group)
}

// A partition holds its share of each table.
type partition struct {
	number int
	shares map[string]*share
}

type share struct {
	job.Store
	changes
}

func newPartition(compiled *job.Job, number int, audiences []*audience) *partition {
	p := &partition{number, map[string]*share{}}
	for i, table := range compiled.Tables {
		p.shares[table.Name] = &share{compiled.NewStore(i), changes{audience: audiences[i]}}
	}
	return p
}

func (p *partition) share(table string) (*share, error) {
	s, ok := p.shares[table]
	if !ok {
		return nil, fmt.Errorf("the job has no table %q", table)
	}
	return s, nil
}

func (p *partition) Apply(c journal.Commit) error {
	for _, payload := range c.Payloads {
		err := shuffle.Read(payload, func(batch shuffle.Batch) error {
			s, err := p.share(batch.Table)
			if err != nil {
				return err
			}
			return s.Merge(batch, s.noter(c))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *partition) Save() ([][]byte, error) {
	var w shuffle.Writer
	for _, s := range p.shares {
		if err := s.Save(&w); err != nil {
			return nil, err
		}
	}
	return w.Batches(), nil
}

func (p *partition) Len() (n int) {
	for _, s := range p.shares {
		n += s.Len()
	}
	return n
}

// Answer gives the number of a table's rows, and then the rows in key order.
func (p *partition) Answer(table string) ([][]byte, error) {
	s, err := p.share(table)
	if err != nil {
		return nil, err
	}
	s.audience.expect()
	var w shuffle.Writer
	if err := s.Rows(&w); err != nil {
		return nil, err
	}
	return append([][]byte{wire.Marshal(s.Len())}, w.Batches()...), nil
}
