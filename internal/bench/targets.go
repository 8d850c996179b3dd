package main

import (
	"fmt"
	"time"
)

// A target is a bound on one of our programs' figures.
type target struct {
	name     string
	relative bool // to the baseline, so it cannot be judged without it
	met      func(ours, base usage) bool
}

func times(ratio float64, peer string) target {
	return target{fmt.Sprintf("at least %gx %s", ratio, peer), true,
		func(ours, base usage) bool { return ours.speedup(base) >= ratio }}
}

func timesDuckDB(ratio float64) target { return times(ratio, duckDB) }

func costsAtMost(percent float64) target {
	return target{fmt.Sprintf("under %g%% more time", percent), true,
		func(ours, base usage) bool { return base.speedup(ours) < 1+percent/100 }}
}

var memoryWithinDuckDB = target{"no more memory than DuckDB", true,
	func(ours, duckDB usage) bool { return ours.peakMB <= duckDB.peakMB }}

func memoryUnder(mb float64) target {
	return target{fmt.Sprintf("under %g MB", mb), false,
		func(ours, _ usage) bool { return ours.peakMB < mb }}
}

func timeUnder(limit time.Duration) target {
	return target{fmt.Sprintf("under %v", limit), false,
		func(ours, _ usage) bool { return ours.wall < limit }}
}
