package ingest_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tallymill/tallymill/internal/bus"
	"github.com/tallymill/tallymill/internal/ingest"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/testbed"
	"github.com/tallymill/tallymill/mapper/stream"
)

const (
	gzipped   = "Content-Encoding: gzip"
	keyHeader = "Idempotency-Key"
)

func TestBodiesAreReadAsFiles(t *testing.T) {
	b := newBed(t, journal.Layout{}, false)
	d := b.open(ingest.Syslog{}, ingest.DefaultLimits)
	d.answers(204, "", "a b\r\na")
	d.answers(204, "", "")
	d.answers(204, "?origin=web-1.example", "\xff\xfeb\x00\n\x00")
	d.answers(204, "", zipped("\ufeffc\n")+zipped("c\n"), gzipped)
	d.answers(204, "", strings.Repeat("several-messages\n", 200_000)+noise(2<<20))
	b.want(map[string]int64{"a": 2, "b": 2, "c": 2, "several-messages": 200_000})
}

func TestBadRequestsStoreNothing(t *testing.T) {
	b, limits := newBed(t, journal.Layout{}, false), ingest.DefaultLimits
	limits.Body, limits.BodyTime = 1000, 300*time.Millisecond
	d, good := b.open(ingest.Syslog{}, limits), zipped("a\nb\n")
	d.answers(413, "", strings.Repeat("a", 1001))
	d.answers(413, "", zipped(strings.Repeat("a", 1001)), gzipped)
	d.answers(413, "", strings.Repeat(zipped(""), 100), gzipped)
	for n := range len(good) {
		d.answers(400, "", good[:n], gzipped)
	}
	d.answers(400, "", good[:len(good)-8]+"checksum", gzipped)
	d.answers(400, "", good+"trailing rubbish", gzipped)
	d.answers(400, "", good+good[:5], gzipped)
	d.answers(400, "", good)
	d.answers(415, "", "a", "Content-Encoding: zstd")
	d.answers(415, "", "a", "Content-Type: application/msgpack")
	d.answers(400, "?origin=a%20b", "a")
	d.answers(400, "?origin=%zz", "a")
	d.answers(400, "", "a", keyHeader+": "+strings.Repeat("k", 256))
	const head = "POST / HTTP/1.1\r\nHost: localhost\r\n"
	for request, status := range map[string]string{
		head + "Content-Length: 9\r\n\r\na\n":                   "400",
		head + "Transfer-Encoding: chunked\r\n\r\n2\r\na\n\r\n": "400",
		head + "Content-Length: 8\r\n\r\na\n":                   "408",
		"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n":             "405",
	} {
		conn := dial(t, "tcp", strings.TrimPrefix(d.url, "http://"), request)
		if status == "400" {
			check(t, conn.(*net.TCPConn).CloseWrite())
		}
		if answer, _ := io.ReadAll(conn); !strings.HasPrefix(string(answer), "HTTP/1.1 "+status) {
			t.Errorf("%q: got %q, want %s", request, answer, status)
		}
	}
	if n := b.stored(); n != 0 {
		t.Errorf("%d messages were stored", n)
	}
	if !d.ClaimAllMemory() {
		t.Error("some memory was not given back")
	}
	d.answers(429, "", "a")
}

func TestRetryAfterAFullInputDoublesNothing(t *testing.T) {
	b := newBed(t, journal.Layout{InputBytes: journal.MinBytes}, false)
	d, want := b.open(ingest.Syslog{}, ingest.DefaultLimits), map[string]int64{}
	d.answers(413, "", zipped(strings.Repeat("never fits\n", 300_000)), gzipped)
	refused := map[string]string{}
	for _, size := range []int{2_000_000, 200_000} { // in several messages, and in one
		padding := noise(size)
		for status, text := 204, ""; status == 204; {
			word := fmt.Sprintf("word-%04d", len(want))
			body := word + padding + word
			want[word] = 2
			if status, text = d.post("", body, keyHeader+": "+word); status != 204 && status != 429 {
				t.Fatalf("got %d %s", status, text)
			} else if status == 429 {
				refused[word] = body
			}
		}
	}
	b.drain()
	for word, body := range refused {
		d.answers(204, "", body, keyHeader+": "+word)
	}
	if b.want(want); b.counter(stream.Repeated) != 0 {
		t.Error("a refused request was stored")
	}
}

