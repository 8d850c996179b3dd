package table

import (
	"fmt"
	"iter"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/tallymill/tallymill/internal/job"
	"github.com/tallymill/tallymill/internal/keytable"
	"github.com/tallymill/tallymill/internal/wire"
	"github.com/tallymill/tallymill/shuffle"
)

// A store merges states that it has read as far as a P.
type store[V, S, P any] struct {
	def     *Def[V, S]
	read    func(*wire.Reader, *P) error
	merger  keytable.Adder[P, S]
	states  keytable.Table[S]
	pending keytable.Batch[P]
}

// NewStore returns an empty store, which reads each state with read and adds
// it to its key's with merger.
func NewStore[V, S, P any](d *Def[V, S], read func(*wire.Reader, *P) error, merger keytable.Adder[P, S]) job.Store {
	return &store[V, S, P]{def: d, read: read, merger: merger}
}

func (s *store[V, S, P]) Merge(batch shuffle.Batch, only job.Filter) (err error) {
	defer s.def.guard(&err)
	var state, empty P
	for range batch.Len {
		key, err := batch.Text()
		if err != nil {
			return err
		}
		state = empty
		if err := s.read(batch.Reader, &state); err != nil {
			return err
		}
		if only != nil && !only(key) {
			continue
		}
		if s.pending.Add(key, state); s.pending.Full() {
			keytable.Fold(&s.states, &s.pending, s.merger)
		}
	}
	keytable.Fold(&s.states, &s.pending, s.merger)
	return nil
}

func (s *store[V, S, P]) Len() int { return s.states.Len() }

func (s *store[V, S, P]) Save(to *shuffle.Writer, only job.Filter) error {
	return s.write(to, s.states.All(), only, s.def.Encode)
}

func (s *store[V, S, P]) Rows(to *shuffle.Writer, only job.Filter) error {
	return s.write(to, s.states.Sorted(), only, s.def.Result)
}

func (s *store[V, S, P]) Lookup(keys []string, to *shuffle.Writer) error {
	return s.write(to, func(yield func(string, *S) bool) {
		for _, key := range keys {
			if state := s.states.Get(key); state != nil && !yield(key, state) {
				return
			}
		}
	}, nil, s.def.Result)
}

func (s *store[V, S, P]) write(to *shuffle.Writer, entries iter.Seq2[string, *S], only job.Filter, encode func(*msgpack.Encoder, *S) error) (err error) {
	defer s.def.guard(&err)
	for key, state := range entries {
		if only != nil && !only(key) {
			continue
		}
		if err := encode(to.Record(s.def.Name, key), state); err != nil {
			return fmt.Errorf("encoding table %s: %w", s.def.Name, err)
		}
	}
	return nil
}
