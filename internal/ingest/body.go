package ingest

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/semaphore"
)

const (
	firstBuffer = 16 << 10
	// About what a request and a decompressor cost besides the text.
	requestOverhead = 4 << 10
	gzipOverhead    = 64 << 10
	gzipMagic       = "\x1f\x8b"
)

var errNoMemory = errors.New("too many requests are under way")

// A body is a request's text. It claims memory as the text arrives, so that a
// client holds little by merely announcing a length.
type body struct {
	memory *semaphore.Weighted
	limit  int
	text   []byte
	held   int64
}

func (b *body) claim(n int) error {
	if !b.memory.TryAcquire(int64(n)) {
		return errNoMemory
	}
	b.held += int64(n)
	return nil
}

func (b *body) release() { b.memory.Release(b.held) }

func (b *body) read(w http.ResponseWriter, r *http.Request, limits Limits) *refusal {
	encoding := strings.ToLower(strings.Join(r.Header.Values("Content-Encoding"), ","))
	zipped := encoding == "gzip" || encoding == "x-gzip"
	switch kind := strings.ToLower(r.Header.Get("Content-Type")); {
	case !zipped && encoding != "" && encoding != "identity":
		return refuse(http.StatusUnsupportedMediaType, "the Content-Encoding can be gzip or none, not %.40q", encoding)
	case strings.Contains(kind, "msgpack"), strings.Contains(kind, "protobuf"), strings.HasPrefix(kind, "multipart/"):
		return refuse(http.StatusUnsupportedMediaType, "the body must be lines of text or of JSON, not %.40q", kind)
	}
	paced := pacedReader{http.MaxBytesReader(w, r.Body, int64(b.limit)), http.NewResponseController(w), time.Now().Add(limits.BodyTime), limits.StallTime}
	err := b.decode(paced, r.ContentLength, zipped)
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return refuse(http.StatusRequestEntityTooLarge, "a body can have up to %s, after decompression; send smaller batches", humanize.IBytes(uint64(b.limit)))
	case errors.Is(err, errNoMemory):
		return refuse(http.StatusTooManyRequests, "%v; try again", err)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return refuse(http.StatusRequestTimeout, "a body must arrive within %v, with no pause of %v", limits.BodyTime, limits.StallTime)
	case err != nil && zipped:
		return refuse(http.StatusBadRequest, "the body is not whole, valid gzip: %v", err)
	case err != nil:
		return refuse(http.StatusBadRequest, "the body is cut short or malformed: %v", err)
	case bytes.HasPrefix(b.text, []byte(gzipMagic)):
		return refuse(http.StatusBadRequest, "the body is compressed; compress it once, and send Content-Encoding: gzip")
	}
	return nil
}

// decode reads all of a body whose length is given, or else negative.
func (b *body) decode(r io.Reader, length int64, zipped bool) error {
	if length > int64(b.limit) {
		return new(http.MaxBytesError)
	}
	if err := b.claim(requestOverhead); err != nil {
		return err
	}
	if !zipped && length >= 0 {
		return b.fill(r, int(length))
	}
	if zipped {
		err := b.claim(gzipOverhead)
		if err == nil {
			r, err = gzip.NewReader(r)
		}
		if err != nil {
			return err
		}
	}
	return b.fill(r, b.limit)
}

// fill reads to the end, which must come within most bytes.
func (b *body) fill(r io.Reader, most int) error {
	for {
		if size := len(b.text); size == cap(b.text) {
			grown := max(4*size, firstBuffer)
			if 2*grown >= most {
				grown = most + 1 // to see the end, or that there is more
			}
			if err := b.claim(grown - size); err != nil {
				return err
			}
			b.text = append(make([]byte, 0, grown), b.text...)
		}
		n, err := r.Read(b.text[len(b.text):cap(b.text)])
		switch b.text = b.text[:len(b.text)+n]; {
		case len(b.text) > most:
			return new(http.MaxBytesError)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
}

// A pacedReader fails once a body is overdue or has stalled.
type pacedReader struct {
	io.Reader
	control *http.ResponseController
	due     time.Time
	stall   time.Duration
}

func (p pacedReader) Read(data []byte) (int, error) {
	if err := p.control.SetReadDeadline(time.Now().Add(min(p.stall, time.Until(p.due)))); err != nil {
		return 0, err
	}
	return p.Reader.Read(data)
}
