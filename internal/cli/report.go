package cli

import (
	"bufio"
	"fmt"
	"io"

	"github.com/tallymill/tallymill/counters"
	"github.com/tallymill/tallymill/counters/event"
	"github.com/tallymill/tallymill/internal/output"
	"github.com/tallymill/tallymill/internal/text"
)

// writeCounters writes a row for each counter.
func writeCounters(w output.Writer, all []counters.Counter) error {
	for _, c := range all {
		if err := w.Row([]output.Cell{{Text: c.Group}, {Text: c.Name}, output.Int(c.Total)}); err != nil {
			return err
		}
	}
	return w.Flush()
}

// report writes the counters as Hadoop does at the end of a job, with the
// job's own last, where they stay on the screen.
func report(w io.Writer, all []counters.Counter) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "Counters: %d\n", len(all))
	for _, builtin := range []bool{true, false} {
		for i, c := range all {
			if event.Reserved(c.Group) != builtin {
				continue
			}
			if i == 0 || all[i-1].Group != c.Group {
				fmt.Fprintf(out, "\t%s\n", text.Terminal(c.Group))
			}
			fmt.Fprintf(out, "\t\t%s=%d\n", text.Terminal(c.Name), c.Total)
		}
	}
	return out.Flush()
}
