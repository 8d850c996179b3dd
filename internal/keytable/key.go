package keytable

import (
	"encoding/binary"
	"math/bits"

	"github.com/tallymill/tallymill/internal/raw"
)

// A key is a string in two words. Its last byte tells the kind:
//
//	0      an empty slot
//	1..16  an inline key: the length plus one, after the key's bytes
//	128..  a long key: hash and length in the first word, place in the second
type key [16]byte

const (
	maxInline = 15
	longBit   = 1 << 63
)

func (k *key) lo() uint64 { return binary.LittleEndian.Uint64(k[:]) }
func (k *key) hi() uint64 { return binary.LittleEndian.Uint64(k[8:]) }

func (k *key) set(lo, hi uint64) {
	binary.LittleEndian.PutUint64(k[:], lo)
	binary.LittleEndian.PutUint64(k[8:], hi)
}

func (k *key) empty() bool { return k[15] == 0 }
func (k *key) long() bool  { return k[15] >= 128 }

// inline returns an inline key's text, which points into k.
func (k *key) inline() string { return raw.String(k[:k[15]-1]) }

// mix hashes an inline key.
func mix(lo, hi uint64, seed *[2]uint64) uint32 {
	a, b := bits.Mul64(lo^seed[0], hi^seed[1])
	return uint32((a ^ b) * 0x9e3779b97f4a7c15 >> 32)
}

// An arena keeps long keys in chunks, so that growing copies nothing.
type arena struct {
	chunks [][]byte
}

const (
	firstChunk   = 1 << 10
	largestChunk = 4 << 20
)

// add stores s and returns its place.
func (a *arena) add(s string) uint64 {
	last := len(a.chunks) - 1
	if last < 0 || cap(a.chunks[last])-len(a.chunks[last]) < len(s) {
		size := firstChunk
		if last >= 0 {
			size = min(2*cap(a.chunks[last]), largestChunk)
		}
		a.chunks = append(a.chunks, raw.Huge[byte](max(size, len(s)))[:0])
		last++
	}
	offset := len(a.chunks[last])
	a.chunks[last] = append(a.chunks[last], s...)
	return longBit | uint64(last)<<32 | uint64(offset)
}

// text returns the text of k, which points into k or the arena.
func (a *arena) text(k *key) string {
	if !k.long() {
		return k.inline()
	}
	place := k.hi() &^ longBit
	return raw.String(a.chunks[place>>32][uint32(place):][:uint32(k.lo())])
}
