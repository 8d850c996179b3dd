package keytable

import (
	"encoding/binary"
	"math/bits"

	"github.com/tallymill/tallymill/internal/raw"
)

// A key is a string in two words. Its last byte tells the kind:
//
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

func (k *key) long() bool { return k[15] >= 128 }

// inline returns an inline key's text, which points into k.
func (k *key) inline() string { return raw.String(k[:k[15]-1]) }

func (k *key) hash(seed *[2]uint64) uint32 {
	if k.long() {
		return uint32(k.lo() >> 32)
	}
	return mix(k.lo(), k.hi(), seed)
}

// mix hashes an inline key.
func mix(lo, hi uint64, seed *[2]uint64) uint32 {
	a, b := bits.Mul64(lo^seed[0], hi^seed[1])
	return uint32((a ^ b) * 0x9e3779b97f4a7c15 >> 32)
}

// An arena keeps long keys in chunks, so that growing copies nothing.
type arena struct {
	chunks [][]byte
	open   int // the chunk that is being filled
}

const (
	firstChunk = 1 << 10
	doublings  = 11
)

// add stores s and returns its place.
func (a *arena) add(s string) uint64 {
	for a.open < len(a.chunks) && cap(a.chunks[a.open])-len(a.chunks[a.open]) < len(s) {
		a.open++
	}
	if a.open == len(a.chunks) {
		a.chunks = append(a.chunks, raw.Huge[byte](max(firstChunk<<min(a.open, doublings), len(s)))[:0])
	}
	chunk := &a.chunks[a.open]
	place := longBit | uint64(a.open)<<32 | uint64(len(*chunk))
	*chunk = append(*chunk, s...)
	return place
}

// reset empties the arena, and keeps the ordinary chunks that were in use.
func (a *arena) reset() {
	var kept [][]byte
	for _, chunk := range a.chunks {
		if len(chunk) > 0 && cap(chunk) <= firstChunk<<doublings {
			kept = append(kept, chunk[:0])
		}
	}
	*a = arena{chunks: kept}
}

// text returns the text of k, which points into k or the arena.
func (a *arena) text(k *key) string {
	if !k.long() {
		return k.inline()
	}
	place := k.hi() &^ longBit
	return raw.String(a.chunks[place>>32][uint32(place):][:uint32(k.lo())])
}

// touch brings the start of each long key into the cache.
func (a *arena) touch(keys []*key) uint64 {
	var buffer [stride]*byte
	starts, shortest := buffer[:0], 64
	for _, k := range keys {
		if k.long() {
			text := raw.Bytes(a.text(k))
			starts, shortest = append(starts, &text[0]), min(shortest, len(text))
		}
	}
	return raw.Touch(starts, shortest)
}
