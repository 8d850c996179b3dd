package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tallymill/tallymill/internal/bench/workload"
)

// A benchmark is one job on one input, as we and the peers each run it.
type benchmark struct {
	name    string
	input   source
	ours    []command
	script  string   // peers/SCRIPT.sql and .awk; a peer without one sits out
	targets []target // each of ours must meet them all

	// With a route, one more of ours is the served job, fed in that way.
	served servedJob
	route  route

	// anyText marks an input that a peer may be unable to read, which is then
	// noted and no failure.
	anyText bool
}

// A command is one of our programs. The input's path follows args.
type command struct {
	name string
	pkg  string
	args []string
}

var (
	builtIn = command{"tallymill", "./cmd/tallymill", []string{"run", "wordcount"}}
	example = command{"examples/wordcount", "./examples/wordcount", []string{"run"}}
)

var workloads = []benchmark{
	{
		name: "w1", input: generated(workload.Words), script: "words",
		ours:    []command{builtIn, example},
		targets: []target{timesDuckDB(2), memoryUnder(400)},
	},
	{
		name: "w2", input: generated(workload.Keys), script: "words",
		ours:    []command{builtIn},
		targets: []target{timesDuckDB(1), memoryWithinDuckDB},
	},
	{
		name: "startup", input: sample("examples/wordcount/input.txt"), script: "text",
		ours:    []command{builtIn, example},
		targets: []target{timeUnder(50 * time.Millisecond)},
	},
	{
		name: "w1-tail", input: generated(workload.Words), script: "words",
		served: wordcount, route: byTail,
		targets: []target{timesDuckDB(1)},
	},
	{
		name: "w1-send", input: generated(workload.Words), script: "words",
		served: wordcount, route: bySend,
		targets: []target{timesDuckDB(0.5)},
	},
}

var trials = []trial{
	{name: "latency", job: wordcount, input: generated(workload.Words), run: latency},
	{name: "failover", job: wordcount, input: distinctWords, run: failover},
	{name: "idle", job: wordcount, input: sample("examples/wordcount/input.txt"), run: idle},
	{name: "soak", job: wordcount, input: generated(workload.Words), run: soak, onRequest: true},
}

// A plan is what to run.
type plan struct {
	benchmarks []benchmark
	trials     []trial
}

// choose returns the named workloads, then a word count of each file.
func choose(names, files []string) (p plan, err error) {
	if len(names)+len(files) == 0 {
		return plan{workloads, slices.DeleteFunc(slices.Clone(trials), func(t trial) bool { return t.onRequest })}, nil
	}
	for _, name := range names {
		if i := slices.IndexFunc(workloads, func(b benchmark) bool { return b.name == name }); i >= 0 {
			p.benchmarks = append(p.benchmarks, workloads[i])
		} else if i := slices.IndexFunc(trials, func(t trial) bool { return t.name == name }); i >= 0 {
			p.trials = append(p.trials, trials[i])
		} else {
			return p, fmt.Errorf("no workload %q; use %s, after any flags", name, workloadNames())
		}
	}
	for _, path := range files {
		p.benchmarks = append(p.benchmarks, benchmark{name: path, input: own(path), script: "text", ours: []command{builtIn}, anyText: true})
	}
	return p, nil
}

func workloadNames() string {
	var names []string
	for _, b := range workloads {
		names = append(names, b.name)
	}
	for _, t := range trials {
		names = append(names, t.name)
	}
	return strings.Join(names, ", ")
}
