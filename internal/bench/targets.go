package main

import (
	"fmt"
	"time"
)

// A target is a bound on one of our programs' figures.
type target struct {
	name     string
	relative bool // to DuckDB, so it cannot be judged without it
	met      func(ours, duckDB usage) bool
}

func timesDuckDB(ratio float64) target {
	return target{fmt.Sprintf("at least %gx DuckDB", ratio), true,
		func(ours, duckDB usage) bool { return ours.speedup(duckDB) >= ratio }}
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
