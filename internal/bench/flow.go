package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sort"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tallymill/tallymill/internal/bus"
)

// batches cuts the start of an input into writes of n lines.
func batches(in input, size int64, n int) (all [][]byte, err error) {
	f, err := os.Open(in.files[0])
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, size))
	for lines := range slices.Chunk(slices.Collect(bytes.Lines(text)), n) {
		all = append(all, bytes.Join(lines, nil))
	}
	if err != nil || len(all) < 2 {
		return nil, cmp.Or(err, fmt.Errorf("%s is too short", in.path))
	}
	return all[:len(all)-1], nil // the last one is not whole
}

// pace calls do n times at a steady rate, and catches up after any delay.
func pace(ctx context.Context, n int, every time.Duration, do func(i int, due time.Time) error) error {
	start := time.Now()
	for i := range n {
		due := start.Add(time.Duration(i) * every)
		if !bus.Sleep(ctx, time.Until(due)) {
			return context.Cause(ctx)
		}
		if err := do(i, due); err != nil {
			return err
		}
	}
	return nil
}

// A tally is how many lines had been written, or reported, at some time.
type tally struct {
	time  time.Time
	lines int64
}

// delays returns how long each write took to show in an update.
func delays(writes, updates []tally) (all []time.Duration) {
	for _, w := range writes {
		i := sort.Search(len(updates), func(i int) bool { return updates[i].lines >= w.lines })
		all = append(all, updates[i].time.Sub(w.time))
	}
	return all
}

// latency appends to a followed file, and times each write from when it was
// due until a subscriber's count of lines covers it.
func latency(_ *lab, f *fleet, in input) ([]finding, error) {
	const (
		perWrite, every = 100, time.Millisecond
		warmUp, timed   = 2_000, 20_000 // writes
	)
	text, err := batches(in, 16<<20, perWrite)
	if err != nil {
		return nil, err
	}
	file, err := os.Create(f.path("app.log"))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	f.follow(file.Name())
	if err := f.awaitWorking(3); err != nil {
		return nil, err
	}
	var (
		writes, updates []tally
		group           errgroup.Group
	)
	group.Go(func() error {
		return f.watchLines(func(read int64) bool {
			updates = append(updates, tally{time.Now(), read})
			return read < (warmUp+timed)*perWrite
		})
	})
	err = pace(f.ctx, warmUp+timed, every, func(i int, due time.Time) error {
		writes = append(writes, tally{due, int64(i+1) * perWrite})
		_, err := file.Write(text[i%len(text)])
		return err
	})
	if err != nil {
		f.fail(err)
	}
	if err := errors.Join(err, group.Wait()); err != nil {
		return nil, err
	}
	sorted := slices.Sorted(slices.Values(delays(writes[warmUp:], updates)))
	ms := func(percentile int) float64 { return sorted[(len(sorted)-1)*percentile/100].Seconds() * 1000 }
	figure := fmt.Sprintf("p50 %.1f ms, p99 %.1f ms, longest %.1f ms at %d lines a second", ms(50), ms(99), ms(100), perWrite*time.Second/every)
	return []finding{{figure, "p99 under 50 ms", judge(ms(99) < 50)}}, nil
}

const standardSoak = 20 * time.Minute

// soak repeats the same lines, both to a file that rotates and through send,
// and samples memory and disk each second.
func soak(l *lab, f *fleet, in input) ([]finding, error) {
	const (
		perWrite, every        = 250, 100 * time.Millisecond
		perSample, perRotation = 10, 300 // writes
	)
	text, err := batches(in, 2<<20, perWrite)
	if err != nil {
		return nil, err
	}
	file := f.path("app.log")
	f.follow(file)
	f.start("mapper", f.arg)
	sender := f.client("send", f.name)
	pipe, err := sender.StdinPipe()
	if err == nil {
		err = cmp.Or(f.awaitWorking(4), sender.Start())
	}
	if err != nil {
		return nil, err
	}
	var memory, disk []float64
	writes := int(l.soak / every)
	err = pace(f.ctx, writes, every, func(i int, _ time.Time) error {
		_, err := pipe.Write(text[i%len(text)])
		if err = errors.Join(err, appendTo(file, text[i%len(text)])); err == nil && (i+1)%perRotation == 0 {
			err = os.Rename(file, file+".1")
		}
		if err != nil || i%perSample != 0 {
			return err
		}
		now, err := f.footprint()
		memory, disk = append(memory, now.memoryMB), append(disk, now.diskMB)
		return err
	})
	if err := errors.Join(err, pipe.Close(), sender.Wait()); err != nil {
		return nil, err
	}
	counted, err := f.client("counters", "get", f.name, "Lines.read", "--wait").Output()
	written := 2 * writes * perWrite
	findings := []finding{flatness("memory", memory), flatness("disk", disk)}
	if l.soak < standardSoak {
		for i := range findings {
			findings[i].verdict = verdict(fmt.Sprintf("judged only from %v", standardSoak))
		}
	}
	exact := string(counted) == fmt.Sprintf("Lines\tread\t%d\n", written)
	return append(findings, finding{fmt.Sprintf("%d lines in %v, counted as %q", written, l.soak, counted), "exact", judge(exact)}), err
}

func appendTo(path string, text []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = f.Write(text)
	return errors.Join(err, f.Close())
}

// flatness compares peaks, because trimming and collection make a saw's teeth.
// The first quarter is for warming up.
func flatness(what string, samples []float64) finding {
	var peaks [4]float64
	for i, mb := range samples {
		quarter := 4 * i / len(samples)
		peaks[quarter] = max(peaks[quarter], mb)
	}
	return finding{fmt.Sprintf("%s peaks at %.0f MB in the four quarters", what, peaks), "the last within 10% of the second", judge(peaks[3] <= 1.1*peaks[1])}
}
