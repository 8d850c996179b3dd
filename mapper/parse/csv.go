package parse

import (
	"fmt"
	"slices"
	"strings"
)

// A Table is the format of CSV or TSV with a header. Unlike other formats, it
// matches no row under a header that lacks a wanted column.
type Table struct {
	separator byte
	wanted    []string
}

// NewTable returns the format of tables that have the given separator, unless
// their header shows another.
func NewTable(separator byte) *Table { return &Table{separator: separator} }

// Want names the columns that a header must have. Call it before any other use.
func (t *Table) Want(names []string) {
	t.wanted = slices.Compact(slices.Sorted(slices.Values(names)))
}

// Fields implements [Format].
func (t *Table) Fields() (names []string, open bool) { return nil, true }

// NewParser implements [Format]. It returns a [*TableParser].
func (t *Table) NewParser(wanted []string) Parser {
	return &TableParser{table: t, wanted: wanted, header: t.ReadHeader(""), problem: "the table has no header"}
}

// A TableParser parses rows.
type TableParser struct {
	table   *Table
	wanted  []string
	header  *Header
	problem string   // with the header
	columns []int    // of each wanted field, or -1
	cells   []string // up to the last wanted column
}

// SetHeader gives the header of the rows that follow, as [Header.String] does.
func (p *TableParser) SetHeader(header string) {
	if header == p.header.text {
		return
	}
	h := p.table.ReadHeader(header)
	p.header, p.problem, p.columns = h, "", p.columns[:0]
	width := 0
	for _, name := range p.wanted {
		column, _ := h.find(name)
		p.columns, width = append(p.columns, column), max(width, column+1)
	}
	p.cells = make([]string, width)
	required := p.table.wanted
	if required == nil {
		required = p.wanted
	}
	for _, name := range required {
		if _, n := h.find(name); n == 0 {
			p.problem = fmt.Sprintf("the header has no column %q; it has %s", name, h.list())
		} else if n > 1 {
			p.problem = fmt.Sprintf("the header has %d columns named %q; rename all but one", n, name)
		}
	}
}

// Parse implements [Parser]. A short row lacks its last fields. It does not
// allocate, except for a wanted cell that holds a quote.
func (p *TableParser) Parse(line string, values []Value) bool {
	if p.problem != "" {
		return false
	}
	n, _, fault := p.split(line)
	if fault != cellFine {
		return false
	}
	for i, column := range p.columns {
		if values[i] = (Value{}); column >= 0 && column < n {
			values[i] = Text(p.cells[column])
		}
	}
	return true
}

// split fills p.cells. It returns how many it filled, or where it failed.
func (p *TableParser) split(line string) (n, at int, fault cellFault) {
	separator, width := p.header.separator, len(p.header.names)
	if strings.IndexByte(line, '"') < 0 {
		for ; n < len(p.cells) && at <= len(line); n++ {
			end := cellEnd(line, at, separator)
			p.cells[n], at = line[at:end], end+1
		}
		if at > len(line) || n+strings.Count(line[at:], p.header.mark) < width {
			return n, 0, cellFine
		}
	}
	for ; at <= len(line); n++ {
		c := readCell(line, at, separator)
		switch {
		case c.fault != cellFine:
			return n, at, c.fault
		case n < len(p.cells):
			if p.cells[n] = c.text; c.doubled && slices.Contains(p.columns, n) {
				p.cells[n] = c.value()
			}
		case n >= width && strings.TrimSpace(c.text) != "":
			return n, at, cellExtra
		}
		at = c.end + 1
	}
	return n, 0, cellFine
}

// Explain implements [Parser].
func (p *TableParser) Explain(line string) (at int, cause string) {
	if p.problem != "" {
		return 0, p.problem
	}
	switch _, at, fault := p.split(line); fault {
	case cellOpen:
		return at, "the quote that opens this cell is never closed"
	case cellTrailing:
		return at, `text follows the quote that closes this cell; write a quote within a cell as ""`
	case cellExtra:
		return at, fmt.Sprintf("the row has more cells than the header's %d; put quotes around a cell that holds %q", len(p.header.names), p.header.mark)
	}
	return len(line), ""
}

type cellFault uint8

const (
	cellFine cellFault = iota
	cellOpen
	cellTrailing
	cellExtra
)

// A cell is one field of a row.
type cell struct {
	text    string // without the quotes around it
	end     int    // at its separator, or the end of the row
	doubled bool   // text has quotes, each twice
	fault   cellFault
}

func (c cell) value() string {
	if c.doubled {
		return strings.ReplaceAll(c.text, `""`, `"`)
	}
	return c.text
}

func cellEnd(row string, at int, separator byte) int {
	if i := strings.IndexByte(row[at:], separator); i >= 0 {
		return at + i
	}
	return len(row)
}

// readCell returns the cell that starts at a place. Much TSV knows nothing of
// quoting, so there a quote that does not enclose a cell is text.
func readCell(row string, at int, separator byte) cell {
	c, quoted := quotedCell(row, at, separator)
	if quoted && (c.fault == cellFine || separator != '\t') {
		return c
	}
	end := cellEnd(row, at, separator)
	return cell{text: row[at:end], end: end}
}

// quotedCell returns the cell that starts at a place, if it opens with a quote.
func quotedCell(row string, at int, separator byte) (c cell, quoted bool) {
	if at = pastPadding(row, at, separator); at == len(row) || row[at] != '"' {
		return c, false
	}
	return closeCell(row, at+1, separator), true
}

// closeCell reads on from a place between quotes.
func closeCell(row string, start int, separator byte) (c cell) {
	for at := start; ; at += 2 {
		if at = cellEnd(row, at, '"'); at == len(row) {
			return cell{text: row[start:], end: at, fault: cellOpen}
		}
		if at+1 == len(row) || row[at+1] != '"' {
			c.text, c.end = row[start:at], pastPadding(row, at+1, separator)
			if c.end < len(row) && row[c.end] != separator {
				c.fault = cellTrailing
			}
			return c
		}
		c.doubled = true
	}
}

func pastPadding(row string, at int, separator byte) int {
	for at < len(row) && row[at] == ' ' && separator != ' ' {
		at++
	}
	return at
}
