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
}

// choose returns the named workloads, then a word count of each file.
func choose(names, files []string) ([]benchmark, error) {
	if len(names)+len(files) == 0 {
		return workloads, nil
	}
	var chosen []benchmark
	for _, name := range names {
		i := slices.IndexFunc(workloads, func(b benchmark) bool { return b.name == name })
		if i < 0 {
			return nil, fmt.Errorf("no workload %q; use %s, after any flags", name, workloadNames())
		}
		chosen = append(chosen, workloads[i])
	}
	for _, path := range files {
		chosen = append(chosen, benchmark{name: path, input: own(path), script: "text", ours: []command{builtIn}, anyText: true})
	}
	return chosen, nil
}

func workloadNames() string {
	var names []string
	for _, b := range workloads {
		names = append(names, b.name)
	}
	return strings.Join(names, ", ")
}
