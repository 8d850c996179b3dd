package workload

import (
	"fmt"
	"time"
)

func addresses(r *rng, n int) []string {
	return distinct(n, func(int) string {
		return fmt.Sprintf("%d.%d.%d.%d", 1+r.intn(223), r.intn(256), r.intn(256), 1+r.intn(254))
	})
}

// clock returns times that advance by step on average. One in twenty is up to
// jitter late.
func clock(r *rng, step, jitter time.Duration) func() time.Time {
	now := time.Date(2025, 3, 10, 0, 0, 5, 0, time.UTC)
	return func() time.Time {
		now = now.Add(time.Duration(r.intn(int(2 * step))))
		if r.intn(20) == 0 {
			return now.Add(-time.Duration(r.intn(int(jitter))))
		}
		return now
	}
}

var methods = weighted([]string{"GET", "POST", "PUT", "HEAD", "DELETE"}, 84, 11, 2, 2, 1)
