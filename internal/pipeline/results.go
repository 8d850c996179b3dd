package pipeline

import (
	"context"
	"time"

	"github.com/tallymill/tallymill/counters"
	"github.com/tallymill/tallymill/counters/event"
	"github.com/tallymill/tallymill/internal/fold"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/reducer"
)

// Results are what a job has made of its input.
type Results struct {
	Counters counters.Totals
	Tables   []*reducer.Rows
}

// collect asks for the results of all that has been committed.
func collect(ctx context.Context, j *journal.Journal, c Config) (r Results, err error) {
	var patience time.Duration
	if c.Follow {
		patience = fold.Failover // no signal can end the wait
	}
	demand, err := fold.Latest(ctx, j, patience)
	if err != nil {
		return r, err
	}
	if r.Counters, err = counters.Inspect(ctx, j, demand); err != nil {
		return r, err
	}
	var keys int64
	if c.Tables == nil {
		c.Tables = j.Spec.Tables
	}
	for _, table := range c.Tables {
		rows, err := reducer.Fetch(ctx, j, table, demand)
		if err != nil {
			return r, err
		}
		r.Tables = append(r.Tables, rows)
		keys += rows.Len
	}
	// An aggregate gives one row for each key.
	for _, name := range []string{"REDUCE_INPUT_GROUPS", "REDUCE_OUTPUT_RECORDS"} {
		r.Counters.Set(counters.Counter{Group: event.Framework, Name: name, Total: keys})
	}
	return r, nil
}
