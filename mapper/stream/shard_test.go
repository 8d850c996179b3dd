package stream_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallymill/tallymill/internal/bus"
	"github.com/tallymill/tallymill/internal/health"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/send"
	"github.com/tallymill/tallymill/mapper/lines"
	"github.com/tallymill/tallymill/mapper/stream"
)

const web = "tallymill.logs.lines.web"

func oneShard(t testing.TB, format lines.Format) (*bed, *driver) {
	b := newBed(t, journal.Layout{Shards: 1})
	return b, b.drive(stream.Shard(b.Journal, 0, format))
}

func TestMessagesAreReadAsFilesAre(t *testing.T) {
	t.Parallel()
	b := newBed(t, journal.Layout{Shards: 1})
	for _, tc := range []struct{ encoding, messages, want string }{
		{"", "a|b\n|c\r\nd\re||f\r|\ng", "a|b|c|d|e||f||g"},
		{"", "a|\xef\xbb\xbfb|\xff\xfec\x00\n\x00d\x00|\xef\xbb\xbf|e\xff", "a|b|c|d|e\xff"},
		{"", "12345678|123456789\na\n1234567890|b", "12345678|(9 bytes)|a|(10 bytes)|b"},
		{"latin1", "caf\xe9|\xef\xbb\xbfé|\xe9", "café|é|é"},
		{"utf-16le", "a\x00||b\x00\n\x00c\x00", "a||b|c"},
	} {
		encoding, err := lines.LookUp(tc.encoding)
		check(t, err)
		b.publish(web, strings.Split(tc.messages, "|")...)
		d := b.drive(stream.Shard(b.Journal, 0, lines.Format{Encoding: encoding, Limit: 8}))
		for d.next() { // any block can be a mapper's last
			d.store()
			d.resume()
		}
		d.want(strings.Split(tc.want, "|")...)
		d.Close()
		check(t, stream.Drained(b.ctx, b.Journal))
	}
}

func TestOriginsKeepToOneShardEach(t *testing.T) {
	t.Parallel()
	b := newBed(t, journal.Layout{})
	began := time.Now()
	for i := range 20 {
		origin := fmt.Sprintf("web.%d.example", i)
		b.publish(b.Subject("lines."+origin), origin, origin)
	}
	total := 0
	for n := range b.Shards {
		d := b.drive(stream.Shard(b.Journal, n, lines.Format{}))
		for d.next() {
			if in, origin := d.block.Input, d.read[len(d.read)-1]; in.ID != origin || in.Series != origin || in.Written.Before(began) {
				t.Errorf("a line from %s has the input %+v", origin, in)
			}
		}
		if origins := len(slices.Compact(slices.Clone(d.read))); origins == 0 || 2*origins != len(d.read) {
			t.Errorf("shard %d has %q", n, d.read)
		}
		total += len(d.read)
	}
	if total != 40 {
		t.Errorf("read %d lines of 40", total)
	}
	if _, err := b.NATS.Request(b.Subject("shard.4.web"), nil, time.Minute); !errors.Is(err, nats.ErrNoResponders) {
		t.Errorf("publishing to a shard that does not exist: %v", err)
	}
}

func TestOnlyCommittedLinesAreTrimmed(t *testing.T) {
	t.Parallel()
	b, d := oneShard(t, lines.Format{})
	b.publish(web, "a", "b")
	d.readAll()
	soon, cancel := context.WithTimeout(b.ctx, 200*time.Millisecond)
	defer cancel()
	if err := stream.Drained(soon, b.Journal); err == nil {
		t.Error("drained before the commit")
	}
	d.resume()
	d.readAll()
	d.store()
	d.resume()
	check(t, stream.Drained(b.ctx, b.Journal))
	d.want("a", "b")
}

func TestShardRidesOutRestarts(t *testing.T) {
	t.Parallel()
	b, d := oneShard(t, lines.Format{})
	for i := range 2 {
		b.publish(web, "before")
		d.want("before")
		b.Restart(0)
		b.publish(web, "after")
		d.Wait(b.ctx)
		d.want("after")
		if changes := d.store(); changes != nil {
			t.Errorf("an idle shard has the changes %q", changes)
		}
		_, err := journal.Define(b.ctx, b.NATS, b.Spec, journal.Layout{InputBytes: b.InputBytes + int64(i+1)})
		check(t, err)
	}
}

func TestNewInputStreamIsNotTrimmedByAnOldPosition(t *testing.T) {
	t.Parallel()
	b, d := oneShard(t, lines.Format{})
	b.publish(web, "a", "b")
	d.want("a", "b")
	d.Close()
	b.remake(b.Input.CachedInfo().Config)
	b.publish(web, "c")
	d.resume()
	d.want("c")
}

