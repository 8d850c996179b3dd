// Package pipeline runs all of a job's services in one process.
package pipeline

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tallymill/tallymill/counters"
	"github.com/tallymill/tallymill/counters/event"
	"github.com/tallymill/tallymill/internal/fold"
	"github.com/tallymill/tallymill/internal/job"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/server"
	"github.com/tallymill/tallymill/mapper"
	"github.com/tallymill/tallymill/mapper/source"
	"github.com/tallymill/tallymill/reducer"
)

// Results are what a job has made of its input.
type Results struct {
	Counters counters.Totals
	Tables   []*reducer.Rows
}

// Run maps the input to its end, and calls use with the results while the reducers
// are still there to send the rows.
func Run(ctx context.Context, compiled *job.Job, c Config, use func(Results) error) (err error) {
	if err := c.Check(); err != nil {
		return err
	}
	src, err := source.NewList(c.Inputs, c.Stdin, c.Format)
	if err != nil {
		return err
	}
	defer src.Close()
	srv, err := server.Start(server.Config{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, srv.Close()) }()
	nc, err := srv.Connect()
	if err != nil {
		return err
	}
	defer nc.Close()
	j, err := journal.Define(ctx, nc, compiled.Spec, c.Layout)
	if err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return counters.Serve(ctx, j) })
	group.Go(func() error { return reducer.Serve(ctx, j, compiled) })
	group.Go(func() error {
		defer stop()
		c.Mapper.Split, c.Mapper.Source = "local", "local"
		c.Mapper.Round = time.Hour // nobody is watching, and nothing would survive a crash
		stopProgress := func() {}
		if c.Progress != nil {
			stopProgress = c.Progress(src.Progress)
		}
		err := mapper.Run(ctx, j, compiled, src, c.Mapper)
		if stopProgress(); err != nil || ctx.Err() != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		results, err := collect(ctx, j)
		if err != nil {
			return err
		}
		defer warn(results.Counters)
		return use(results)
	})
	return group.Wait()
}

// collect asks for the results of all that has been committed.
func collect(ctx context.Context, j *journal.Journal) (r Results, err error) {
	var demand fold.Demand
	if demand.After, err = j.Head(ctx); err != nil {
		return r, err
	}
	if r.Counters, err = counters.Fetch(ctx, j, demand); err != nil {
		return r, err
	}
	var keys int64
	for _, table := range j.Spec.Tables {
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
