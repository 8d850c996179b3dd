package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"
)

// usage is what a whole process took.
type usage struct {
	wall, cpu time.Duration
	peakMB    float64
}

// speedup returns how many times as fast as other u is.
func (u usage) speedup(other usage) float64 { return other.wall.Seconds() / u.wall.Seconds() }

// measure runs cmd with its standard output in the file output.
func measure(cmd *exec.Cmd, output string) (usage, error) {
	f, err := os.Create(output)
	if err != nil {
		return usage{}, err
	}
	defer f.Close()
	var stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = f, &stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return usage{}, fmt.Errorf("%w: %s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	state := cmd.ProcessState
	return usage{time.Since(start), state.UserTime() + state.SystemTime(), peakMB(state)}, nil
}

// typical returns the run of median wall time (the slower of two), with the highest peak of any run.
func typical(runs []usage) usage {
	sorted := slices.SortedFunc(slices.Values(runs), func(a, b usage) int { return cmp.Compare(a.wall, b.wall) })
	median := sorted[len(sorted)/2]
	for _, u := range runs {
		median.peakMB = max(median.peakMB, u.peakMB)
	}
	return median
}
