package output

import (
	"encoding/json"
	"fmt"

	"github.com/tallymill/tallymill/internal/text"
)

// An Object is the JSON form of rows that have certain columns.
type Object struct {
	columns []string
	names   [][]byte // each with what comes before and after it
}

// NewObject returns the form of rows that have the given columns.
func NewObject(columns []string) Object {
	o, before := Object{columns: columns}, byte('{')
	for _, name := range columns {
		o.names = append(o.names, append(text.AppendJSON([]byte{before}, name), ':'))
		before = ','
	}
	return o
}

// Append appends a row.
func (o Object) Append(b []byte, cells []Cell) []byte {
	for i, c := range cells {
		b = c.appendJSON(append(b, o.names[i]...))
	}
	return append(b, '}')
}

// Parse undoes Append.
func (o Object) Parse(data []byte) (cells []Cell, err error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(data, &members); err != nil {
		return nil, err
	}
	for _, name := range o.columns {
		value := members[text.Unicode(name)]
		if len(value) == 0 {
			return nil, fmt.Errorf("a row has no column %s", name)
		}
		cell := Cell{Number, string(value)}
		switch value[0] {
		case '"':
			_ = json.Unmarshal(value, &cell.Text) // it has been checked
			cell = Cell{Text, text.FromUnicode(cell.Text)}
		case 'n':
			cell = Cell{Kind: Null}
		case '[', '{', 't', 'f':
			cell.Kind = JSON
		}
		cells = append(cells, cell)
	}
	return cells, nil
}
