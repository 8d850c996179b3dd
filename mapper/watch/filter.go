package watch

import (
	"encoding/binary"
	"math/bits"
)

const (
	// window is the most bytes that the filter hashes in one place.
	window = 8
	// padding is how far the filter reads past the end of a text.
	padding = 16
)

// A filter rules out most of the places where no word starts. The first two
// bytes say how many to hash, so one short word does not blunt it for the rest.
type filter struct {
	// factors holds a hash's multiplier for each two bytes. It is shifted so that
	// whatever lies past the shortest word that starts with them overflows.
	factors *[1 << 16]uint64
	marks   []uint8 // 1 for the hash of each word's start
	shift   int
}

func newFilter(words []string) filter {
	const factor uint64 = 0x9e3779b97f4a7c15
	size := min(bits.Len(uint(len(words)))+9, 22)
	f := filter{new([1 << 16]uint64), make([]uint8, 1<<size), 64 - size}
	for i := range f.factors {
		f.factors[i] = factor
	}
	eachStart(words, func(start uint64, length int) {
		if old := &f.factors[uint16(start)]; 8*(window-length) > bits.TrailingZeros64(*old) {
			*old = factor << (8 * (window - length))
		}
	})
	eachStart(words, func(start uint64, _ int) { *f.mark(start) = 1 })
	return f
}

// eachStart visits the first window of each word; a one-byte word's with every second byte.
func eachStart(words []string, visit func(start uint64, length int)) {
	for _, word := range words {
		var padded [window]byte
		length := copy(padded[:], word)
		start := binary.LittleEndian.Uint64(padded[:])
		visit(start, length)
		for next := uint64(1); length == 1 && next < 256; next++ {
			visit(start|next<<8, length)
		}
	}
}

func (f *filter) mark(start uint64) *uint8 {
	return &f.marks[start*f.factors[uint16(start)]>>(f.shift&63)]
}

// next returns the first place from at where a word may start, or else one
// that is in the padding.
func (f *filter) next(padded []byte, at int) int {
	for ; at < len(padded)-padding; at += 8 {
		b := (*[padding]byte)(padded[at:])
		marks := *f.mark(binary.LittleEndian.Uint64(b[7:]))
		marks = marks*2 + *f.mark(binary.LittleEndian.Uint64(b[6:]))
		marks = marks*2 + *f.mark(binary.LittleEndian.Uint64(b[5:]))
		marks = marks*2 + *f.mark(binary.LittleEndian.Uint64(b[4:]))
		marks = marks*2 + *f.mark(binary.LittleEndian.Uint64(b[3:]))
		marks = marks*2 + *f.mark(binary.LittleEndian.Uint64(b[2:]))
		marks = marks*2 + *f.mark(binary.LittleEndian.Uint64(b[1:]))
		marks = marks*2 + *f.mark(binary.LittleEndian.Uint64(b[0:]))
		if marks != 0 {
			return at + bits.TrailingZeros8(marks)
		}
	}
	return at
}
