package tallymill_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/tallymill/tallymill"
	"github.com/tallymill/tallymill/reducer/agg"
)

func ExampleRun() {
	job := tallymill.Aggregate("words", func(c *tallymill.Context[int64], line string) error {
		for word := range tallymill.Words(line) {
			c.Emit(word, 1)
		}
		return nil
	}, agg.Sum[int64]{})

	result, err := tallymill.Run(context.Background(), job, tallymill.Options{Reader: strings.NewReader("to be or\nnot to be\n")})
	if err != nil {
		log.Fatal(err)
	}
	for _, row := range result.Rows {
		fmt.Println(row.Key, row.Value)
	}
	// Output:
	// be 2
	// not 1
	// or 1
	// to 2
}

func ExampleCounters() {
	levels := tallymill.Counters[struct{ Errors tallymill.Counter }]("Levels")
	job := tallymill.Aggregate("levels", func(c *tallymill.Context[int64], line string) error {
		if service, failed := strings.CutPrefix(line, "ERROR "); failed {
			c.Count(levels.Errors, 1)
			c.CountNamed("Errors by service", service, 1)
		}
		return nil
	}, agg.Sum[int64]{})

	result, err := tallymill.Run(context.Background(), job, tallymill.Options{Reader: strings.NewReader("ERROR db\nINFO web\nERROR web\n")})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Counters.Get("Levels", "Errors"), result.Counters.Get("Errors by service", "db"))
	// Output: 2 1
}

type (
	mean      struct{}
	meanState struct {
		Count int
		Sum   float64
	}
	meanResult struct {
		Count int
		Mean  float64
	}
)

func (m mean) Add(s *meanState, value float64) { m.Merge(s, meanState{1, value}) }
func (mean) Merge(s *meanState, o meanState)   { s.Count, s.Sum = s.Count+o.Count, s.Sum+o.Sum }
func (mean) Result(s meanState) meanResult     { return meanResult{s.Count, s.Sum / float64(s.Count)} }

// An aggregate is any type with Add, Merge and Result. Here it is a mean, and
// the key has two fields.
func ExampleAggregate() {
	job := tallymill.Aggregate("latency", func(c *tallymill.Context[float64], line string) error {
		var (
			method, path string
			seconds      float64
		)
		if _, err := fmt.Sscan(line, &method, &path, &seconds); err != nil {
			return err
		}
		c.EmitTuple(seconds, method, path)
		return nil
	}, mean{}, tallymill.Keys("method", "path"))

	result, err := tallymill.Run(context.Background(), job, tallymill.Options{Reader: strings.NewReader("GET / 1\nPUT /a 4\nGET / 2\n")})
	if err != nil {
		log.Fatal(err)
	}
	for _, row := range result.Rows {
		fmt.Printf("%q %+v\n", row.Fields, row.Value)
	}
	// Output:
	// ["GET" "/"] {Count:2 Mean:1.5}
	// ["PUT" "/a"] {Count:1 Mean:4}
}

func ExampleSplit() {
	for piece := range tallymill.Split("a b,,c,", ',') {
		fmt.Println(piece)
	}
	// Output:
	// a b
	// c
}
