package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"strings"
)

// report prints the figures and verdicts as Markdown, and tells whether all is well.
func report(w io.Writer, outcomes []outcome) bool {
	if len(outcomes) == 0 {
		return true
	}
	fmt.Fprintf(w, "\n%s, %s/%s, %d cores. Whole process: the median run, and the highest peak of any.\n\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0))
	fmt.Fprintln(w, "| Workload | Input (MB) | Program | Runs | Wall (s) | MB/s | CPU (s) | Peak RSS (MB) | Speed |")
	fmt.Fprintln(w, "| --- | ---: | --- | ---: | ---: | ---: | ---: | ---: | ---: |")
	for _, o := range outcomes {
		o.printRows(w)
	}
	fmt.Fprintln(w)
	ok := true
	for _, o := range outcomes {
		agreed, met := o.printAgreement(w), o.printTargets(w)
		ok = ok && agreed && met
	}
	return ok
}

func (b benchmark) baselineName() string { return cmp.Or(b.against, duckDB) }

// baseline returns the figures that the others are compared with, if it ran.
func (o outcome) baseline() (usage, bool) {
	if s := o.baseSide(); s != nil {
		return typical(s.runs), true
	}
	return usage{}, false
}

func (o outcome) baseSide() *side {
	if i := slices.IndexFunc(o.sides, func(s *side) bool { return s.name == o.baselineName() }); i >= 0 {
		return o.sides[i]
	}
	return nil
}

func (o outcome) printRows(w io.Writer) {
	base, compared := o.baseline()
	mb := float64(o.in.bytes) / 1e6
	for _, s := range o.sides {
		u, ratio := typical(s.runs), "-"
		if compared {
			ratio = fmt.Sprintf("%.2fx", u.speedup(base))
		}
		fmt.Fprintf(w, "| %s | %.1f | %s | %d | %.3f | %.0f | %.2f | %.0f | %s |\n",
			o.name, mb, s.name, len(s.runs), u.wall.Seconds(), mb/u.wall.Seconds(), u.cpu.Seconds(), u.peakMB, ratio)
	}
}

// printAgreement tells whether every run of every side gave the same answer.
func (o outcome) printAgreement(w io.Writer) bool {
	for _, s := range o.unfit {
		fmt.Fprintf(w, "- %s: %s cannot read this input: %.400q\n", o.name, s.name, strings.Join(strings.Fields(s.failure.Error()), " "))
	}
	first, agreed := o.sides[0], true
	for _, s := range o.sides {
		if i := slices.IndexFunc(s.answers, func(a answer) bool { return a != first.answers[0] }); i >= 0 {
			fmt.Fprintf(w, "- %s: **outputs disagree**: run %d of %s gave %v; run 1 of %s gave %v\n",
				o.name, i+1, s.name, s.answers[i], first.name, first.answers[0])
			agreed = false
		}
	}
	if base := o.baseSide(); base != nil && base.estimates != nil {
		worst, within := worstErrors(first.estimates, base.estimates)
		for _, name := range slices.Sorted(maps.Keys(worst)) {
			fmt.Fprintf(w, "- %s: the worst %s is off by %.2f%%\n", o.name, name, 100*worst[name])
		}
		if !within {
			fmt.Fprintf(w, "- %s: **an estimate is outside its bound**\n", o.name)
			agreed = false
		}
	}
	if !agreed {
		return false
	}
	verdict := "outputs agree"
	if !slices.ContainsFunc(o.sides, func(s *side) bool { return !s.ours }) {
		verdict = "no peer checked the output"
	}
	fmt.Fprintf(w, "- %s: %s (%v)\n", o.name, verdict, first.answers[0])
	return true
}

// printTargets tells whether no target was missed.
func (o outcome) printTargets(w io.Writer) bool {
	base, compared := o.baseline()
	ok := true
	for _, s := range o.sides {
		if !s.ours || s == o.baseSide() {
			continue
		}
		for _, t := range o.targets {
			verdict := "met"
			switch {
			case o.in.resized:
				verdict = fmt.Sprintf("judged only at %d MB", standardMB)
			case t.relative && !compared:
				verdict = "not judged without " + o.baselineName()
			case !t.met(typical(s.runs), base):
				verdict, ok = "**missed**", false
			}
			fmt.Fprintf(w, "- %s: %s, %s: %s\n", o.name, s.name, t.name, verdict)
		}
	}
	return ok
}
