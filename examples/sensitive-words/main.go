// Sensitive-words counts the words between tabs, and in a counter that is
// named at run time, the lines that contain "hello".
//
//	go run ./examples/sensitive-words run examples/sensitive-words/input.txt
package main

import (
	"strings"

	"github.com/tallymill/tallymill"
	"github.com/tallymill/tallymill/reducer/agg"
)

func split(c *tallymill.Context[int64], line string) error {
	if strings.Contains(line, "hello") {
		c.CountNamed("Sensitive Words", "hello", 1)
	}
	for word := range tallymill.Split(line, '\t') {
		c.Emit(word, 1)
	}
	return nil
}

func main() { tallymill.Main(tallymill.Aggregate("sensitive-words", split, agg.Sum[int64]{})) }
