package main

import (
	"context"
	"time"
)

// A route is a way for input to reach a fleet. It makes ready, and returns
// the part to be timed, which ends when `results --wait` would cover all input.
type route func(*fleet, input) (feed func() (usage, error), err error)

func byTail(f *fleet, in input) (func() (usage, error), error) {
	return func() (usage, error) {
		f.follow(in.path)
		return usage{}, f.watchLines(func(read int64) bool { return read == 0 })
	}, nil
}

func bySend(f *fleet, in input) (func() (usage, error), error) {
	f.start("mapper", f.arg)
	return func() (usage, error) { return measure(f.client("send", f.name, in.path), f.path("sent")) }, f.awaitWorking(3)
}

// results writes all rows to a file.
func (f *fleet) results(output string) (usage, error) {
	return measure(f.client("results", f.name, "--wait"), output)
}

// serve times an input's way through a new fleet, up to the last row. CPU and
// memory are the sums over all processes.
func (l *lab) serve(ctx context.Context, job servedJob, r route, in input, output string) (total usage, err error) {
	err = l.withFleet(ctx, job, func(f *fleet) error {
		feed, err := r(f, in)
		if err != nil {
			return err
		}
		before, err := f.footprint()
		if err != nil {
			return err
		}
		start := time.Now()
		fed, err := feed()
		if err != nil {
			return err
		}
		asked, err := f.results(output)
		if err != nil {
			return err
		}
		wall := time.Since(start)
		after, err := f.footprint()
		total = usage{wall, after.cpu - before.cpu + fed.cpu + asked.cpu, after.peakMB + max(fed.peakMB, asked.peakMB)}
		return err
	})
	return total, err
}
