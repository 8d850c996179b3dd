package agg

import (
	"cmp"
	"reflect"
	"strings"

	"github.com/tallymill/tallymill/internal/raw"
)

// Least keeps the smallest Decimal.
type Least struct{}

// Add implements [Aggregate].
func (Least) Add(state *Optional[Decimal], value Decimal) {
	if !state.Set || value.Compare(state.Value) < 0 {
		*state = some(value)
	}
}

// Merge implements [Aggregate].
func (a Least) Merge(state *Optional[Decimal], other Optional[Decimal]) {
	if other.Set {
		a.Add(state, other.Value)
	}
}

// Result implements [Aggregate].
func (Least) Result(state Optional[Decimal]) Optional[Decimal] { return state }

// Greatest keeps the largest Decimal.
type Greatest struct{}

// Add implements [Aggregate].
func (Greatest) Add(state *Optional[Decimal], value Decimal) {
	if !state.Set || value.Compare(state.Value) > 0 {
		*state = some(value)
	}
}

// Merge implements [Aggregate].
func (a Greatest) Merge(state *Optional[Decimal], other Optional[Decimal]) {
	if other.Set {
		a.Add(state, other.Value)
	}
}

// Result implements [Aggregate].
func (Greatest) Result(state Optional[Decimal]) Optional[Decimal] { return state }

// A Timed is a value with its place in a sequence. Places go by Time, then by
// Order, such as a line's offset, and then by the value itself.
type Timed[T cmp.Ordered] struct {
	Time  int64 `msgpack:"t"`
	Order int64 `msgpack:"o"`
	Value T     `msgpack:"v"`
}

func (t Timed[T]) before(u Timed[T]) bool {
	if t.Time != u.Time {
		return t.Time < u.Time
	}
	return t.Order < u.Order || t.Order == u.Order && cmp.Less(t.Value, u.Value)
}

// A TimedState is the value that [First] or [Last] has kept.
type TimedState[T cmp.Ordered] struct {
	Set  bool     `msgpack:"s"`
	Kept Timed[T] `msgpack:"k"`
	// text holds the bytes of a kept string. It is reused, because Last replaces
	// its value for nearly every line.
	text []byte `msgpack:"-"`
}

func (s *TimedState[T]) keep(value Timed[T]) {
	s.Set, s.Kept = true, value
	if v := reflect.ValueOf(&s.Kept.Value).Elem(); v.Kind() == reflect.String {
		s.text = append(s.text[:0], v.String()...)
		v.SetString(raw.String(s.text))
	}
}

func (s *TimedState[T]) result() Optional[T] {
	result := Optional[T]{s.Kept.Value, s.Set}
	if v := reflect.ValueOf(&result.Value).Elem(); v.Kind() == reflect.String {
		v.SetString(strings.Clone(v.String()))
	}
	return result
}

// maxBytes is 0 for strings, which have no bound.
func (*TimedState[T]) maxBytes() int {
	if reflect.TypeFor[T]().Kind() == reflect.String {
		return 0
	}
	return 40
}

// First keeps the earliest value.
type First[T cmp.Ordered] struct{}

// Add implements [Aggregate].
func (First[T]) Add(state *TimedState[T], value Timed[T]) {
	if !state.Set || value.before(state.Kept) {
		state.keep(value)
	}
}

// Merge implements [Aggregate].
func (a First[T]) Merge(state *TimedState[T], other TimedState[T]) {
	if other.Set {
		a.Add(state, other.Kept)
	}
}

// Result implements [Aggregate].
func (First[T]) Result(state TimedState[T]) Optional[T] { return state.result() }

// MaxBytes returns the most that an encoded state takes, or 0 if T is a string.
func (First[T]) MaxBytes() int { return new(TimedState[T]).maxBytes() }

// Last keeps the latest value.
type Last[T cmp.Ordered] struct{}

// Add implements [Aggregate].
func (Last[T]) Add(state *TimedState[T], value Timed[T]) {
	if !state.Set || state.Kept.before(value) {
		state.keep(value)
	}
}

// Merge implements [Aggregate].
func (a Last[T]) Merge(state *TimedState[T], other TimedState[T]) {
	if other.Set {
		a.Add(state, other.Kept)
	}
}

// Result implements [Aggregate].
func (Last[T]) Result(state TimedState[T]) Optional[T] { return state.result() }

// MaxBytes returns the most that an encoded state takes, or 0 if T is a string.
func (Last[T]) MaxBytes() int { return new(TimedState[T]).maxBytes() }
