package reducer_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tallymill/tallymill/internal/fold"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/testbed"
	"github.com/tallymill/tallymill/reducer"
)

var check = testbed.Check

func start(t *testing.T, partitions int) *testbed.Bed {
	t.Parallel()
	return testbed.Start(t, testbed.Words(t), journal.Layout{Partitions: partitions, Durable: true})
}

// watch returns a function that takes changes until the rows are as wanted.
func watch(t *testing.T, b *testbed.Bed) (reach func(want map[string]int64)) {
	next, stop := iter.Pull2(reducer.Watch(testbed.Context(t), b.Replica(), b.Spec.Tables[0], nil))
	t.Cleanup(stop)
	rows := map[string]int64{}
	return func(want map[string]int64) {
		t.Helper()
		for first := true; first || !maps.Equal(rows, want); first = false {
			changes, err, ok := next()
			if !ok || err != nil {
				t.Fatalf("the watch ended (%v) on %.20v, want %.20v", err, rows, want)
			}
			for _, c := range changes {
				key := c.Cells[0].Text
				n, _ := strconv.ParseInt(c.Cells[1].Text, 10, 64)
				if n <= rows[key] {
					t.Fatalf("%.20q went from %d to %d", key, rows[key], n)
				}
				rows[key] = n
			}
		}
	}
}

func TestAWatcherGetsAllRowsAndThenEachChange(t *testing.T) {
	b, compiled := start(t, 3), testbed.Words(t)
	serve := func() func() {
		j := b.Replica()
		return testbed.Go(t, func(ctx context.Context) error { return reducer.Serve(ctx, j, compiled) })
	}
	stop := serve()
	b.MapText("a b a")
	reach, want := watch(t, b), map[string]int64{"a": 2, "b": 1}
	reach(want)
	for _, key := range []string{"a", "\xff", "\xfe", "\ufffdff", `"\`, "\x00", strings.Repeat("larger-than-a-message", 100_000)} {
		want[key]++
		b.MapText(key)
		reach(want)
	}
	stop()
	b.MapText("b c") // while no reducer runs
	want["b"], want["c"] = 2, 1
	serve()
	reach(want)
}

func TestAPlainSubscriberSeesChangedRowsAsJSON(t *testing.T) {
	b := start(t, 1)
	sub, err := b.NATS.SubscribeSync(b.Subject("live.results.words"))
	check(t, errors.Join(err, b.NATS.Flush()))
	b.Reduce()
	var position uint64
	for _, tc := range []struct{ text, want string }{
		{"b a b", `[{"key":"a","value":1},{"key":"b","value":2}]`},
		{"b \xff", "[{\"key\":\"b\",\"value\":3},{\"key\":\"\ufffdff\",\"value\":1}]"},
	} {
		b.MapText(tc.text)
		var update struct {
			Table    string
			Position uint64
			Rows     json.RawMessage
		}
		for len(update.Rows) <= len("[]") { // which asks whether anybody listens
			m, err := sub.NextMsg(time.Minute)
			check(t, err)
			check(t, json.Unmarshal(m.Data, &update))
		}
		if update.Table != "words" || update.Position <= position || string(update.Rows) != tc.want {
			t.Errorf("after position %d, %q gives %s at %d, want %s", position, tc.text, update.Rows, update.Position, tc.want)
		}
		position = update.Position
	}
}

func TestRowsComeInPagesFromEveryPartition(t *testing.T) {
	b := start(t, 2)
	b.Reduce()
	var text strings.Builder
	want := map[string]int64{}
	for i := range 3000 {
		key := fmt.Sprintf("%01000d", i)
		want[key] = 1
		fmt.Fprintln(&text, key)
	}
	b.MapText(text.String())
	if got := b.Counts(); !maps.Equal(got, want) {
		t.Errorf("got %d rows, want %d", len(got), len(want))
	}
}

func TestFetchNamesAPartitionThatDoesNotAnswer(t *testing.T) {
	b := start(t, 1)
	_, err := reducer.Fetch(t.Context(), b.Journal, b.Spec.Tables[0], fold.Demand{Patience: 50 * time.Millisecond})
	if want := "partition 0 of job words does not answer"; err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q in it", err, want)
	}
}

func TestTornCommitsCannotFillTheJournalForGood(t *testing.T) {
	t.Parallel()
	b := testbed.Start(t, testbed.Words(t), journal.Layout{Partitions: 1, Durable: true, JournalBytes: journal.MinBytes})
	b.Reduce()
	for range 2 {
		check(t, testbed.Tear(t.Context(), b.Journal, journal.Entry{Subject: journal.Partition(0).Subject, Parts: [][]byte{make([]byte, 1800<<10)}}))
	}
	word := strings.Repeat("x", 1<<20)
	b.MapText(word)
	if got := b.Counts(); len(got) != 1 || got[word] != 1 {
		t.Errorf("got %.20v", got)
	}
}
