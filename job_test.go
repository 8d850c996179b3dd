package tallymill_test

import (
	"fmt"
	"maps"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tallymill/tallymill"
	"github.com/tallymill/tallymill/internal/testbed"
	"github.com/tallymill/tallymill/reducer/agg"
)

// run maps text as two inputs if it has a "|", so that states get merged.
func run[R any](t *testing.T, job *tallymill.Job[R], text string) *tallymill.Result[R] {
	t.Helper()
	options := tallymill.Options{Workers: 3, Partitions: 3}
	for part := range strings.SplitSeq(text, "|") {
		options.Inputs = append(options.Inputs, testbed.File(t, "input", part))
	}
	result, err := tallymill.Run(testbed.Context(t), job, options)
	testbed.Check(t, err)
	return result
}

func failure[R any](t *testing.T, job *tallymill.Job[R], o tallymill.Options) error {
	t.Helper()
	result, err := tallymill.Run(testbed.Context(t), job, o)
	if result != nil {
		t.Errorf("got the result %v, want none", result.Rows)
	}
	return err
}

func reading(text string) tallymill.Options {
	return tallymill.Options{Reader: strings.NewReader(text), Partitions: 2}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

func wantRows[R any](t *testing.T, result *tallymill.Result[R], want map[string]R) {
	t.Helper()
	var rows []tallymill.Row[R]
	for _, key := range slices.Sorted(maps.Keys(want)) {
		rows = append(rows, tallymill.Row[R]{Key: key, Value: want[key]})
	}
	if len(rows)+len(result.Rows) > 0 && !reflect.DeepEqual(result.Rows, rows) {
		t.Errorf("got  %.300s\nwant %.300s", fmt.Sprint(result.Rows), fmt.Sprint(rows))
	}
}

// pairs maps lines of a key and a value.
func pairs[V any](c *tallymill.Context[V], line string) error {
	var (
		key   string
		value V
	)
	_, err := fmt.Sscan(line, &key, &value)
	c.Emit(key, value)
	return err
}

func countWords(c *tallymill.Context[int64], line string) error {
	for word := range tallymill.Words(line) {
		c.Emit(word, 1)
	}
	return nil
}

var wordCount = tallymill.Aggregate("words", countWords, agg.Sum[int64]{})

func wantAggregate[V, S, R any](t *testing.T, a agg.Aggregate[V, S, R], text string, want map[string]R) {
	t.Helper()
	wantRows(t, run(t, tallymill.Aggregate("pairs", pairs[V], a), text), want)
}

func TestBuiltInAggregates(t *testing.T) {
	const text = "up 3\ndown -3\nzero 0\n|up 5\ndown -5\n|up 4\ndown -4\nzero 0"
	type degrees int16
	wantAggregate(t, agg.Sum[int64]{}, text, map[string]int64{"up": 12, "down": -12, "zero": 0})
	wantAggregate(t, agg.Sum[degrees]{}, text, map[string]degrees{"up": 12, "down": -12, "zero": 0})
	wantAggregate(t, agg.Min[int]{}, text, map[string]int{"up": 3, "down": -5, "zero": 0})
	wantAggregate(t, agg.Max[float32]{}, text, map[string]float32{"up": 5, "down": -3, "zero": 0})
	wantAggregate(t, agg.Min[string]{}, text, map[string]string{"up": "3", "down": "-3", "zero": "0"})
	wantAggregate(t, agg.Combine(func(a, b int) int { return a * b }), text, map[string]int{"up": 60, "down": -60, "zero": 0})
	wantAggregate(t, agg.Sum[float64]{}, "a 0.5\n|a 0.25\nb +Inf", map[string]float64{"a": 0.75, "b": math.Inf(1)})
	wantAggregate(t, agg.Sum[uint64]{}, "a 18446744073709551614\n|a 1", map[string]uint64{"a": math.MaxUint64})
	wantAggregate(t, agg.Sum[int64]{}, "a -9223372036854775807\n|a -1", map[string]int64{"a": math.MinInt64})
}

// own makes an aggregate of three functions.
type own[V, S, R any] struct {
	add    func(*S, V)
	merge  func(*S, S)
	result func(S) R
}

func (o own[V, S, R]) Add(state *S, value V)   { o.add(state, value) }
func (o own[V, S, R]) Merge(state *S, other S) { o.merge(state, other) }
func (o own[V, S, R]) Result(state S) R        { return o.result(state) }

// collect keeps every value, and reports on them in order.
func collect[R any](result func([]string) R) own[string, []string, R] {
	return own[string, []string, R]{
		func(s *[]string, v string) { *s = append(*s, v) },
		func(s *[]string, other []string) { *s = append(*s, other...) },
		func(s []string) R { return result(slices.Sorted(slices.Values(s))) },
	}
}

func TestOwnAggregates(t *testing.T) {
	const text = "a x\nb z\n|a y\n|a x\n"
	t.Run("a slice state", func(t *testing.T) {
		wantAggregate(t, collect(slices.Clone[[]string]), text, map[string][]string{"a": {"x", "x", "y"}, "b": {"z"}})
	})
	t.Run("a map state", func(t *testing.T) {
		type counts = map[string]int
		merge := func(s *counts, other counts) {
			if *s == nil {
				*s = other // which Merge may keep
				return
			}
			for value, n := range other {
				(*s)[value] += n
			}
		}
		add := func(s *counts, v string) { merge(s, counts{v: 1}) }
		wantAggregate(t, own[string, counts, counts]{add, merge, maps.Clone[counts]}, text, map[string]counts{"a": {"x": 2, "y": 1}, "b": {"z": 1}})
	})
	t.Run("a struct state", func(t *testing.T) {
		wantAggregate(t, mean{}, "a 1\nb 7\n|a 2\n|a 6", map[string]meanResult{"a": {3, 3}, "b": {1, 7}})
	})
	t.Run("a result with one field", func(t *testing.T) {
		type all struct{ Values []string }
		wantAggregate(t, collect(func(s []string) all { return all{s} }), text, map[string]all{"a": {[]string{"x", "x", "y"}}, "b": {[]string{"z"}}})
	})
	t.Run("a result with fields of every kind", func(t *testing.T) {
		type report struct {
			Second  *string
			Ends    [2]string
			Nested  meanResult
			Bytes   []byte
			At      time.Time
			Skipped int `msgpack:"-"`
		}
		describe := func(s []string) report {
			r := report{Ends: [2]string{s[0], s[len(s)-1]}, Nested: meanResult{len(s), 0.5}, Bytes: []byte(s[0]), At: time.Unix(int64(len(s)), 1)}
			if len(s) > 1 {
				r.Second = &s[1]
			}
			return r
		}
		wantAggregate(t, collect(describe), text, map[string]report{"a": describe([]string{"x", "x", "y"}), "b": describe([]string{"z"})})
	})
}

func TestTupleKeysStayApartAndSortFieldByField(t *testing.T) {
	want := [][]string{{"", ""}, {"", "ab"}, {"a", "\x00b"}, {"a", "b"}, {"a", "z"}, {"a\x00", "b"}, {"a\x01", ""}, {"a b", ""}, {"ab", ""}}
	var text strings.Builder
	for _, fields := range slices.Backward(want) {
		fmt.Fprintf(&text, "%[1]s,%[2]s\n%[1]s,%[2]s\n", fields[0], fields[1])
	}
	result := run(t, tallymill.Aggregate("tuples", func(c *tallymill.Context[int], line string) error {
		c.EmitTuple(1, strings.Split(line, ",")...)
		return nil
	}, agg.Sum[int]{}, tallymill.Keys("left", "right")), text.String())
	if !slices.EqualFunc(result.Rows, want, func(row tallymill.Row[int], fields []string) bool {
		return slices.Equal(row.Fields, fields) && row.Key == strings.Join(fields, "\t") && row.Value == 2
	}) {
		t.Errorf("got %#v, want each of %q twice", result.Rows, want)
	}
}

func refusal[S any](t *testing.T) error {
	t.Helper()
	job := tallymill.Aggregate("refused", pairs[int], own[int, S, int]{})
	return failure(t, job, tallymill.Options{Inputs: []string{"never looked for"}})
}

type writeOnly int

func (writeOnly) MarshalText() ([]byte, error) { return []byte("high"), nil }

func TestJobsThatCannotWorkAreRefusedBeforeReading(t *testing.T) {
	type hidden struct{ Count, sum int } //nolint:unused // the field is there to be refused
	wantError(t, refusal[hidden](t), "job refused", "field sum", "unexported")
	wantError(t, refusal[map[string][]*hidden](t), "field sum")
	type Inner struct{ N int }
	type shadowing struct {
		Inner
		N int
	}
	type stamped struct {
		time.Time
		N int
	}
	wantError(t, refusal[shadowing](t), "two fields that msgpack calls N")
	wantError(t, refusal[stamped](t), "embedded time.Time alone")
	wantError(t, refusal[writeOnly](t), "not both")
	wantError(t, refusal[map[string]big.Int](t), "use *big.Int")
	wantError(t, failure(t, tallymill.Aggregate("c", countWords, agg.Sum[int64]{}, tallymill.Keys("value")), reading("")), "two columns called value")
	wantError(t, refusal[any](t), "cannot carry interface")
	wantError(t, refusal[struct{ Done chan int }](t), "cannot carry chan int")
	wantError(t, failure(t, tallymill.Aggregate("v", pairs[hidden], own[hidden, int, int]{}), reading("")), "field sum")
	wantError(t, failure(t, tallymill.Aggregate("r", pairs[int], own[int, int, hidden]{}), reading("")), "field sum")
	wantError(t, failure(t, tallymill.Aggregate("k", countWords, agg.Sum[int64]{}, tallymill.Keys()), reading("")), "at least one name")
	for _, name := range []string{"", "Words", "a.b", "a b", ">", "a\n", strings.Repeat("a", 65)} {
		wantError(t, failure(t, tallymill.Aggregate(name, countWords, agg.Sum[int64]{}), reading("")), strconv.Quote(name), "a-z")
	}
}

func TestAPanicInAnAggregateFailsTheRun(t *testing.T) {
	for _, method := range []string{"Add", "Merge", "Result"} {
		at := func(here string) {
			if here == method {
				panic("broken " + method)
			}
		}
		broken := own[int, int, int]{func(*int, int) { at("Add") }, func(*int, int) { at("Merge") }, func(int) int { at("Result"); return 0 }}
		wantError(t, failure(t, tallymill.Aggregate("pairs", pairs[int], broken), reading("a 1")), "table pairs", "job_test.go:", "broken "+method)
	}
}
