package stream_test

import (
	"strings"
	"testing"

	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/send"
	"github.com/tallymill/tallymill/mapper/lines"
	"github.com/tallymill/tallymill/mapper/stream"
)

var line = strings.Repeat("x", 79) + "\n"

func BenchmarkSend(t *testing.B) {
	b := newBed(t, journal.Layout{})
	text := strings.Repeat(line, 2<<20)
	src := list(t, text, lines.Format{})
	t.SetBytes(int64(len(text)))
	for t.Loop() {
		_, err := send.Send(b.ctx, b.Journal, src, "web", send.Options{})
		check(t, err)
		t.StopTimer()
		check(t, b.Input.Purge(b.ctx))
		t.StartTimer()
	}
}

// BenchmarkOneLineAMessage reads and trims a backlog.
func BenchmarkOneLineAMessage(t *testing.B) {
	const messages = 40_000
	b := newBed(t, journal.Layout{Shards: 1})
	d := b.drive(stream.Shard(b.Journal, 0, lines.Format{}))
	for t.Loop() {
		t.StopTimer()
		d.Close()
		for range messages {
			check(t, b.NATS.Publish(web, []byte(line)))
		}
		_, err := b.JetStream.Publish(b.ctx, web, []byte(line))
		check(t, err)
		t.StartTimer()
		d.resume()
		d.catchUp()
		t.Log(t.Elapsed())
		check(t, stream.Drained(b.ctx, b.Journal))
	}
	t.ReportMetric(float64(len(d.lines))/t.Elapsed().Seconds(), "lines/s")
}