func (b *bed) remake(config jetstream.StreamConfig) {
	check(b.t, b.JetStream.DeleteStream(b.ctx, config.Name))
	_, err := b.JetStream.CreateStream(b.ctx, config)
	check(b.t, err)
}

func TestBacklogShowsWhileTheMapperIsHeldUp(t *testing.T) {
	t.Parallel()
	b := newBed(t, journal.Layout{Shards: 2})
	var board *health.Board
	b.ctx, board = health.With(b.ctx)
	b.publish(b.Subject("shard.0.web"), "a", "b", "c")
	b.publish(b.Subject("shard.1.web"), "other")
	d := b.drive(stream.Shard(b.Journal, 0, lines.Format{}))
	b.awaitBacklog(board, 3)
	d.want("a", "b", "c")
	b.awaitBacklog(board, 0)
}

func (b *bed) awaitBacklog(board *health.Board, want int64) {
	for board.Report().Figures[health.BacklogMessages] != want {
		if !bus.Sleep(b.ctx, 10*time.Millisecond) {
			b.t.Fatalf("the board shows %v, want a backlog of %d", board.Report(), want)
		}
	}
}

// numbered publishes messages written as "LABEL:TEXT".
func (b *bed) numbered(messages ...string) {
	for _, m := range messages {
		label, text, _ := strings.Cut(m, ":")
		_, err := b.JetStream.PublishMsgAsync(&nats.Msg{Subject: web, Header: nats.Header{send.NumberHeader: {label}}, Data: []byte(text)})
		check(b.t, err)
	}
	<-b.JetStream.PublishAsyncComplete()
}

func TestNumberedMessagesCountOnce(t *testing.T) {
	t.Parallel()
	b, d := oneShard(t, lines.Format{})
	for _, tc := range []struct{ name, messages, want string }{
		{"a retry", "a 1 0 1 1 0:x|a 2 0 1 1 0:y|a 1 0 1 1 0:x|a 2 1 1 1 0:y", "x|y"},
		{"one stored after one refused", "b 2 0 1 1 0:y|b 1 0 1 1 0:x|b 2 1 1 1 0:y", "x|y"},
		{"pieces", "c 1 0 1 3 0:x|c 1 0 2 3 0:y|c 1 0 3 3 0:z", "xyz"},
		{"torn pieces", "d 1 0 1 2 0:x|d 1 0 1 2 0:x|d 1 0 2 2 0:y|d 1 0 2 2 0:y", "xy"},
		{"a missing piece", "e 1 0 2 2 0:y|e 1 0 1 2 0:x|e 1 0 2 2 0:y", "xy"},
		{"an oversized line", "f 1 0 1 1 99:x|f 1 0 1 1 99:x", "(99 bytes)"},
		{"a label that is not ours", "g one:x|g one:x", "x|x"},
		{"a retry long after", "a 2 0 1 1 0:y|a 3 2 1 1 0:z", "z"},
	} {
		t.Log(tc.name)
		for m := range strings.SplitSeq(tc.messages, "|") {
			b.numbered(m)
			d.catchUp()
			d.resume()
		}
		d.want(strings.Split(tc.want, "|")...)
	}
	check(t, stream.Drained(b.ctx, b.Journal))
}

func TestATornLineAtTheEndIsDrained(t *testing.T) {
	t.Parallel()
	b, d := oneShard(t, lines.Format{})
	b.numbered("a 1 0 1 1 0:x", "a 2 1 1 3 0:y", "a 2 1 2 3 0:y")
	d.want("x")
	d.Wait(b.ctx)
	d.want()
	check(t, stream.Drained(b.ctx, b.Journal))
	b.numbered("a 2 1 1 2 0:y", "a 2 1 2 2 0:z")
	d.want("yz")
}

func TestMarksAreBounded(t *testing.T) {
	t.Parallel()
	b, d := oneShard(t, lines.Format{})
	const senders = stream.MaxSenders + 10
	var messages []string
	for i := range senders {
		messages = append(messages, strconv.Itoa(i)+" 1 0 1 1 0:x")
	}
	for some := range slices.Chunk(messages, 1000) {
		b.numbered(some...)
		d.want(slices.Repeat([]string{"x"}, len(some))...)
	}
	if len(d.position) != stream.MaxSenders+1 {
		t.Errorf("the position has %d entries", len(d.position))
	}
	d.resume()
	b.numbered("10 1 0 1 1 0:remembered", "0 2 1 1 1 0:forgotten")
	d.want("forgotten")
}
