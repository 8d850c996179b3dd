package raw

import (
	"encoding/binary"
	"testing"
)

// The buffer is over a page long, so some strings lie across a page's end.
func FuzzPack(f *testing.F) {
	for n := range 16 {
		f.Add([]byte("\xff\x00\x80abcdefghijkl")[:n])
	}
	f.Fuzz(func(t *testing.T, s []byte) {
		s = s[:min(len(s), 15)]
		var want [16]byte
		copy(want[:], s)
		buffer := make([]byte, smallestPage+32)
		for i := range buffer {
			buffer[i] = 0xaa
		}
		for at := range smallestPage {
			copy(buffer[at:], s)
			lo, hi := Pack(String(buffer[at:][:len(s)]))
			if lo != binary.LittleEndian.Uint64(want[:]) || hi != binary.LittleEndian.Uint64(want[8:]) {
				t.Fatalf("Pack(%q) at %d = %016x %016x", s, at, lo, hi)
			}
		}
	})
}