func TestKeysHoldAcrossReplicasAndRestarts(t *testing.T) {
	b := newBed(t, journal.Layout{}, false)
	first, second := b.open(ingest.Syslog{}, ingest.DefaultLimits), b.open(ingest.Syslog{}, ingest.DefaultLimits)
	const key = keyHeader + ": 1"
	first.answers(204, "", "once", key)
	second.answers(204, "", zipped("once"), key, gzipped)
	first.answers(204, "", "other-body", key)
	first.answers(204, "?origin=a", "other-origin", key)
	first.answers(204, "?origin=b", "other-origin", key)
	b.drain()
	check(t, first.stop())
	first.answers(503, "", "stopped")
	b.Restart(0)
	b.open(ingest.Syslog{}, ingest.DefaultLimits).answers(204, "", "once", key)
	b.want(map[string]int64{"once": 1, "other-body": 1, "other-origin": 2})
	if n := b.counter(stream.Repeated); n != 2 {
		t.Errorf("counted %d repeats, want 2", n)
	}
}

func TestRefusesWhileNATSIsAway(t *testing.T) {
	b := newBed(t, journal.Layout{}, false)
	d, j := serveHTTP(t, ingest.New(ingest.Syslog{}, ingest.DefaultLimits)), b.Replica()
	d.serve(j)
	j.NATS.Close()
	d.answers(503, "", "a")
}

func TestSmallRequestsShareMessages(t *testing.T) {
	b := newBed(t, journal.Layout{Shards: 1}, false)
	d := ingest.New(ingest.Syslog{}, ingest.DefaultLimits)
	check(t, d.Open(b.Journal))
	const requests = 50
	var clients sync.WaitGroup
	client := serveHTTP(t, d)
	for n := range requests {
		clients.Go(func() { client.answers(204, fmt.Sprint("?origin=", n), "a", keyHeader+": k") })
	}
	testbed.Eventually(t, "all requests wait", func() bool { return d.Queued() == requests })
	client.serve(b.Journal)
	clients.Wait()
	if b.want(map[string]int64{"a": requests}); b.stored() != 1 {
		t.Errorf("they took %d messages", b.stored())
	}
}

func TestARequestThatTimesOutIsWithdrawn(t *testing.T) {
	b, limits := newBed(t, journal.Layout{}, false), ingest.DefaultLimits
	limits.QueueTime = time.Millisecond
	d := serveHTTP(t, ingest.New(ingest.Syslog{}, limits))
	check(t, d.Open(b.Journal))
	d.answers(503, "", "a")
	d.serve(b.Journal)
	if check(t, d.stop()); b.stored() != 0 {
		t.Error("it was stored after the refusal")
	}
}

func TestOrderedJobsKeepAnOriginOnItsShard(t *testing.T) {
	b := newBed(t, journal.Layout{Shards: 7}, true)
	d, ctx := b.open(ingest.Syslog{}, ingest.DefaultLimits), testbed.Context(t)
	d.answers(400, "", "a", keyHeader+": k")
	lastShard := func() string {
		m, err := b.Input.GetMsg(ctx, b.stored())
		check(t, err)
		return strings.Split(m.Subject, ".")[3]
	}
	for n := range 20 {
		origin := fmt.Sprintf("web-%d.example", n/2)
		_, err := b.JetStream.Publish(ctx, b.Subject("lines."+origin), nil)
		check(t, err)
		want := lastShard()
		if d.answers(204, "?origin="+origin, "a", fmt.Sprint(keyHeader, ": ", n)); lastShard() != want {
			t.Errorf("%s went to shard %s, and over NATS to %s", origin, lastShard(), want)
		}
	}
}

// A lossy dialer's connections can drop all that the server says.
type lossy struct{ deaf atomic.Bool }

func (l *lossy) Dial(network, address string) (net.Conn, error) {
	conn, err := net.Dial(network, address)
	return lossyConn{conn, l}, err
}

type lossyConn struct {
	net.Conn
	*lossy
}

func (c lossyConn) Read(data []byte) (int, error) {
	for {
		if n, err := c.Conn.Read(data); err != nil || !c.deaf.Load() {
			return n, err
		}
	}
}

func TestALostAcknowledgementIsNoRefusal(t *testing.T) {
	b, limits, network := newBed(t, journal.Layout{Shards: 1}, false), ingest.DefaultLimits, new(lossy)
	limits.QueueTime, limits.DoubtTime = time.Second, time.Millisecond
	nc, err := nats.Connect(b.URL(), bus.Options(nats.SetCustomDialer(network))...)
	check(t, err)
	t.Cleanup(nc.Close)
	j, err := journal.Open(testbed.Context(t), nc, b.Spec.Name)
	check(t, err)
	d := serveHTTP(t, ingest.New(ingest.Syslog{}, limits))
	d.serve(j)
	network.deaf.Store(true)
	d.answers(504, "", "in-doubt")
	d.answers(503, "", "behind-it")
	network.deaf.Store(false)
	check(t, errors.Join(nc.ForceReconnect(), d.stop()))
	if b.want(map[string]int64{"in-doubt": 1}); b.stored() < 2 {
		t.Error("the message was not published again")
	}
}
