package frame

import (
	"strings"

	"github.com/tallymill/tallymill/internal/wire"
)

// An item is what is remembered of one series or input.
type item[T any] interface {
	*T
	books() *account
	// detach copies the text that still points into a block. It returns the size
	// of the unfinished events, and whether anything is worth remembering.
	detach() (size int, keep bool)
}

// An account is a store's notes on an item.
type account struct {
	size   int
	turn   int64 // orders the items by their last line
	stored bool  // the position has it
}

func (a *account) books() *account { return a }

// A store keeps items, each as an entry of the position.
type store[T any, P item[T]] struct {
	prefix  string
	items   map[string]P
	holding map[string]P    // those with unfinished events
	opened  map[string]bool // since they were settled
	changed map[string]bool // whether the position has it, for each that changed
	size    int
	turn    int64
}

func (s *store[T, P]) reset(prefix string) {
	*s = store[T, P]{prefix: prefix, items: map[string]P{}, holding: map[string]P{}, opened: map[string]bool{}, changed: map[string]bool{}}
}

func (s *store[T, P]) load(state map[string][]byte) error {
	s.reset(s.prefix)
	for key, entry := range state {
		if key, ok := strings.CutPrefix(key, s.prefix); ok {
			loaded, err := wire.Unmarshal[T](entry)
			if err != nil {
				return err
			}
			s.items[key] = &loaded
			s.items[key].books().stored = true
			s.settle(key)
			if s.items[key] != nil {
				delete(s.changed, key)
			}
		}
	}
	return nil
}

// open returns an item to change, which must be settled afterwards.
func (s *store[T, P]) open(key string) P {
	it := s.items[key]
	if it == nil {
		it = new(T)
		it.books().stored = s.changed[key]
		s.items[key] = it
	}
	s.opened[key] = true
	return it
}

// settle takes note of the changes to an item.
func (s *store[T, P]) settle(key string) {
	it := s.items[key]
	size, keep := it.detach()
	a := it.books()
	s.size += size - a.size
	s.turn++
	a.size, a.turn = size, s.turn
	delete(s.opened, key)
	if s.holding[key] = it; size == 0 {
		delete(s.holding, key)
	}
	if s.changed[key] = a.stored; !keep {
		delete(s.items, key)
		if !a.stored {
			delete(s.changed, key)
		}
	}
}

func (s *store[T, P]) settleOpen() {
	for key := range s.opened {
		s.settle(key)
	}
}

func (s *store[T, P]) save(changes map[string][]byte) {
	for key := range s.changed {
		if it := s.items[key]; it != nil {
			changes[s.prefix+key], it.books().stored = wire.Marshal(it), true
		} else {
			changes[s.prefix+key] = nil
		}
	}
	s.changed = map[string]bool{}
}
