// Enum-counters counts three words in declared counters, and all other words
// in its output.
//
//	go run ./examples/enum-counters run examples/enum-counters/input.txt
package main

import (
	"github.com/tallymill/tallymill"
	"github.com/tallymill/tallymill/reducer/agg"
)

var seen = tallymill.Counters[struct {
	Hello   tallymill.Counter `counter:"hello"`
	World   tallymill.Counter `counter:"world"`
	Welcome tallymill.Counter `counter:"welcome"`
}]("MyCounter")

func split(c *tallymill.Context[int64], line string) error {
	for word := range tallymill.Split(line, ' ') {
		switch word {
		case "hello":
			c.Count(seen.Hello, 1)
		case "world":
			c.Count(seen.World, 1)
		case "welcome":
			c.Count(seen.Welcome, 1)
		default:
			c.Emit(word, 1)
		}
	}
	return nil
}

func main() { tallymill.Main(tallymill.Aggregate("enum-counters", split, agg.Sum[int64]{})) }
