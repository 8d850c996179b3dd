package keytable

import (
	"encoding/binary"
	"iter"
	"slices"
	"strings"

	"github.com/tallymill/tallymill/internal/raw"
)

// A ranked slot is sorted by eight bytes of its key at a time, which keeps
// the sort away from the table's memory.
type ranked struct {
	digits uint64
	slot   uint32
}

const (
	fewKeys   = 32  // fewer than these are not worth a radix pass
	deepestAt = 128 // keys that agree this far are compared whole
)

// Sorted yields the entries in bytewise order of their keys. A key is valid
// until the table next changes.
func (t *Table[S]) Sorted() iter.Seq2[string, *S] {
	return func(yield func(string, *S) bool) {
		order := make([]ranked, t.count+1)
		n := 0
		for i := range t.slots {
			order[n].slot = uint32(i)
			n += int(min(t.slots[i].key[15], 1))
		}
		order = order[:n]
		t.sortFrom(0, order, make([]ranked, n))

		var indexes [stride]uint32
		for chunk := range slices.Chunk(order, stride) {
			for i, r := range chunk {
				indexes[i] = r.slot
			}
			if !t.visit(indexes[:len(chunk)], yield) {
				return
			}
		}
	}
}

// sortFrom sorts keys that agree in their first depth bytes.
func (t *Table[S]) sortFrom(depth int, order, scratch []ranked) {
	text := func(r ranked) string { return t.arena.text(&t.slots[r.slot].key) }
	if len(order) < fewKeys/4 || depth >= deepestAt {
		slices.SortFunc(order, func(a, b ranked) int { return strings.Compare(text(a), text(b)) })
		return
	}
	for i, r := range order {
		key := text(r)
		order[i].digits = Prefix(key[min(depth, len(key)):])
	}
	radixSort(order, scratch, 56)
	for len(order) > 0 {
		n := 1
		for n < len(order) && order[n].digits == order[0].digits {
			n++
		}
		if n > 1 {
			t.sortFrom(depth+8, order[:n], scratch)
		}
		order = order[n:]
	}
}

// Prefix returns the first eight bytes of key as a number. Keys whose prefixes
// differ are in the order of their prefixes.
func Prefix(key string) uint64 {
	if len(key) >= 8 {
		return binary.BigEndian.Uint64(raw.Bytes(key))
	}
	var padded [8]byte
	copy(padded[:], key)
	return binary.BigEndian.Uint64(padded[:])
}

// radixSort sorts by digits, from the byte at shift downwards.
func radixSort(order, scratch []ranked, shift int) {
	if len(order) < fewKeys {
		for i := 1; i < len(order); i++ {
			r, j := order[i], i
			for ; j > 0 && order[j-1].digits > r.digits; j-- {
				order[j] = order[j-1]
			}
			order[j] = r
		}
		return
	}
	var next [256]uint32
	for _, r := range order {
		next[byte(r.digits>>shift)]++
	}
	sum := uint32(0)
	for b, n := range &next {
		next[b], sum = sum, sum+n
	}
	for _, r := range order {
		b := byte(r.digits >> shift)
		scratch[next[b]] = r
		next[b]++
	}
	copy(order, scratch)
	if shift == 0 {
		return
	}
	start := uint32(0)
	for _, end := range &next {
		if end-start > 1 {
			radixSort(order[start:end], scratch, shift-8)
		}
		start = end
	}
}
