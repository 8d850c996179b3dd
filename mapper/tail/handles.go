package tail

import (
	"cmp"
	"os"
	"slices"
	"syscall"

	"github.com/tallymill/tallymill/mapper/source"
)

// maxHeld bounds the files that are held open.
const maxHeld = 4096

// handles keeps files open, so that they can be read after they are deleted.
// They outlast a lost commit.
type handles struct {
	open  map[source.Inode]*handle
	limit int
}

type handle struct {
	*os.File
	path string // where it was last seen
}

func newHandles() *handles {
	limit := syscall.Rlimit{Cur: 256}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // else the lowest usual limit stands
	return &handles{open: map[source.Inode]*handle{}, limit: int(min(limit.Cur/4, maxHeld))}
}

// hold holds the files that most need it, and closes all others.
func (h *handles) hold(files []*file) {
	if len(files) > h.limit {
		slices.SortFunc(files, func(a, b *file) int {
			return cmp.Or(cmp.Compare(b.need(), a.need()), cmp.Compare(b.seen.Written, a.seen.Written), cmp.Compare(a.id, b.id))
		})
		files = files[:h.limit]
	}
	kept := make(map[source.Inode]*handle, len(files))
	for _, f := range files {
		if held := h.open[f.seen.inode]; held != nil {
			held.path, kept[f.seen.inode] = f.Path, held
			delete(h.open, f.seen.inode)
		}
	}
	for _, held := range h.open {
		held.Close()
	}
	h.open = kept
	for _, f := range files {
		if kept[f.seen.inode] == nil {
			// Reading it will report a failure.
			if opened, err := open(f.Path, f.seen.inode); err == nil {
				kept[f.seen.inode] = &handle{opened, f.Path}
			}
		}
	}
}

// need ranks a file's claim to a handle.
func (f *file) need() int {
	switch {
	case f.seen.adrift:
		return 2
	case f.backlog > 0 || f.Place.Offset > 0 && !f.committed():
		return 1
	}
	return 0
}
