package agg

import "testing"

// wantInAnyGrouping splits values between two states at every place, so that
// each side is also empty once.
func wantInAnyGrouping[S any](t *testing.T, a Aggregate[int, S, int], want int, values ...int) {
	t.Helper()
	for cut := range len(values) + 1 {
		var left, right S
		for _, v := range values[:cut] {
			a.Add(&left, v)
		}
		for _, v := range values[cut:] {
			a.Add(&right, v)
		}
		if a.Merge(&left, right); a.Result(left) != want {
			t.Errorf("%T of %v and %v is %d, want %d", a, values[:cut], values[cut:], a.Result(left), want)
		}
	}
}

func TestGroupingNeverChangesTheResult(t *testing.T) {
	wantInAnyGrouping(t, Sum[int]{}, 4, 5, -3, 2)
	wantInAnyGrouping(t, Min[int]{}, 2, 5, 2, 3)
	wantInAnyGrouping(t, Min[int]{}, 0, 0, 2, 3)
	wantInAnyGrouping(t, Max[int]{}, -2, -5, -2, -3)
	wantInAnyGrouping(t, Combine(func(a, b int) int { return a * b }), -30, 5, -3, 2)
}
