// Package reducer is the service that aggregates partitions, and the client
// that reads its results.
package reducer

import (
	"context"
	"fmt"

	"github.com/tallymill/tallymill/internal/fold"
	"github.com/tallymill/tallymill/internal/job"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/wire"
	"github.com/tallymill/tallymill/shuffle"
)

// Run reduces one partition until ctx ends.
func Run(ctx context.Context, j *journal.Journal, compiled *job.Job, p int) error {
	return fold.Run(ctx, j, journal.Partition(p), newPartition(compiled))
}

// A partition holds its share of each table, by name.
type partition map[string]job.Store

func newPartition(compiled *job.Job) partition {
	p := partition{}
	for i, table := range compiled.Tables {
		p[table.Name] = compiled.NewStore(i)
	}
	return p
}

func (p partition) store(table string) (job.Store, error) {
	store, ok := p[table]
	if !ok {
		return nil, fmt.Errorf("the job has no table %q", table)
	}
	return store, nil
}

func (p partition) Apply(c journal.Commit) error {
	for _, payload := range c.Payloads {
		err := shuffle.Read(payload, func(batch shuffle.Batch) error {
			store, err := p.store(batch.Table)
			if err != nil {
				return err
			}
			return store.Merge(batch)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Answer gives the number of a table's rows, and then the rows in key order.
func (p partition) Answer(table string) ([][]byte, error) {
	store, err := p.store(table)
	if err != nil {
		return nil, err
	}
	var w shuffle.Writer
	if err := store.Rows(&w); err != nil {
		return nil, err
	}
	return append([][]byte{wire.Marshal(store.Len())}, w.Batches()...), nil
}
