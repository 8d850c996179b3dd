package table

import (
	"fmt"
	"iter"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/tallymill/tallymill/internal/job"
	"github.com/tallymill/tallymill/internal/keytable"
	"github.com/tallymill/tallymill/shuffle"
)

type store[V, S any] struct {
	def     *Def[V, S]
	states  keytable.Table[S]
	pending keytable.Batch[S]
}

// NewStore returns an empty store.
func (d *Def[V, S]) NewStore() job.Store { return &store[V, S]{def: d} }

// Add lets the store fold whole states as a combiner folds values.
func (s *store[V, S]) Add(state *S, other S) { s.def.Algebra.Merge(state, other) }

func (s *store[V, S]) Merge(batch shuffle.Batch, note func(string)) (err error) {
	defer s.def.guard(&err)
	var state, empty S
	for range batch.Len {
		key, err := batch.Text()
		if err != nil {
			return err
		}
		if note != nil {
			note(key)
		}
		state = empty
		if err := s.def.Decode(batch.Reader, &state); err != nil {
			return err
		}
		if s.pending.Add(key, state); s.pending.Full() {
			keytable.Fold(&s.states, &s.pending, s)
		}
	}
	keytable.Fold(&s.states, &s.pending, s)
	return nil
}

func (s *store[V, S]) Len() int { return s.states.Len() }

func (s *store[V, S]) Save(to *shuffle.Writer) error {
	return s.write(to, s.states.All(), s.def.Encode)
}

func (s *store[V, S]) Rows(to *shuffle.Writer) error {
	return s.write(to, s.states.Sorted(), s.def.Result)
}

func (s *store[V, S]) Lookup(keys []string, to *shuffle.Writer) error {
	return s.write(to, func(yield func(string, *S) bool) {
		for _, key := range keys {
			if state := s.states.Get(key); state != nil && !yield(key, state) {
				return
			}
		}
	}, s.def.Result)
}

func (s *store[V, S]) write(to *shuffle.Writer, entries iter.Seq2[string, *S], encode func(*msgpack.Encoder, *S) error) (err error) {
	defer s.def.guard(&err)
	for key, state := range entries {
		if err := encode(to.Record(s.def.Name, key), state); err != nil {
			return fmt.Errorf("encoding table %s: %w", s.def.Name, err)
		}
	}
	return nil
}
