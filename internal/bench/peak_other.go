//go:build !unix

package main

import (
	"math"
	"os"
)

// peakMB is unknown here, and so meets no target.
func peakMB(*os.ProcessState) float64 { return math.NaN() }
