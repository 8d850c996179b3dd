package keytable

import (
	"slices"

	"github.com/tallymill/tallymill/internal/raw"
)

// stride is how many records have their cache misses overlapped.
const stride = 256

// A Batch is a list of records on their way into a [Table]. The zero value is
// an empty batch.
type Batch[V any] struct {
	records []record[V]
	long    []byte
}

// A record holds an inline key as a table does. For a long key, lo is the
// length and hi the offset in Batch.long.
type record[V any] struct {
	lo, hi uint64
	value  V
}

// Add appends a record. It copies key, and does not allocate once the batch
// has grown to its working size.
func (b *Batch[V]) Add(key string, value V) {
	var lo, hi uint64
	if len(key) <= maxInline {
		lo, hi = raw.Pack(key)
		hi |= uint64(len(key)+1) << 56
	} else {
		lo, hi = uint64(len(key)), longBit|uint64(len(b.long))
		b.long = append(b.long, key...)
	}
	b.records = append(b.records, record[V]{lo, hi, value})
}

// Len returns the number of records.
func (b *Batch[V]) Len() int { return len(b.records) }

// Full reports whether the batch is worth folding.
func (b *Batch[V]) Full() bool { return len(b.records) >= stride }

// Truncate drops all but the first n records.
func (b *Batch[V]) Truncate(n int) { b.records = b.records[:n] }

func (b *Batch[V]) text(r *record[V]) []byte { return b.long[r.hi&^longBit:][:r.lo] }

// An Adder adds a value to a state.
type Adder[V, S any] interface {
	Add(state *S, value V)
}

// Fold adds each record to its key's state, in order, and empties the batch.
// A new key starts from the zero state. Known keys cost no allocation.
func Fold[V, S any](t *Table[S], b *Batch[V], adder Adder[V, S]) {
	for records := range slices.Chunk(b.records, stride) {
		fold(t, b, records, adder)
	}
	b.records, b.long = b.records[:0], b.long[:0]
	if cap(b.records) > 64*stride || cap(b.long) > 1<<20 {
		*b = Batch[V]{} // one giant line should not pin its memory for good
	}
}

func fold[V, S any](t *Table[S], b *Batch[V], records []record[V], adder Adder[V, S]) {
	t.reserve(len(records))
	var buffer [stride]uint32
	hashes := buffer[:len(records)]
	for i := range records {
		if r := &records[i]; r.hi&longBit == 0 {
			hashes[i] = mix(r.lo, r.hi, &t.seed)
		} else {
			hashes[i] = t.hashLong(b.text(r))
		}
	}
	t.warm(hashes, len(b.long) > 8*len(b.records))

	slots := t.slots
	for i := range records {
		r := &records[i]
		if r.hi&longBit != 0 {
			adder.Add(&t.findLong(raw.String(b.text(r)), hashes[i]).state, r.value)
			continue
		}
		for at := t.home(hashes[i]); ; at = (at + 1) & (len(slots) - 1) {
			s := &slots[at]
			if (s.key.lo()^r.lo)|(s.key.hi()^r.hi) != 0 {
				if !s.key.empty() {
					continue
				}
				s.key.set(r.lo, r.hi)
				t.count++
				t.keyBytes += int(r.hi>>56) - 1
			}
			adder.Add(&s.state, r.value)
			break
		}
	}
}

// warm loads what searches for the hashes will read. No load here depends on
// another, so the processor has many in flight at once.
func (t *Table[S]) warm(hashes []uint32, longKeys bool) {
	slots, sum := t.slots, uint64(0)
	for _, hash := range hashes {
		at := t.home(hash)
		sum += slots[at].key.lo() + slots[(at+1)&(len(slots)-1)].key.hi()
	}
	t.touched += sum
	if !longKeys {
		return
	}
	for _, hash := range hashes {
		if k := &slots[t.home(hash)].key; uint32(k.lo()>>32) == hash {
			t.touchText(k)
		}
	}
}
