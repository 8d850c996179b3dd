package tallymill_test

import (
	"errors"
	"maps"
	"strconv"
	"strings"
	"testing"

	"github.com/tallymill/tallymill"
	"github.com/tallymill/tallymill/counters/event"
	"github.com/tallymill/tallymill/internal/job"
	"github.com/tallymill/tallymill/internal/testbed"
	"github.com/tallymill/tallymill/mapper/lines"
	"github.com/tallymill/tallymill/reducer/agg"
	"github.com/tallymill/tallymill/shuffle"
)

// oneWorker returns a job's mapper, its tally and text as a block.
func oneWorker[R any](t *testing.T, j *tallymill.Job[R], text string) (job.Mapper, job.Output, *lines.Block) {
	t.Helper()
	compiled, err := j.Compile()
	testbed.Check(t, err)
	block, err := lines.NewCutter(strings.NewReader(text), "text", lines.Format{}, lines.Place{}).Next(new(lines.Buffer))
	testbed.Check(t, err)
	out := job.Output{Router: make(shuffle.Router, 1), Tally: new(event.Tally)}
	return compiled.NewMapper(out), out, &block
}

func wantNoAllocation[R any](t *testing.T, name string, j *tallymill.Job[R]) {
	t.Helper()
	const count = 500
	m, out, block := oneWorker(t, j, strings.Repeat("a few\twords and-one-that-is-too-long-to-be-inline\n", count))
	mapBlock := func() { testbed.Check(t, m.Map(block)) }
	if n := testing.AllocsPerRun(10, mapBlock); n != 0 || out.Tally.Builtin[event.Mapped] != 11*count {
		t.Errorf("%s: %v allocations for a block, and %d lines mapped", name, n, out.Tally.Builtin[event.Mapped])
	}
}

func TestKnownKeysAndCountersDoNotAllocate(t *testing.T) {
	wantNoAllocation(t, "Sum", wordCount)
	wantNoAllocation(t, "Min", tallymill.Aggregate("min", countWords, agg.Min[int64]{}))
	wantNoAllocation(t, "Combine", tallymill.Aggregate("or", countWords, agg.Combine(func(a, b int64) int64 { return a | b })))
	wantNoAllocation(t, "keys built on the stack", tallymill.Aggregate("built", func(c *tallymill.Context[float64], line string) error {
		for piece := range tallymill.Split(line, '\t') {
			c.Emit(piece[:3]+"!", 1)
			c.CountNamed("Pieces", piece[:3]+"?", 1)
			c.Count(stock.Level, 1)
		}
		return nil
	}, mean{}))
	wantNoAllocation(t, "tuples", tallymill.Aggregate("tuples", func(c *tallymill.Context[int], line string) error {
		c.EmitTuple(1, line[:1]+"!", line)
		return nil
	}, agg.Sum[int]{}, tallymill.Keys("first", "line")))
}

func TestAFailedLineHasNoEffect(t *testing.T) {
	const long = "a-key-too-long-to-be-inline"
	m, out, block := oneWorker(t, tallymill.Aggregate("undone", func(c *tallymill.Context[int64], line string) error {
		for word := range tallymill.Words(line) {
			c.Emit(word, 1)
			c.Count(stock.Level, 1)
			c.CountNamed("Words", word, 1)
			switch word {
			case "error":
				return errors.New("no good")
			case "panic":
				panic("no good")
			}
		}
		return nil
	}, agg.Sum[int64]{}), "lost error\na\na "+long+"-lost panic\n"+long+"\n"+strings.Repeat("a ", 1000)+"error\n")
	testbed.Check(t, m.Map(block))
	testbed.Check(t, m.Flush())

	records, counts := map[string]int64{}, map[string]int64{}
	testbed.Check(t, shuffle.Read(out.Router[0].Batches()[0], func(b shuffle.Batch) error {
		for range b.Len {
			key, err := b.Text()
			testbed.Check(t, err)
			records[key], err = b.DecodeInt64()
			testbed.Check(t, err)
		}
		return nil
	}))
	for _, d := range event.Drain("", out.Tally).Deltas {
		if d.Group != event.Framework {
			counts[d.Name] = d.Value
		}
	}
	if want := map[string]int64{"a": 1, long: 1}; !maps.Equal(records, want) {
		t.Errorf("the records are %v, want %v", records, want)
	}
	if want := map[string]int64{"a": 1, long: 1, "Level": 2, "read": 5, "mapped": 2, "failed": 3}; !maps.Equal(counts, want) {
		t.Errorf("the counts are %v, want %v", counts, want)
	}
}

func TestCombiningPausesWhileKeysHardlyRepeat(t *testing.T) {
	const keys = 200_000
	m, out, block := oneWorker(t, tallymill.Aggregate("paused", func(c *tallymill.Context[int64], _ string) error {
		for i := range keys {
			c.Emit(strings.Repeat("k", i%20)+strconv.Itoa(i), 1)
		}
		return nil
	}, agg.Sum[int64]{}), "line\n")
	for _, blocks := range []int{1, 2} {
		for range blocks {
			testbed.Check(t, m.Map(block))
		}
		testbed.Check(t, m.Flush())
	}
	counts := map[string]int{}
	for _, batch := range out.Router[0].Batches() {
		testbed.Check(t, shuffle.Records(batch, func(key string, value []byte) error {
			counts[key] += int(value[0])
			return nil
		}))
	}
	if got := out.Tally.Builtin[event.CombineOutputRecords]; got != 3*keys || len(counts) != keys || counts["k1"] != 3 || counts[strings.Repeat("k", 19)+"19"] != 3 {
		t.Errorf("%d records of %d keys were passed on, with %d for k1", got, len(counts), counts["k1"])
	}
}
