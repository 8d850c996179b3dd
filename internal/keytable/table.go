// Package keytable is the hash table that mappers combine in and reducers
// aggregate in.
//
// It differs from a Go map where that pays: short keys are stored inline, and
// records are added a [Batch] at a time, so that their cache misses overlap.
// Each table has a random seed of its own, so neither the input nor the order
// of another table can crowd it. A table is for one goroutine at a time.
package keytable

import (
	"iter"
	"math/rand/v2"

	"github.com/zeebo/xxh3"

	"github.com/tallymill/tallymill/internal/raw"
)

// A Table maps strings to states of type S. The zero value is an empty table.
type Table[S any] struct {
	slots    []slot[S] // linear probing; the length is a power of two
	arena    arena
	seed     [2]uint64
	count    int
	keyBytes int
	touched  uint64 // keeps the loads that warm the cache from being optimised away
}

type slot[S any] struct {
	key   key
	state S
}

// Len returns the number of keys.
func (t *Table[S]) Len() int { return t.count }

// KeyBytes returns the total length of the keys.
func (t *Table[S]) KeyBytes() int { return t.keyBytes }

// All yields the entries in no particular order. A key is valid until the
// table next changes.
func (t *Table[S]) All() iter.Seq2[string, *S] {
	return func(yield func(string, *S) bool) {
		var (
			used [stride]uint32
			n    int
		)
		for i := range t.slots {
			// Gathering first avoids a branch that is taken at random.
			used[n] = uint32(i)
			n += int(min(t.slots[i].key[15], 1))
			if n == stride {
				if !t.visit(used[:], yield) {
					return
				}
				n = 0
			}
		}
		t.visit(used[:n], yield)
	}
}

// visit yields the given slots, after loading them all into the cache.
func (t *Table[S]) visit(indexes []uint32, yield func(string, *S) bool) bool {
	for _, i := range indexes {
		t.touchText(&t.slots[i].key)
	}
	for _, i := range indexes {
		if s := &t.slots[i]; !yield(t.arena.text(&s.key), &s.state) {
			return false
		}
	}
	return true
}

func (t *Table[S]) touchText(k *key) {
	if k.long() {
		text := t.arena.text(k)
		t.touched += uint64(text[0]) + uint64(text[len(text)-1])
	}
}

// Reset empties the table. It keeps the slots unless few were in use, so that
// emptying costs no more than filling did.
func (t *Table[S]) Reset() {
	if t.count < len(t.slots)/32 {
		*t = Table[S]{}
		return
	}
	clear(t.slots)
	t.arena, t.count, t.keyBytes = arena{}, 0, 0
}

// home returns the slot at which the search for a hash starts. It uses the
// high bits, so growing moves through both tables in order.
func (t *Table[S]) home(hash uint32) int { return int(uint64(hash) * uint64(len(t.slots)) >> 32) }

func (t *Table[S]) hashLong(text []byte) uint32 { return uint32(xxh3.HashSeed(text, t.seed[0])) }

// reserve makes room for n more keys.
func (t *Table[S]) reserve(n int) {
	if t.slots == nil {
		t.seed = [2]uint64{rand.Uint64(), rand.Uint64()}
	}
	size := max(len(t.slots), 8)
	for t.count+n > size/4*3 {
		size *= 2
	}
	if size == len(t.slots) {
		return
	}
	old := t.slots
	t.slots = raw.Huge[slot[S]](size)
	for i := range old {
		k := &old[i].key
		if k.empty() {
			continue
		}
		hash := uint32(k.lo() >> 32)
		if !k.long() {
			hash = mix(k.lo(), k.hi(), &t.seed)
		}
		at := t.home(hash)
		for !t.slots[at].key.empty() {
			at = (at + 1) & (size - 1)
		}
		t.slots[at] = old[i]
	}
}

// findLong returns the slot of a long key, claiming one if the key is new.
func (t *Table[S]) findLong(text string, hash uint32) *slot[S] {
	lo := uint64(hash)<<32 | uint64(len(text))
	for at := t.home(hash); ; at = (at + 1) & (len(t.slots) - 1) {
		s := &t.slots[at]
		if s.key.empty() {
			s.key.set(lo, t.arena.add(text))
			t.count++
			t.keyBytes += len(text)
			return s
		}
		if s.key.lo() == lo && s.key.long() && t.arena.text(&s.key) == text {
			return s
		}
	}
}
