package output

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/tallymill/tallymill/internal/job"
)

// Top returns a Writer that passes on to w only a table's n rows with the
// largest first value, largest first. Equal rows keep their order. Each window
// is ranked by itself.
func Top(w Writer, n int, table job.Table) Writer {
	return &top{Writer: w, n: n, column: table.KeyColumns(), windowed: table.Windowed()}
}

type top struct {
	Writer
	n, column int
	windowed  bool
	rows      []rankedRow
	pruned    bool // rows[n-1] is then the one to beat
}

type rankedRow struct {
	rank  rank
	cells []Cell
}

// A rank orders cells: nulls, then texts, then numbers.
type rank struct {
	Cell
	number float64
}

func rankOf(c Cell) rank {
	r := rank{c, math.NaN()} // less than any number
	if c.Kind == Number {
		r.number, _ = strconv.ParseFloat(c.Text, 64)
	}
	return r
}

func (r rank) compare(other rank) int {
	switch c := cmp.Compare(r.number, other.number); {
	case c != 0 || r.Text == other.Text:
		return c
	case r.Kind == Number: // integers too large for a float to tell apart
		a, _ := new(big.Rat).SetString(r.Text)
		b, _ := new(big.Rat).SetString(other.Text)
		return a.Cmp(b)
	}
	return strings.Compare(r.Text, other.Text)
}

func (t *top) Row(cells []Cell) error {
	if t.windowed && len(t.rows) > 0 && cells[0] != t.rows[0].cells[0] {
		if err := t.pass(); err != nil {
			return err
		}
	}
	r := rankOf(cells[t.column])
	if t.pruned && r.compare(t.rows[t.n-1].rank) <= 0 {
		return nil
	}
	cells = slices.Clone(cells)
	for i := range cells {
		cells[i].Text = strings.Clone(cells[i].Text)
	}
	r.Cell = cells[t.column]
	if t.rows = append(t.rows, rankedRow{r, cells}); len(t.rows)/2 > t.n {
		t.prune()
	}
	return nil
}

func (t *top) prune() {
	slices.SortStableFunc(t.rows, func(a, b rankedRow) int { return b.rank.compare(a.rank) })
	if len(t.rows) >= t.n {
		t.rows, t.pruned = t.rows[:t.n], true
	}
}

func (t *top) Flush() error {
	if err := t.pass(); err != nil {
		return err
	}
	return t.Writer.Flush()
}

func (t *top) pass() error {
	t.prune()
	for _, row := range t.rows {
		if err := t.Writer.Row(row.cells); err != nil {
			return err
		}
	}
	t.rows, t.pruned = t.rows[:0], false
	return nil
}
