// Probe is a job for tests. It names a counter after each line, and fails on
// the lines "error" and "panic".
package main

import (
	"errors"

	"github.com/tallymill/tallymill"
	"github.com/tallymill/tallymill/reducer/agg"
)

func probe(c *tallymill.Context[int64], line string) error {
	switch line {
	case "error":
		return errors.New("asked to fail")
	case "panic":
		panic("asked to panic")
	}
	c.CountNamed("Seen", line, 1)
	c.Emit("lines", 1)
	return nil
}

func main() { tallymill.Main(tallymill.Aggregate("probe", probe, agg.Sum[int64]{})) }
