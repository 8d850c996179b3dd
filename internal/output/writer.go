// Package output writes rows and counters for people and for programs.
package output

import (
	"bufio"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tallymill/tallymill/internal/text"
)

// A Writer writes rows in one format.
type Writer interface {
	// Row writes a row, and keeps nothing of it.
	Row(cells []Cell) error
	// Flush writes out what is held back.
	Flush() error
}

// Formats lists the formats that [New] knows.
var Formats = []string{"tsv", "csv", "json", "table"}

// CheckFormat returns an error if format is neither empty nor one of [Formats].
func CheckFormat(format string) error {
	if format != "" && !slices.Contains(Formats, format) {
		return fmt.Errorf("unknown format %q; use one of %s", format, strings.Join(Formats, ", "))
	}
	return nil
}

const bufferSize = 256 << 10

// New returns a Writer of rows that have the given columns.
func New(w io.Writer, format string, columns []string) Writer {
	buffered := bufio.NewWriterSize(w, bufferSize)
	switch format {
	case "csv":
		c := &csvWriter{Writer: csv.NewWriter(buffered)}
		_ = c.Row(textCells(columns)) // an error comes again with the next call
		return c
	case "json":
		return jsonWriter{buffered, NewObject(columns)}
	case "table":
		return &tableWriter{out: buffered, rows: [][]Cell{textCells(columns)}}
	}
	return tsvWriter{buffered}
}

func textCells(texts []string) (cells []Cell) {
	for _, s := range texts {
		cells = append(cells, Cell{Text, s})
	}
	return cells
}

type tsvWriter struct{ *bufio.Writer }

func (w tsvWriter) Row(cells []Cell) error {
	b := w.AvailableBuffer()
	for _, c := range cells {
		if c.Kind == Number || text.Plain(c.Text) {
			b = append(b, c.Text...)
		} else {
			b = text.AppendTSV(b, c.Text)
		}
		b = append(b, '\t')
	}
	b[len(b)-1] = '\n'
	_, err := w.Write(b)
	return err
}

type csvWriter struct {
	*csv.Writer
	record []string
}

func (w *csvWriter) Row(cells []Cell) error {
	w.record = w.record[:0]
	for _, c := range cells {
		// Quoting a text that starts with a quote mark too keeps texts distinct.
		if c.Kind == Text && text.Formula(strings.TrimLeft(c.Text, "'")) {
			c.Text = "'" + c.Text
		}
		if strings.ContainsFunc(c.Text, movesCursor) {
			c.Text = string(text.AppendTSV(nil, c.Text))
		}
		w.record = append(w.record, c.Text)
	}
	return w.Write(w.record)
}

// movesCursor reports whether r is a control character that CSV does not quote.
func movesCursor(r rune) bool {
	return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r >= 0x7f && r < 0xa0
}

func (w *csvWriter) Flush() error {
	w.Writer.Flush()
	return w.Error()
}

// A jsonWriter writes one object a line.
type jsonWriter struct {
	*bufio.Writer
	object Object
}

func (w jsonWriter) Row(cells []Cell) error {
	_, err := w.Write(append(w.object.Append(w.AvailableBuffer(), cells), '\n'))
	return err
}
