package source

import (
	"bufio"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

var decompressors = map[string]func(io.Reader) (io.Reader, error){
	".gz":  func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
	".bz2": func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil },
	// With a concurrency of 1 the decoder has no goroutines to close.
	".zst": func(r io.Reader) (io.Reader, error) { return zstd.NewReader(r, zstd.WithDecoderConcurrency(1)) },
}

func suffix(path string) string { return strings.ToLower(filepath.Ext(path)) }

// IsArchive reports whether path names a compressed file.
func IsArchive(path string) bool { return decompressors[suffix(path)] != nil }

// ErrBadArchive is in the errors of a compressed file that cannot be unpacked.
var ErrBadArchive = errors.New("the archive is cut short, damaged or not what its suffix says")

// Decompress returns the text of a file, going by the suffix of its path.
func Decompress(path string, r io.Reader) io.Reader {
	if !IsArchive(path) {
		return r
	}
	return &archive{packed: bufio.NewReaderSize(r, 64<<10), open: decompressors[suffix(path)]}
}

type archive struct {
	packed *bufio.Reader
	open   func(io.Reader) (io.Reader, error)
	text   io.Reader
}

func (a *archive) Read(p []byte) (n int, err error) {
	if a.text == nil {
		var text io.Reader
		if _, err = a.packed.Peek(1); err == nil {
			text, err = a.open(a.packed)
		}
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF // no format has an empty file
		}
		if err == nil {
			a.text = text
		}
	}
	if err == nil {
		n, err = a.text.Read(p)
	}
	if err != nil && !errors.Is(err, io.EOF) && !errors.As(err, new(*fs.PathError)) {
		err = fmt.Errorf("%w (%w)", ErrBadArchive, err)
	}
	return n, err
}
