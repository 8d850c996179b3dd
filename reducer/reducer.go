// Package reducer is the service that aggregates partitions, and the client
// that reads its results.
package reducer

import (
	"context"

	"github.com/tallymill/tallymill/internal/fold"
	"github.com/tallymill/tallymill/internal/job"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/lease"
)

// Serve reduces this process's share of the partitions until ctx ends.
func Serve(ctx context.Context, j *journal.Journal, compiled *job.Job) error {
	var audiences []*audience
	for _, table := range compiled.Tables {
		audiences = append(audiences, &audience{journal: j, table: table})
	}
	group := lease.Group{Role: "reducer", Name: "reducers", Work: func(ctx context.Context, p int) error {
		return fold.Run(ctx, j, journal.Partition(p), func() fold.State { return newPartition(j.Definition, compiled, p, audiences) })
	}}
	for p := range j.Partitions {
		group.Units = append(group.Units, journal.Partition(p).Name)
	}
	return lease.Share(ctx, j, group)
}
