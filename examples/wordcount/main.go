// Wordcount counts the words between spaces.
//
//	go run ./examples/wordcount run examples/wordcount/input.txt
package main

import (
	"github.com/tallymill/tallymill"
	"github.com/tallymill/tallymill/reducer/agg"
)

func split(c *tallymill.Context[int64], line string) error {
	for word := range tallymill.Split(line, ' ') {
		c.Emit(word, 1)
	}
	return nil
}

func main() { tallymill.Main(tallymill.Aggregate("words", split, agg.Sum[int64]{})) }
