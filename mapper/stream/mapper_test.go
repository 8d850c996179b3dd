package stream_test

import (
	"context"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tallymill/tallymill"
	"github.com/tallymill/tallymill/counters/event"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/send"
	"github.com/tallymill/tallymill/internal/testbed"
	"github.com/tallymill/tallymill/mapper"
	"github.com/tallymill/tallymill/mapper/lines"
	"github.com/tallymill/tallymill/mapper/stream"
	"github.com/tallymill/tallymill/reducer/agg"
)

func TestDoubledMappersCountEachLineOnce(t *testing.T) {
	t.Parallel()
	compiled, err := tallymill.Aggregate("logs", func(*tallymill.Context[int64], string) error { return nil }, agg.Sum[int64]{}).Compile()
	check(t, err)
	b := testbed.Start(t, compiled, journal.Layout{Partitions: 1, Shards: 2, InputBytes: journal.MinBytes})
	b.Reduce()
	ctx, stop := context.WithCancel(testbed.Context(t))
	defer stop()
	var mappers errgroup.Group
	for i := range 2 * b.Shards {
		mappers.Go(func() error {
			src := stream.Shard(b.Journal, i/2, lines.Format{})
			defer src.Close()
			return mapper.Run(ctx, b.Journal, compiled, src, mapper.Config{Split: strconv.Itoa(i / 2), Endless: true})
		})
	}
	const sent, published = 200_000, 100
	_, err = send.Send(ctx, b.Journal, list(t, strings.Repeat(line, sent), lines.Format{}), "web", send.Options{})
	check(t, err)
	check(t, stream.Drained(ctx, b.Journal))
	for range published {
		_, err := b.JetStream.Publish(ctx, web, []byte(line))
		check(t, err)
	}
	check(t, stream.Drained(ctx, b.Journal))
	totals := b.Results().Counters
	read, size := totals.Get(event.Lines, "read"), totals.Get(event.Framework, "MAP_INPUT_BYTES")
	if read != sent+published || size != read*int64(len(line)) {
		t.Errorf("read %d lines and %d bytes, want %d lines of %d", read, size, sent+published, len(line))
	}
	stop()
	check(t, mappers.Wait())
}
