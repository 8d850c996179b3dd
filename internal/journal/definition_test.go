package journal_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/tallymill/tallymill/internal/job"
	"github.com/tallymill/tallymill/internal/journal"
)

func TestStreamsAvoidTheTraps(t *testing.T) {
	b := newBed(t)
	streams := 0
	for info := range b.JetStream.ListStreams(b.ctx).Info() {
		streams++
		c := info.Config
		for trap, sprung := range map[string]bool{
			"has no limit of its own, so a commit could tear": c.MaxBytes <= 0,
			"discards what it holds when it is full":          c.Discard != jetstream.DiscardNew || c.MaxAge != 0,
			"allows direct gets, which can be stale":          c.AllowDirect,
			"allows a rollup, which could remove a marker":    c.AllowRollup,
			"shards at random, so that replicas would differ": c.SubjectTransform != nil && strings.Contains(c.SubjectTransform.Destination, "random"),
		} {
			if sprung {
				t.Errorf("%s %s", c.Name, trap)
			}
		}
	}
	if streams != 4 {
		t.Errorf("the job has %d streams, want 4", streams)
	}
}

func TestADifferingJobIsRefusedWithTheDifference(t *testing.T) {
	b := newBed(t)
	spec := job.Spec{Name: "web", Tables: []job.Table{{Name: "hits", Keys: []string{"path"}, Columns: []string{"count"}}}}
	_, err := journal.Define(b.ctx, b.NATS, spec, small)
	check(t, err)
	other := job.Spec{Name: "web", Tables: []job.Table{{Name: "hits", Keys: []string{"status"}, Columns: []string{"count"}}}}
	_, err = journal.Define(b.ctx, b.NATS, other, journal.Layout{Durable: true, Partitions: 2, Shards: 9})
	wantMessage(t, err, "by (path)", "by (status)", "1 partitions, not 2", "4 shards, not 9", "jobs delete web")

	j, err := journal.Define(b.ctx, b.NATS, spec, journal.Layout{Durable: true, StateBytes: 2 * small.StateBytes})
	check(t, err)
	if s, err := j.Storage(b.ctx); err != nil || j.Partitions != 1 || s.State.Limit != 2*small.StateBytes || s.Journal.Limit != small.JournalBytes {
		t.Errorf("after raising one limit: %d partitions, %+v (%v)", j.Partitions, s, err)
	}
}

func TestServicesThatStartTogetherShareOneJob(t *testing.T) {
	b := newBed(t)
	var group errgroup.Group
	ids := make([]string, 8)
	for i := range ids {
		nc := b.Connect()
		group.Go(func() error {
			j, err := journal.Define(b.ctx, nc, job.Spec{Name: "web"}, small)
			ids[i] = j.ID
			return err
		})
	}
	check(t, group.Wait())
	if len(slices.Compact(ids)) != 1 {
		t.Errorf("the services have the jobs %q", ids)
	}
}

func TestDeletingAJobLeavesAllElse(t *testing.T) {
	b := newBed(t)
	_, err := journal.Define(b.ctx, b.NATS, job.Spec{Name: "logs_2"}, small)
	check(t, err)
	_, err = b.JetStream.CreateStream(b.ctx, jetstream.StreamConfig{Name: "MINE", Subjects: []string{b.Subject("live.>")}})
	check(t, err)
	check(t, journal.Delete(b.ctx, b.NATS, "logs"))
	wantError(t, journal.Delete(b.ctx, b.NATS, "logs"), journal.ErrNoJob)
	wantError(t, b.Verify(b.ctx), journal.ErrNoJob)
	account, err := b.JetStream.AccountInfo(b.ctx)
	check(t, err)
	if names, err := journal.List(b.ctx, b.NATS); !slices.Equal(names, []string{"logs_2"}) || account.Streams != 5 {
		t.Errorf("left are the jobs %q (%v), and %d streams", names, err, account.Streams)
	}
}

func TestZombiesOfADeletedJobCannotTouchTheNext(t *testing.T) {
	b := newBed(t)
	fresh, busy := b.resume("fresh"), b.resume("busy")
	check(t, b.commit(busy, "old"))
	b.save(p0, "so that its snapshot is later than the new job's")
	stale := b.checkpoint(p0, "old state")
	old := b.Recreate()
	p := b.checkpoint(p0, "new state")
	check(t, b.commit(b.resume("busy"), "new")) // at the very sequence that the zombie expects

	wantError(t, b.commit(fresh, "zombie"), journal.ErrNoJob)
	wantError(t, b.commit(busy, "zombie"), journal.ErrNoJob)
	_, err := old.Advance(b.ctx, p0, stale, 99, stale.Snapshot)
	wantError(t, err, journal.ErrOvertaken)
	_, err = old.Claim(b.ctx, p0)
	wantError(t, err, journal.ErrNoJob)
	wantError(t, old.Trim(b.ctx, p0, stale), jetstream.ErrStreamNotFound)
	b.holds("new")
	if got, err := b.load(p); got != "new state" || err != nil {
		t.Errorf("loaded %q (%v)", got, err)
	}
}
