// Package mapper is the service that maps lines.
//
// It works in rounds. In a round, workers take blocks from the source in turn
// and combine their records, each in tables of its own. The round then becomes
// one commit to the journal, which is published while the next round is mapped.
package mapper

import (
	"cmp"
	"context"
	"errors"
	"io"
	"runtime"
	"time"

	"github.com/tallymill/tallymill/internal/job"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/mapper/source"
)

// A Config says what to map and how. Zero stands for the default.
type Config struct {
	Split       string // names the source's position in the journal
	Source      string // names the source in the counters
	Workers     int    // by default, one for each core
	CommitBytes int    // commit when about this much is combined
	// Round is how often to commit under a backlog: once a second by default.
	Round time.Duration
}

type mapper struct {
	Config
	journal *journal.Journal
	job     *job.Job
	source  source.Source
	workers []*worker
}

// Run maps a source to its end, or until ctx ends.
func Run(ctx context.Context, j *journal.Journal, compiled *job.Job, src source.Source, c Config) error {
	c.Workers = cmp.Or(c.Workers, runtime.GOMAXPROCS(0))
	c.CommitBytes = cmp.Or(c.CommitBytes, j.CommitBytes())
	c.Round = cmp.Or(c.Round, time.Second)
	m := &mapper{Config: c, journal: j, job: compiled, source: src}
	for {
		if err := m.resume(ctx); !errors.Is(err, journal.ErrOvertaken) {
			return err
		}
	}
}

// resume maps from the split's last marker on, with nothing carried over.
func (m *mapper) resume(ctx context.Context) error {
	split, err := m.journal.Resume(ctx, m.Split)
	if err != nil {
		return err
	}
	if err := m.source.Resume(ctx, split.Position()); err != nil {
		return err
	}
	m.workers = make([]*worker, m.Workers)
	for i := range m.workers {
		m.workers[i] = newWorker(m.job, m.journal.Partitions)
	}

	publishing, abandon := context.WithCancel(ctx)
	defer abandon()
	settle := func() error { return nil }
	for {
		c, end, err := m.round(ctx)
		if err != nil {
			return err
		}
		if err := settle(); err != nil {
			return err
		}
		settle = m.commit(publishing, split, c)
		if errors.Is(end, io.EOF) {
			return settle()
		}
	}
}

// commit starts to publish a round, and returns a function that waits for that.
func (m *mapper) commit(ctx context.Context, split *journal.Split, c commit) (settle func() error) {
	if len(c.entries) == 0 && len(c.changes) == 0 {
		return func() error { return nil }
	}
	done := make(chan error, 1)
	go func() { done <- split.Commit(ctx, c.entries, c.changes) }()
	return func() error {
		err := <-done
		if err == nil {
			m.source.Committed(ctx, c.changes)
		}
		return err
	}
}
