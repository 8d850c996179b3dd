package journal_test

import (
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/testbed"
	"github.com/tallymill/tallymill/internal/wire"
)

// BenchmarkScale finds the most that one journal on disk takes in, from mappers
// that do nothing but commit. Nothing reads it, so keep -benchtime short.
func BenchmarkScale(b *testing.B) {
	for _, size := range []int{2 << 10, 1 << 20} {
		for _, mappers := range []int{1, 4, 16, 64} {
			b.Run(fmt.Sprintf("KiB=%d/mappers=%d", size>>10, mappers), func(b *testing.B) { commitAtOnce(b, mappers, size) })
		}
	}
}

func commitAtOnce(b *testing.B, mappers, size int) {
	bed, ctx := testbed.StartLasting(b, testbed.Words(b), journal.Layout{Partitions: 16, JournalBytes: 8 << 30}), testbed.Context(b)
	entries := make([]journal.Entry, bed.Partitions)
	for p := range entries {
		entries[p] = journal.Entry{Subject: "shuffle." + strconv.Itoa(p), Parts: [][]byte{wire.Marshal(make([]byte, size/len(entries)))}}
	}
	splits := make([]*journal.Split, mappers)
	for i := range splits {
		var err error
		splits[i], err = bed.Replica().Resume(ctx, "m"+strconv.Itoa(i))
		testbed.Check(b, err)
	}
	b.SetBytes(int64(size))
	b.ResetTimer()
	var (
		group errgroup.Group
		begun atomic.Int64
	)
	for _, split := range splits {
		group.Go(func() (err error) {
			for err == nil && begun.Add(1) <= int64(b.N) {
				err = split.Commit(ctx, entries, nil)
			}
			return err
		})
	}
	testbed.Check(b, group.Wait())
	b.StopTimer()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "commits/s")
}
