package pipeline

import (
	"fmt"
	"log/slog"

	"github.com/tallymill/tallymill/counters"
	"github.com/tallymill/tallymill/counters/event"
)

// warn tells of lines that were left out and of counters that were lumped
// together.
func warn(totals counters.Totals) {
	oversized := event.Builtins[event.Oversized]
	if n := totals.Get(oversized.Group, oversized.Name); n > 0 {
		slog.Warn("oversized lines were left out; raise --max-line to map them", "lines", n)
		for _, s := range totals.Samples {
			if s.Counter == oversized.Name {
				slog.Warn(s.String())
			}
		}
	}
	var overflowed []string
	for _, c := range totals.Counters {
		if c.Name == counters.Overflow {
			overflowed = append(overflowed, c.Group)
		}
	}
	for _, group := range overflowed[:min(len(overflowed), 10)] {
		slog.Warn(fmt.Sprintf("counters past the limit of %d names, or with a name over %d bytes, were added up in %s; emit such names as keys instead",
			counters.MaxNames, counters.MaxNameBytes, counters.Overflow), "group", group)
	}
}
