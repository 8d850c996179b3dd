package ingest_test

import (
	"bytes"
	"context"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"

	"github.com/tallymill/tallymill/counters/event"
	"github.com/tallymill/tallymill/internal/bus"
	"github.com/tallymill/tallymill/internal/ingest"
	"github.com/tallymill/tallymill/internal/job"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/testbed"
	"github.com/tallymill/tallymill/mapper"
	"github.com/tallymill/tallymill/mapper/stream"
)

var check = testbed.Check

// A bed is a word count with its reducers at work, and no mapper yet.
type bed struct {
	*testbed.Bed
	t   *testing.T
	job *job.Job
}

func newBed(t *testing.T, layout journal.Layout, ordered bool) *bed {
	t.Parallel()
	words := testbed.Words(t)
	words.Ordered, layout.Partitions = ordered, 1
	b := &bed{testbed.StartLasting(t, words, layout), t, words}
	b.Reduce()
	return b
}

// A door is one replica's doors, on its own connection to NATS.
type door struct {
	*ingest.Doors
	t           *testing.T
	url, socket string
	protocols   string
	stop        func() error
}

func (b *bed) open(s ingest.Syslog, limits ingest.Limits) *door {
	listening := make(chan net.Addr, 1)
	var d *door
	s.Listening = func(a net.Addr, protocols string) {
		d.protocols = protocols
		listening <- a
	}
	d = serveHTTP(b.t, ingest.New(s, limits))
	if d.serve(b.Replica()); s.Address != "" {
		d.socket = testbed.Receive(b.t, listening).String()
	}
	return d
}

func serveHTTP(t *testing.T, doors *ingest.Doors) *door {
	server := httptest.NewServer(doors)
	t.Cleanup(server.Close)
	return &door{Doors: doors, t: t, url: server.URL}
}

func (d *door) serve(j *journal.Journal) {
	check(d.t, d.Open(j))
	var err error
	stop := testbed.Go(d.t, func(ctx context.Context) error {
		err = d.Serve(ctx, j)
		return nil
	})
	d.stop = func() error { stop(); return err }
}

func (b *bed) startMapper() (stop func()) {
	return testbed.Go(b.t, mapper.Service{Journal: b.Journal, Job: b.job}.Shards)
}

// drain maps all that is stored, with a new mapper.
func (b *bed) drain() {
	defer b.startMapper()()
	check(b.t, stream.Drained(testbed.Context(b.t), b.Journal))
}

func (b *bed) want(counts map[string]int64) {
	b.t.Helper()
	if b.drain(); !maps.Equal(b.Counts(), counts) {
		b.t.Errorf("counted %.20v, want %.20v", b.Counts(), counts)
	}
}

func (b *bed) counter(name string) int64 { return b.Results().Counters.Get(event.Framework, name) }

// stored returns how many messages the input has ever taken.
func (b *bed) stored() uint64 {
	info, err := bus.Info(testbed.Context(b.t), b.NATS, b.Input)
	check(b.t, err)
	return info.State.LastSeq
}

// post makes a request with headers such as "Name: value". Any goroutine may call it.
func (d *door) post(query, body string, headers ...string) (status int, text string) {
	request, _ := http.NewRequest(http.MethodPost, d.url+query, strings.NewReader(body))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	if status = response.StatusCode; (status == 429 || status == 503) && response.Header.Get("Retry-After") == "" {
		d.t.Errorf("%d came without Retry-After", status)
	}
	return status, string(answer)
}

func (d *door) answers(want int, query, body string, headers ...string) {
	d.t.Helper()
	if status, text := d.post(query, body, headers...); status != want {
		d.t.Errorf("%s %.20q %.40q: got %d %s, want %d", query, body, headers, status, text, want)
	}
}

func dial(t *testing.T, network, address, text string) net.Conn {
	t.Helper()
	conn, err := net.Dial(network, address)
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	if text != "" {
		_, err = io.WriteString(conn, text)
		check(t, err)
	}
	return conn
}

// noise returns n bytes of white space that do not compress to less than a quarter.
func noise(n int) string {
	random, text := rand.New(rand.NewPCG(1, 2)), make([]byte, n)
	for i := range text {
		text[i] = " \t\v\f"[random.IntN(4)]
	}
	return string(text)
}

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	w.Close()
	return out.String()
}
