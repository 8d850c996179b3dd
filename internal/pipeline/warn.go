package pipeline

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/tallymill/tallymill/counters"
	"github.com/tallymill/tallymill/counters/event"
	"github.com/tallymill/tallymill/internal/text"
)

// checkMatched fails a run in which lines were read and none matched.
func checkMatched(totals counters.Totals) error {
	if n := builtin(totals, event.Unmatched); n > 0 && totals.Get(event.MatchedLines.Group, event.MatchedLines.Name) == 0 {
		return fmt.Errorf("no line matched the job, out of %d; check the format, or see `explain`%s", n, samples(totals, event.Unmatched))
	}
	return nil
}

func builtin(totals counters.Totals, counter event.Builtin) int64 {
	return totals.Get(event.Builtins[counter].Group, event.Builtins[counter].Name)
}

// samples shows a few of a counter's lines, below a message.
func samples(totals counters.Totals, counter event.Builtin) (shown string) {
	const most, width = 3, 160
	list := slices.DeleteFunc(slices.Clone(totals.Samples), func(s event.Sample) bool { return s.Counter != event.Builtins[counter].Name })
	slices.SortFunc(list, func(a, b event.Sample) int {
		return cmp.Or(strings.Compare(a.Origin, b.Origin), cmp.Compare(a.Offset, b.Offset))
	})
	for _, s := range list[:min(len(list), most)] {
		shown += "\n  " + s.String() + "\n    " + runewidth.Truncate(text.Terminal(s.Line), width, "...")
	}
	return shown
}

// warn tells of whatever was left out of the results, or lumped together.
func warn(totals counters.Totals) {
	if n := builtin(totals, event.Unmatched); n > 0 {
		slog.Warn(fmt.Sprintf("%d of %d lines did not match, and were left out%s", n, builtin(totals, event.Read), samples(totals, event.Unmatched)))
	}
	if n := builtin(totals, event.Oversized); n > 0 {
		slog.Warn("oversized lines were left out; raise --max-line to map them", "lines", n)
		for _, s := range totals.Samples {
			if s.Counter == event.Builtins[event.Oversized].Name {
				slog.Warn(s.String())
			}
		}
	}
	var late int64
	for _, c := range totals.Counters {
		switch {
		case c.Group == event.Skipped:
			slog.Warn(fmt.Sprintf("%s left out %d values that were missing or not numbers of its kind", c.Name, c.Total))
		case c.Group == event.MissingFields && c.Total == totals.Get(event.MatchedLines.Group, event.MatchedLines.Name):
			slog.Warn(fmt.Sprintf("no line has the field %q; check its spelling and letter case", c.Name))
		case c.Group == event.Late:
			late += c.Total
		case c.Group == event.FutureLines.Group && c.Name == event.FutureLines.Name:
			slog.Warn("lines are dated more than a day ahead; they are in the windows that they name", "lines", c.Total)
		}
	}
	if late > 0 {
		slog.Warn("lines came after their windows had expired, and were left out; raise keep to have them", "lines", late)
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
