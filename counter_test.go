package tallymill_test

import (
	"fmt"
	"maps"
	"math"
	"strings"
	"testing"

	"github.com/tallymill/tallymill"
	"github.com/tallymill/tallymill/counters"
	"github.com/tallymill/tallymill/reducer/agg"
)

var stock = tallymill.Counters[struct {
	Level, Unused tallymill.Counter
	Moves         tallymill.Counter `counter:"all moves"`
}]("Stock")

func group(totals counters.Totals, name string) map[string]int64 {
	found := map[string]int64{}
	for _, c := range totals.Counters {
		if c.Group == name {
			found[c.Name] = c.Total
		}
	}
	return found
}

func wantCounters(t *testing.T, totals counters.Totals, name string, want map[string]int64) {
	t.Helper()
	if got := group(totals, name); !maps.Equal(got, want) {
		t.Errorf("group %s is %v, want %v", name, got, want)
	}
}

func TestCounters(t *testing.T) {
	result := run(t, tallymill.Aggregate("stock", func(c *tallymill.Context[int], line string) error {
		var (
			item string
			n    int64
		)
		_, err := fmt.Sscan(line, &item, &n)
		c.Count(stock.Level, n)
		c.Count(stock.Moves, 1)
		c.CountNamed("Stock", "all moves", 100) // the same counter, by name
		c.CountNamed("Items", item, n)
		return err
	}, agg.Sum[int]{}), "nuts 5\nbolts -9\n|nuts -5\na.*.> -4294967296\n")
	wantCounters(t, result.Counters, "Stock", map[string]int64{"Level": -9 - 1<<32, "Unused": 0, "all moves": 404})
	wantCounters(t, result.Counters, "Items", map[string]int64{"nuts": 0, "bolts": -9, "a.*.>": math.MinInt32 * 2})
}

func TestNamesPastTheLimitAddUpInOverflow(t *testing.T) {
	job := tallymill.Aggregate("names", func(c *tallymill.Context[int], line string) error {
		c.CountNamed("Names", line, 2)
		c.Count(stock.Level, 1)
		return nil
	}, agg.Sum[int]{})
	for _, extra := range []int64{0, 1, 500} {
		var text strings.Builder
		for i := range 10_000 + extra {
			fmt.Fprintln(&text, i)
		}
		totals := run(t, job, text.String()+"|"+text.String()).Counters
		names := group(totals, "Names")
		if got := names["(overflow)"]; got != 4*extra {
			t.Errorf("with %d names too many, the overflow is %d", extra, got)
		}
		maps.DeleteFunc(names, func(name string, n int64) bool { return name == "(overflow)" || n != 4 })
		if len(names) != 10_000 || totals.Get("Stock", "Level") != 2*(10_000+extra) {
			t.Errorf("%d names are exact, and the declared counter is %d", len(names), totals.Get("Stock", "Level"))
		}
	}
	long := strings.Repeat("x", counters.MaxNameBytes)
	wantCounters(t, run(t, job, "short\n"+long).Counters, "Names", map[string]int64{"short": 2, "(overflow)": 2})
}

func TestBadDeclarationsPanic(t *testing.T) {
	type hidden struct{ lower tallymill.Counter } //nolint:unused // the field is there to be refused
	for want, declare := range map[string]func(){
		"int is not a struct": func() { tallymill.Counters[int]("G") },
		"field N of group G":  func() { tallymill.Counters[struct{ N int }]("G") },
		"field lower":         func() { tallymill.Counters[hidden]("G") },
		"group Framework":     func() { tallymill.Counters[struct{ N tallymill.Counter }]("Framework") },
	} {
		func() {
			defer func() { wantError(t, fmt.Errorf("%v", recover()), want) }()
			declare()
		}()
	}
}
