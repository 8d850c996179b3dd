package tail

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"syscall"

	"github.com/tallymill/tallymill/mapper/source"
)

// errChanged means that a file is no longer what the last scan took it for.
// Being a PathError, it is not taken for damage to an archive.
var errChanged error = &fs.PathError{Op: "read", Path: "a file", Err: errors.New("it has changed")}

// open opens path if that still leads to inode.
func open(path string, inode source.Inode) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it might be a pipe by now
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errChanged
	} else if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || source.InodeOf(info) != inode {
		f.Close()
		return nil, errChanged
	}
	return f, nil
}

// before returns the edgeSize bytes before offset, or io.EOF.
func before(r io.ReaderAt, offset int64) ([]byte, error) {
	p := make([]byte, min(offset, edgeSize))
	_, err := r.ReadAt(p, offset-int64(len(p)))
	return p, err
}

// A disk reads a file through its handle, or else opens it for each read.
type disk struct {
	held  *handles
	path  string
	inode source.Inode
}

func (d disk) ReadAt(p []byte, offset int64) (int, error) {
	if h := d.held.open[d.inode]; h != nil {
		return h.ReadAt(p, offset)
	}
	f, err := open(d.path, d.inode)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	return f.ReadAt(p, offset)
}

// sizeOr returns the file's size now, or else an earlier one.
func (d disk) sizeOr(earlier int64) int64 {
	info, err := os.Stat(d.path)
	if err != nil || source.InodeOf(info) != d.inode {
		return earlier
	}
	return info.Size()
}

// from returns the file's bytes from offset on.
func from(r io.ReaderAt, offset int64) *io.SectionReader {
	return io.NewSectionReader(r, offset, math.MaxInt64-offset)
}

type firstError struct{ err error }

func (f *firstError) failure() error { return f.err }

// ok notes a failure. The end of the text is not one.
func (f *firstError) ok(err error) bool {
	if f.err == nil && !errors.Is(err, io.EOF) {
		f.err = err
	}
	return err == nil
}

// A plainText reads its file afresh for each answer.
type plainText struct {
	firstError
	file   io.ReaderAt
	length func() int64
}

func (t *plainText) size() int64 { return t.length() }

func (t *plainText) starts() string {
	head := make([]byte, edgeSize)
	n, err := t.file.ReadAt(head, 0)
	t.ok(err)
	return hashStarts(head[:n])
}

func (t *plainText) tail(offset int64) (uint64, bool) {
	if offset == math.MaxInt64 {
		return 0, false
	}
	tail, err := before(t.file, offset)
	return hashTail(tail), t.ok(err)
}

// A packedText remembers its answers, because each means unpacking.
type packedText struct {
	firstError
	disk   disk
	head   *string
	tails  map[int64]uint64
	length int64 // math.MaxInt64 until it is known
	text   io.Reader
	passed edges
}

func newPackedText(d disk) *packedText {
	return &packedText{disk: d, tails: map[int64]uint64{}, length: math.MaxInt64}
}

func (t *packedText) unpackTo(offset int64) {
	if t.text == nil || t.passed.size > offset {
		t.text, t.passed = source.Decompress(t.disk.path, from(t.disk, 0)), edges{}
	}
	_, err := io.CopyN(&t.passed, t.text, offset-t.passed.size)
	if t.ok(err); errors.Is(err, io.EOF) {
		t.length = t.passed.size
	}
	t.tails[t.passed.size] = hashTail(t.passed.tail)
}

func (t *packedText) starts() string {
	if t.head == nil {
		t.unpackTo(edgeSize)
		t.head, t.text = new(hashStarts(t.passed.head)), nil
	}
	return *t.head
}

func (t *packedText) tail(offset int64) (uint64, bool) {
	if _, ok := t.tails[offset]; !ok && offset <= t.length && t.err == nil {
		t.unpackTo(offset)
	}
	hash, ok := t.tails[offset]
	return hash, ok
}

func (t *packedText) size() int64 {
	t.tail(math.MaxInt64)
	return t.length
}

// A guard reads a plain file, and fails if what it read before has changed. So
// a file that is truncated and filled again is never read from the middle.
type guard struct {
	file    io.ReaderAt
	read    edges
	limit   int64
	scratch [edgeSize]byte
}

func (g *guard) Read(p []byte) (int, error) {
	if g.read.size >= g.limit {
		return 0, io.EOF
	}
	n, err := g.file.ReadAt(p[:min(int64(len(p)), g.limit-g.read.size)], g.read.size)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	// Looking afterwards leaves no moment in which a truncation goes unseen.
	if !g.has(g.read.tail, g.read.size-int64(len(g.read.tail))) || g.read.size > edgeSize && !g.has(g.read.head, 0) {
		return 0, errChanged
	}
	g.read.add(p[:n])
	return n, err
}

func (g *guard) has(want []byte, offset int64) bool {
	n, _ := g.file.ReadAt(g.scratch[:len(want)], offset)
	return bytes.Equal(g.scratch[:n], want)
}

// leadingNULs measures the hole left by a writer that kept its offset when its
// file was truncated. It returns io.EOF if nothing follows.
func leadingNULs(r io.Reader) (total int64, err error) {
	for p := make([]byte, 512); err == nil; {
		var n int
		n, err = r.Read(p)
		rest := bytes.TrimLeft(p[:n], "\x00")
		if total += int64(n - len(rest)); len(rest) > 0 {
			return total, nil
		}
		if len(p) < 1<<20 {
			p = make([]byte, 2*len(p))
		}
	}
	return total, err
}
