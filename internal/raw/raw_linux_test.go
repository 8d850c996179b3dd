package raw

import (
	"math/bits"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestPackStopsAtTheEndOfReadableMemory(t *testing.T) {
	page := os.Getpagesize()
	memory, err := unix.Mmap(-1, 0, 2*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err == nil {
		err = unix.Mprotect(memory[page:], unix.PROT_NONE)
	}
	if err != nil {
		t.Fatal(err)
	}
	for n := 1; n < 16; n++ {
		memory[page-n] = 1
		if lo, hi := Pack(String(memory[page-n : page])); bits.OnesCount64(lo)+bits.OnesCount64(hi) != n {
			t.Errorf("the last %d bytes gave %016x %016x", n, lo, hi)
		}
	}
	if err := unix.Munmap(memory); err != nil {
		t.Error(err)
	}
}
