package agg

import (
	"fmt"
	"math"
	"slices"
	"sort"
)

// Buckets is the aggregate that [Histogram] returns.
type Buckets struct{ bounds []float64 }

// Histogram counts each value under the lowest bound that it does not exceed.
// The bounds may come in any order, and +Inf is always one. It leaves out
// values that are NaN, and panics if a bound is.
func Histogram(bounds ...float64) Buckets {
	if slices.ContainsFunc(bounds, math.IsNaN) {
		panic(fmt.Sprintf("agg.Histogram(%v): every bound must be a number", bounds))
	}
	bounds = append(slices.Clone(bounds), math.Inf(1))
	slices.Sort(bounds)
	return Buckets{slices.Compact(bounds)}
}

// A Bucket counts the values up to and including Max that no lower bucket does.
type Bucket struct {
	Max   float64 `msgpack:"max"`
	Count int64   `msgpack:"count"`
}

// A HistogramState is a count for each bucket, or empty.
type HistogramState []int64

// ready makes state a count for each bucket.
func (h Buckets) ready(state *HistogramState) {
	if len(*state) == 0 {
		*state = make(HistogramState, len(h.bounds))
	} else if len(*state) != len(h.bounds) {
		panic(fmt.Sprintf("a stored histogram has %d buckets, not %d; restore its bounds, or reset the table", len(*state), len(h.bounds)))
	}
}

// Add implements [Aggregate].
func (h Buckets) Add(state *HistogramState, value float64) {
	if !math.IsNaN(value) {
		h.ready(state)
		(*state)[sort.SearchFloat64s(h.bounds, value)]++
	}
}

// Merge implements [Aggregate]. It panics if other has another number of buckets.
func (h Buckets) Merge(state *HistogramState, other HistogramState) {
	if len(other) == 0 {
		return
	}
	h.ready(state)
	h.ready(&other)
	for i, n := range other {
		(*state)[i] += n
	}
}

// Result implements [Aggregate].
func (h Buckets) Result(state HistogramState) []Bucket {
	if len(state) == 0 {
		return nil
	}
	h.ready(&state)
	buckets := make([]Bucket, len(state))
	for i, n := range state {
		buckets[i] = Bucket{h.bounds[i], n}
	}
	return buckets
}

// MaxBytes returns the most that an encoded state takes.
func (h Buckets) MaxBytes() int { return packedHeader + 9*len(h.bounds) }
