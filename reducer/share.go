package reducer

import (
	"strings"

	"github.com/tallymill/tallymill/internal/job"
	"github.com/tallymill/tallymill/internal/keytable"
	"github.com/tallymill/tallymill/reducer/window"
	"github.com/tallymill/tallymill/shuffle"
)

// A share is one partition's part of one table.
type share struct {
	table    job.Table
	newStore func() job.Store
	store    job.Store

	audience *audience
	changed  map[string]struct{} // the keys whose rows are yet to be published
	unnoted  bool                // there are others, which nobody was listening for

	// With windows, each key has the position of its last change. The times are
	// the starts of the last windows of their kind.
	revisions         revisions
	finished, expired int64
	published, swept  int64
	keysAfterSweep    int
}

func newShare(table job.Table, newStore func() job.Store, a *audience) *share {
	const never = window.Never
	return &share{table: table, newStore: newStore, store: newStore(), audience: a, finished: never, expired: never, published: never, swept: never}
}

// merge adds a batch from the commit at a position, which is 0 for a snapshot.
func (s *share) merge(batch shuffle.Batch, position uint64) error {
	noting, windowed := position != 0 && s.audience.isPresent(), s.table.Windowed()
	s.unnoted = s.unnoted || position != 0 && !noting
	if !noting && !windowed {
		return s.store.Merge(batch, nil)
	}
	if s.changed == nil {
		s.changed = map[string]struct{}{}
	}
	defer s.revisions.fold()
	return s.store.Merge(batch, func(key string) bool {
		if windowed {
			if window.Start(key) <= s.expired {
				return false // the aggregator counts its lines as late
			}
			s.revisions.note(key, position)
		}
		if _, known := s.changed[key]; noting && !known {
			s.changed[strings.Clone(key)] = struct{}{}
		}
		return true
	})
}

func (s *share) advance(clock *window.Clock, loading bool) {
	if s.table.Windowed() {
		if s.finished, s.expired = clock.Finished(s.table.Window), clock.Expired(s.table.Window); loading {
			s.published = s.finished
		}
	}
}

// kept returns a test for the keys that have not expired, or nil if none has.
func (s *share) kept() func(key string) bool {
	if s.expired == s.swept {
		return nil
	}
	return func(key string) bool { return window.Start(key) > s.expired }
}

func (s *share) save(w *shuffle.Writer, revisionLabel string) error {
	for key, position := range s.revisions.All() {
		if window.Start(key) > s.expired {
			_ = w.Record(revisionLabel, key).EncodeUint(*position) // a Writer takes every write
		}
	}
	return s.store.Save(w, s.kept())
}

func (s *share) loadRevisions(batch shuffle.Batch) error {
	defer s.revisions.fold()
	for range batch.Len {
		key, err := batch.Text()
		if err != nil {
			return err
		}
		position, err := batch.DecodeUint64()
		if err != nil {
			return err
		}
		s.revisions.note(key, position)
	}
	return nil
}

// sweep frees the expired windows, once the keys have doubled since it last did.
func (s *share) sweep() error {
	if s.expired == s.swept || s.store.Len() <= 2*s.keysAfterSweep {
		return nil
	}
	var w shuffle.Writer
	if err := s.save(&w, revisionSuffix); err != nil {
		return err
	}
	s.store, s.revisions = s.newStore(), revisions{}
	for _, part := range w.Batches() {
		err := shuffle.Read(part, func(batch shuffle.Batch) error {
			if batch.Table == revisionSuffix {
				return s.loadRevisions(batch)
			}
			return s.store.Merge(batch, nil)
		})
		if err != nil {
			return err
		}
	}
	s.swept, s.keysAfterSweep = s.expired, s.store.Len()
	return nil
}

type revisions struct {
	keytable.Table[uint64]
	pending keytable.Batch[uint64]
}

func (r *revisions) note(key string, position uint64) {
	if r.pending.Add(key, position); r.pending.Full() {
		r.fold()
	}
}

func (r *revisions) fold() { keytable.Fold(&r.Table, &r.pending, r) }

func (*revisions) Add(last *uint64, position uint64) { *last = max(*last, position) }
