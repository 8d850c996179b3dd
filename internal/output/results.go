package output

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"unicode/utf8"

	"github.com/tallymill/tallymill/counters"
	"github.com/tallymill/tallymill/counters/event"
	"github.com/tallymill/tallymill/internal/job"
	"github.com/tallymill/tallymill/internal/text"
	"github.com/tallymill/tallymill/reducer"
)

// Columns returns the names of a table's columns, the key's first.
func Columns(table job.Table) []string { return slices.Concat(table.Keys, table.Columns) }

// WriteRows writes all of rows, and warns if any text is not UTF-8.
func WriteRows(ctx context.Context, w Writer, rows *reducer.Rows) error {
	d, broken, n := NewDecoder(rows.Table), "", 0
	for key, value := range rows.All() {
		cells, err := d.Cells(key, value)
		if err != nil {
			return err
		}
		for _, c := range cells {
			if c.Kind == Text && broken == "" && !utf8.ValidString(c.Text) {
				broken = c.Text
			}
		}
		if err := w.Row(cells); err != nil {
			return err
		}
		if n++; n%1024 == 0 && ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	if err := rows.Err(); err != nil {
		return err
	}
	if err := w.Flush(); err != nil {
		return err
	}
	if broken != "" {
		slog.Warn("the output holds bytes that are not UTF-8; if the input is in another character set, name it with --encoding",
			"first", broken[:min(len(broken), 40)])
	}
	return nil
}

// CounterColumns are the columns that [WriteCounters] writes.
var CounterColumns = []string{"group", "name", "value"}

// WriteCounters writes a row for each counter.
func WriteCounters(w Writer, all []counters.Counter) error {
	for _, c := range all {
		if err := w.Row([]Cell{{Text, c.Group}, {Text, c.Name}, Int(c.Total)}); err != nil {
			return err
		}
	}
	return w.Flush()
}

// Report writes the counters as Hadoop does at the end of a job, with the
// job's own last, where they stay on the screen.
func Report(w io.Writer, all []counters.Counter) error {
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
