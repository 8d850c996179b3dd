// Package testbed gives tests a job on a real, embedded nats-server, and files
// to read. All that it starts ends with the test.
package testbed

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tallymill/tallymill/counters"
	"github.com/tallymill/tallymill/internal/fold"
	"github.com/tallymill/tallymill/internal/job"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/pipeline"
	"github.com/tallymill/tallymill/internal/server"
	"github.com/tallymill/tallymill/mapper"
	"github.com/tallymill/tallymill/mapper/source"
	"github.com/tallymill/tallymill/reducer"
)

// A Bed is a job's journal on a server of its own, with no service running.
type Bed struct {
	*journal.Journal
	t      testing.TB
	job    *job.Job
	server *server.Server
}

// Start starts a server and creates a job on it.
func Start(t testing.TB, compiled *job.Job, layout journal.Layout) *Bed {
	t.Helper()
	srv, err := server.Start(server.Config{})
	Check(t, err)
	t.Cleanup(func() { Check(t, srv.Close()) })
	b := &Bed{t: t, job: compiled, server: srv}
	b.Journal, err = journal.Define(Context(t), b.Connect(), compiled.Spec, layout)
	Check(t, err)
	return b
}

// Connect returns another connection to the server.
func (b *Bed) Connect() *nats.Conn {
	b.t.Helper()
	nc, err := b.server.Connect()
	Check(b.t, err)
	b.t.Cleanup(nc.Close)
	return nc
}

// Map runs a mapper to the end of src. Any goroutine may call it.
func (b *Bed) Map(src source.Source, c mapper.Config) error {
	defer src.Close()
	return mapper.Run(Context(b.t), b.Journal, b.job, src, c)
}

// Reduce starts the counter aggregator and a reducer for each partition.
func (b *Bed) Reduce() {
	var services sync.WaitGroup
	b.t.Cleanup(services.Wait)
	start := func(service func(context.Context) error) {
		services.Go(func() {
			if err := service(b.t.Context()); err != nil {
				b.t.Error(err)
			}
		})
	}
	start(func(ctx context.Context) error { return counters.Serve(ctx, b.Journal) })
	start(func(ctx context.Context) error { return reducer.Serve(ctx, b.Journal, b.job) })
}

// Results asks the services for the results of all that has been committed.
func (b *Bed) Results() (r pipeline.Results) {
	b.t.Helper()
	ctx := Context(b.t)
	head, err := b.Head(ctx)
	Check(b.t, err)
	r.Counters, err = counters.Fetch(ctx, b.Journal, fold.Demand{After: head})
	Check(b.t, err)
	for _, table := range b.Spec.Tables {
		rows, err := reducer.Fetch(ctx, b.Journal, table, fold.Demand{After: head})
		Check(b.t, err)
		r.Tables = append(r.Tables, rows)
	}
	return r
}

// Context returns a context that turns a hang into a failure.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// File writes a file in a new folder, and returns its path.
func File(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	Check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Check ends the test if err is not nil.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
