package keytable

import (
	"math/bits"

	"github.com/tallymill/tallymill/internal/raw"
)

// An index finds keys by hash, with linear probing. Its length is a power of
// two. A place holds a key's id, under those bits of the hash that did not
// choose the place, or 0.
type index []uint32

func newIndex(keys int) index { return raw.Huge[uint32](1 << bits.Len(uint(2*keys))) }

func (x index) holds(keys int) bool { return keys <= len(x)/8*5 }

func (x index) mask() uint32 { return uint32(len(x) - 1) }

// probe returns the first place from at on that is empty or holds a key that
// may have the given hash, and that key's id or 0.
func (x index) probe(at, hash uint32) (place, id uint32) {
	for mask := x.mask(); ; at++ {
		if held := x[at&mask]; held^hash <= mask || held == 0 {
			return at & mask, held & mask
		}
	}
}

// set puts id in an empty place, and returns it.
func (x index) set(place, hash, id uint32) uint32 {
	x[place] = hash&^x.mask() | id
	return id
}

func (x index) insert(hash, id uint32) {
	at := hash
	for x[at&x.mask()] != 0 {
		at++
	}
	x.set(at&x.mask(), hash, id)
}

// guess returns the id in the first place for a hash, or 0 if the hash rules
// that key out. It does not branch.
func (x index) guess(hash uint32) uint32 {
	mask := x.mask()
	held := x[hash&mask]
	ruledOut := uint32(int64(uint64(mask)-uint64(held^hash)) >> 63)
	return held & mask &^ ruledOut
}

// warm is to the places where searches start as [raw.Touch] is to entries.
func (x index) warm(hashes []uint32) uint64 {
	var sum uint32
	mask := x.mask()
	for _, hash := range hashes {
		sum += x[hash&mask]
	}
	return uint64(sum)
}
