package logjob_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tallymill/tallymill/counters/event"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/output"
	"github.com/tallymill/tallymill/internal/pipeline"
	"github.com/tallymill/tallymill/internal/testbed"
	"github.com/tallymill/tallymill/mapper"
	"github.com/tallymill/tallymill/mapper/lines"
)

const everything = `
parse: logfmt
where: tag != "out"
counters:
  Seen: {big: n > 100, total: {add: n}}
  Keys: {by: key}
tables:
  sliding:
    by: key
    agg: &all [count, count(n), sum(n), min(n), max(n), mean(n), median(n), p90(n), distinct(tag), top(tag, 1), histogram(n, 0), first(tag), last(tag)]
    window: 5m
    slide: 2m
  pairs: {by: [key, tag], where: n >= 0}
  total: {agg: *all}
`

// A record is a line that the job takes. Its key or its n may be missing.
type record struct {
	second      int64
	key, tag, n string
}

// A sample is random lines, with the records and counters that they should give.
type sample struct {
	text     string
	records  []record
	counters map[event.ID]int64
}

func newSample(random *rand.Rand, size int) sample {
	s := sample{counters: map[event.ID]int64{}}
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	count := func(group, name string, n int) { s.counters[event.ID{Group: group, Name: name}] += int64(n) }
	for i := range size {
		n := random.IntN(400) - 200 // small enough for percentiles to be exact
		r := record{1_700_000_000 + int64(i) - random.Int64N(300), pick("", "a", "ab", "世界", "a-key-too-long-to-be-inline"), pick("t", "u", "v", "out"), strconv.Itoa(n)}
		if random.IntN(5) == 0 {
			r.n, n = pick("", "n/a"), 0
		}
		line, fate := "time="+time.Unix(r.second, 0).Format(time.RFC3339)+" tag="+r.tag, "mapped"
		if r.key != "" {
			line += " key=" + r.key
		}
		if r.n != "" {
			line += " n=" + r.n
		}
		switch {
		case i > 0 && random.IntN(20) == 0:
			line, fate = "time=never tag=t", "unmatched"
		case r.tag == "out":
			fate = "filtered"
		default:
			r.key = cmp.Or(r.key, output.MissingKey.Text)
			s.records = append(s.records, r)
			count("Keys", r.key, 1)
			count("Seen", "total", n)
			count("Seen", "big", min(max(n-100, 0), 1))
			count(event.Skipped, "total sum(n)", 1-len(numbers([]record{r})))
		}
		count(event.Lines, fate, 1)
		s.text += line + "\n"
	}
	return s
}

func numbers(records []record) (sorted []int) {
	for _, r := range records {
		if n, err := strconv.Atoi(r.n); err == nil {
			sorted = append(sorted, n)
		}
	}
	slices.Sort(sorted)
	return sorted
}

// allAggregates works out the aggregates of the job's wide tables.
func allAggregates(records []record) string {
	present, tags, top := 0, map[string]int{}, ""
	for _, r := range records {
		present += min(len(r.n), 1)
		tags[r.tag]++
	}
	for _, tag := range slices.Sorted(maps.Keys(tags)) {
		if tags[tag] > tags[top] {
			top = tag
		}
	}
	ofNumbers, histogram := "|||||", ""
	if ns := numbers(records); ns != nil {
		sum := 0
		for _, n := range ns {
			sum += n
		}
		rank := func(p int) int { return ns[(p*len(ns)+99)/100-1] }
		low, _ := slices.BinarySearch(ns, 1)
		ofNumbers = fmt.Sprintf("%d|%d|%d|%v|%d|%d", sum, ns[0], rank(100), float64(sum)/float64(len(ns)), rank(50), rank(90))
		histogram = fmt.Sprintf(`[{"count":%d,"max":0},{"count":%d,"max":"+Inf"}]`, low, len(ns)-low)
	}
	slices.SortStableFunc(records, func(a, b record) int { return cmp.Compare(a.second, b.second) })
	return fmt.Sprintf(`%d|%d|%s|%d|[{"count":%d,"value":%q}]|%s|%s|%s`,
		len(records), present, ofNumbers, len(tags), tags[top], top, histogram, records[0].tag, records[len(records)-1].tag)
}

// rows returns the rows of all tables, each after its table's name.
func (s sample) rows() (rows []string) {
	groups, pairs := map[string][]record{}, map[string]int{}
	for _, r := range s.records {
		groups["total"] = append(groups["total"], r)
		for start := r.second - r.second%120; start > r.second-300; start -= 120 {
			key := "sliding|" + time.Unix(start, 0).UTC().Format(time.RFC3339) + "|" + r.key
			groups[key] = append(groups[key], r)
		}
		if n, err := strconv.Atoi(r.n); err == nil && n >= 0 {
			pairs["pairs|"+r.key+"|"+r.tag]++
		}
	}
	for key, records := range groups {
		rows = append(rows, key+"|"+allAggregates(records))
	}
	for key, n := range pairs {
		rows = append(rows, key+"|"+strconv.Itoa(n))
	}
	return rows
}

func (s sample) check(t *testing.T, r pipeline.Results) {
	want := s.rows()
	for _, rows := range r.Tables {
		decoder := output.NewDecoder(rows.Table)
		for key, value := range rows.All() {
			cells, err := decoder.Cells(key, value)
			row := rows.Table.Name
			for _, cell := range cells {
				row += "|" + cell.Text
			}
			if i := slices.Index(want, row); i >= 0 {
				want = slices.Delete(want, i, i+1)
			} else {
				t.Errorf("unexpected row %s (%v)", row, err)
			}
		}
	}
	if len(want) > 0 {
		t.Errorf("these rows are missing:\n%s", strings.Join(want, "\n"))
	}
	for id, want := range s.counters {
		if got := r.Counters.Get(id.Group, id.Name); got != want {
			t.Errorf("counter %v is %d, want %d", id, got, want)
		}
	}
}

func TestSettingsNeverChangeTheAnswer(t *testing.T) {
	compiled, err := compileText(everything)
	testbed.Check(t, err)
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(choices ...int) int { return choices[random.IntN(len(choices))] }
		input := newSample(random, pick(10, 100, 700))
		config := pipeline.Config{
			Inputs: []string{testbed.File(t, "input", input.text)},
			Format: lines.Format{BlockSize: pick(1, 300, 4096, 0)},
			Layout: journal.Layout{Partitions: pick(1, 2, 7, 16)},
			Mapper: mapper.Config{Workers: pick(1, 2, 3, 16), CommitBytes: pick(1, 2000, 50_000, 0)},
		}
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			testbed.Check(t, pipeline.Run(testbed.Context(t), compiled, config, func(r pipeline.Results) error {
				input.check(t, r)
				return nil
			}))
		})
	}
}
