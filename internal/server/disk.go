package server

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// A disk is the space of a file system, in bytes. All zero means unknown,
// which refuses nothing.
type disk struct{ free, total uint64 }

// reserve returns the free space below which a stream refuses writes. What
// frees space stops after what fills it: mappers empty the input into the
// journal, and snapshots empty the journal. Pointers and leases never stop.
func (d disk) reserve(stream string) uint64 {
	unit := min(d.total/8, 256<<20)
	switch {
	case strings.HasSuffix(stream, "_INPUT"):
		return 2 * unit
	case strings.HasSuffix(stream, "_JOURNAL"):
		return unit
	case strings.HasSuffix(stream, "_STATE"):
		return unit / 8
	}
	return 0
}

// plenty returns the free space from which no stream refuses writes.
func (d disk) plenty() uint64 { return d.reserve("_INPUT") }

// checkStart refuses a disk on which opening the streams, which writes, might fail.
func (d disk) checkStart() error {
	if least := d.reserve("_STATE") / 2; d.free < least {
		return fmt.Errorf("its disk is full, with %s free; make room for %s", humanize.IBytes(d.free), humanize.IBytes(d.plenty()))
	}
	return nil
}

// safeFor returns how long the fastest writer would take to reach a reserve.
func (d disk) safeFor() time.Duration {
	const bytesPerMillisecond = 1 << 20
	spare := d.free - min(d.free, d.plenty())
	return time.Duration(min(max(spare/bytesPerMillisecond, 20), 4000)) * time.Millisecond
}
