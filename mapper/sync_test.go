package mapper_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"testing"
	"time"

	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/testbed"
	"github.com/tallymill/tallymill/mapper"
)

var check = testbed.Check

// follow starts a mapper of a new file, and returns that, open for appending.
func follow(t *testing.T, b *testbed.Bed, source string) *os.File {
	path := testbed.File(t, "app.log", "")
	file, err := os.OpenFile(path, os.O_APPEND|os.O_WRONLY, 0)
	check(t, err)
	t.Cleanup(func() { file.Close() })
	s := mapper.Service{Journal: b.Replica(), Job: testbed.Words(t), Config: mapper.Config{Source: source}}
	testbed.Go(t, func(ctx context.Context) error { return s.Files(ctx, []string{path}) })
	return file
}

func TestSyncWaitsForWhatEveryMapperHolds(t *testing.T) {
	t.Parallel()
	b := testbed.Start(t, testbed.Words(t), journal.Layout{Partitions: 2})
	b.Reduce()
	check(t, mapper.Sync(testbed.Context(t), b.Journal)) // with none, there is nothing to wait for

	files := map[string]*os.File{"a": follow(t, b, "a"), "b": follow(t, b, "b")}
	testbed.Eventually(t, "both mappers run", func() bool {
		splits, _ := b.Splits(t.Context())
		return len(splits) == 2
	})
	want := map[string]int64{}
	for range 5 {
		for word, file := range files {
			want[word]++
			fmt.Fprintln(file, word)
		}
		check(t, mapper.Sync(testbed.Context(t), b.Journal))
		if got := b.Counts(); !maps.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}

// A mapper that replaces a dead one must first wait for that one's lease.
func TestSyncWaitsForAMapperThatHasYetToTakeOver(t *testing.T) {
	t.Parallel()
	b := testbed.Start(t, testbed.Words(t), journal.Layout{Partitions: 2})
	b.Reduce()
	path := testbed.File(t, "app.log", "before\n")
	compiled := testbed.Words(t)
	serve := func(ctx context.Context, j *journal.Journal) error {
		return mapper.Service{Journal: j, Job: compiled, Config: mapper.Config{Source: "a"}}.Files(ctx, []string{path})
	}
	crash := b.Doomed(serve)
	testbed.Eventually(t, "the first mapper reads", func() bool { return b.Counts()["before"] == 1 })
	b.Doomed(serve)
	time.Sleep(300 * time.Millisecond) // in which it learns of the first
	crash()
	check(t, os.WriteFile(path+".new", []byte("after\n"), 0o600))
	check(t, os.Rename(path+".new", path))
	check(t, mapper.Sync(testbed.Context(t), b.Journal))
	if got := b.Counts(); got["after"] != 1 {
		t.Errorf("got %v", got)
	}
}
