package tail

import (
	"encoding/binary"
	"io/fs"

	"github.com/zeebo/xxh3"

	"github.com/tallymill/tallymill/mapper/lines"
	"github.com/tallymill/tallymill/mapper/source"
)

// An entry is what the position holds about one file, under the file's ID.
// Times are in Unix nanoseconds.
type entry struct {
	lineage `msgpack:",inline"`
	Path    string       `msgpack:"path"`  // where it was last seen, without symbolic links
	Inode   source.Inode `msgpack:"inode"` // zero while it is missing
	Place   lines.Place  `msgpack:"place"`
	// Mark is at Place. Until some of the file is read, it is at the end of
	// what was seen, so that even then the file can be told from others.
	Mark    mark  `msgpack:"mark"`
	Size    int64 `msgpack:"size"`              // of the text, as far as is known
	Whole   stamp `msgpack:"whole,omitempty"`   // of an archive that was read to its end
	Expires int64 `msgpack:"expires,omitempty"` // set once the file is given up
}

// A lineage is what a file shares with its successors under rotation.
type lineage struct {
	Series string `msgpack:"series"` // the path that the inputs gave
	Home   string `msgpack:"home"`   // where it was written, without symbolic links
	// Since tells the rotated files that were there before the series was
	// followed, which are read only if named, from those that came later.
	Since int64 `msgpack:"since"`
}

// A mark identifies the part of a text before an offset.
type mark struct {
	Starts string `msgpack:"starts"`
	Offset int64  `msgpack:"offset"`
	Tail   uint64 `msgpack:"tail"`
}

// A stamp changes when a file does.
type stamp struct {
	Size    int64 `msgpack:"size"`
	Written int64 `msgpack:"written"`
}

func stampOf(info fs.FileInfo) stamp { return stamp{info.Size(), info.ModTime().UnixNano()} }

// IsZero lets msgpack leave it out.
func (s stamp) IsZero() bool { return s == stamp{} }

// edgeSize is how much at each end of a text identifies it.
const edgeSize = 4 << 10

// edges keeps the two ends of a text that passes through it.
type edges struct {
	head, tail []byte
	size       int64
}

func (e *edges) add(p []byte) {
	e.size += int64(len(p))
	e.head = append(e.head, p[:min(len(p), edgeSize-len(e.head))]...)
	p = p[max(0, len(p)-edgeSize):]
	kept := copy(e.tail, e.tail[max(0, len(e.tail)+len(p)-edgeSize):])
	e.tail = append(e.tail[:kept], p...)
}

func (e *edges) Write(p []byte) (int, error) {
	e.add(p)
	return len(p), nil
}

const startSize = 8

// hashStarts hashes the first 1, 2, 4, ... bytes of head. If one text begins
// with another, so does the result.
func hashStarts(head []byte) string {
	var hashes []byte
	for n := 1; n <= len(head); n *= 2 {
		hashes = binary.LittleEndian.AppendUint64(hashes, xxh3.Hash(head[:n]))
	}
	return string(hashes)
}

func hashTail(tail []byte) uint64 {
	if len(tail) == 0 {
		return 0
	}
	return xxh3.Hash(tail)
}
