package output

import (
	"bufio"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/tallymill/tallymill/internal/text"
)

const (
	measuredRows = 10_000 // the columns are sized by this many, and the rest stream
	widestColumn = 60     // a wider cell pushes its own row out of line, not all rows
)

// A tableWriter aligns columns for a terminal.
type tableWriter struct {
	out     *bufio.Writer
	rows    [][]Cell // held back, from the header on
	columns []column
}

type column struct {
	width   int
	numeric bool
}

func (w *tableWriter) Row(cells []Cell) error {
	shown := make([]Cell, len(cells))
	for i, c := range cells {
		shown[i] = Cell{c.Kind, text.Terminal(c.Text)}
	}
	if w.rows = append(w.rows, shown); len(w.rows) > measuredRows {
		return w.Flush()
	}
	return nil
}

func (w *tableWriter) Flush() error {
	if w.columns == nil {
		w.columns = make([]column, len(w.rows[0]))
		for _, row := range w.rows {
			for i, c := range row {
				col := &w.columns[i]
				col.width = max(col.width, min(runewidth.StringWidth(c.Text), widestColumn))
				col.numeric = col.numeric || c.Kind == Number
			}
		}
	}
	for _, row := range w.rows {
		b := w.out.AvailableBuffer()
		for i, c := range row {
			padding := strings.Repeat(" ", max(w.columns[i].width-runewidth.StringWidth(c.Text), 0))
			switch {
			case w.columns[i].numeric:
				b = append(append(b, padding...), c.Text...)
			case i < len(row)-1:
				b = append(append(b, c.Text...), padding...)
			default:
				b = append(b, c.Text...)
			}
			b = append(b, "  "...)
		}
		_, _ = w.out.Write(append(b[:len(b)-2], '\n')) // Flush reports the error
	}
	w.rows = w.rows[:0]
	return w.out.Flush()
}
