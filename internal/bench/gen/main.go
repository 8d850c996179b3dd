// Gen writes one of the benchmark's inputs to standard output:
//
//	go run ./internal/bench/gen -kind words -mb 500 -seed 1 > words.txt
package main

import (
	"flag"
	"log"
	"os"

	"github.com/tallymill/tallymill/internal/workload"
)

func main() {
	log.SetFlags(0)
	kind := flag.String("kind", "words", "words, keys, access, json, sshd, or watch (the watch list for words)")
	mb := flag.Int64("mb", 500, "size in MB (10^6 bytes), rounded up to a whole line; watch ignores it")
	seed := flag.Uint64("seed", 1, "random seed")
	flag.Parse()
	if err := workload.Write(os.Stdout, workload.Kind(*kind), *mb*1e6, *seed); err != nil {
		log.Fatal(err)
	}
}
