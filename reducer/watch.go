package reducer

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/tallymill/tallymill/internal/fold"
	"github.com/tallymill/tallymill/internal/job"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/output"
	"github.com/tallymill/tallymill/internal/tuple"
)

// A Change gives a row anew.
type Change struct {
	Key   string // the same for each change to a row, and in the order of rows
	Cells []output.Cell
}

// Watch yields all of a table's rows, and then those that change, in key order.
// It yields about once a second even if none does.
func Watch(ctx context.Context, j *journal.Journal, table job.Table) iter.Seq2[[]Change, error] {
	m := &mirror{j, table, output.NewObject(output.Columns(table)), map[string][]output.Cell{}, map[string]bool{}}
	return fold.Watch(ctx, j, fold.Topic{Name: topic(table), Subject: liveSubject(table), Readers: j.Readers()[1:]}, m)
}

// A mirror is a watcher's copy of a table.
type mirror struct {
	journal *journal.Journal
	table   job.Table
	object  output.Object
	rows    map[string][]output.Cell
	changed map[string]bool
}

func (m *mirror) Fetch(ctx context.Context, partition int, d fold.Demand) (uint64, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c, err := ask(ctx, m.journal, partition, m.table, d)
	if err != nil {
		return 0, err
	}
	decoder := output.NewDecoder(m.table)
	for err = c.advance(); err == nil && !c.done; err = c.advance() {
		cells, err := decoder.Cells(c.key, c.value)
		if err != nil {
			return 0, err
		}
		m.set(cells)
	}
	return c.answer.Position, err
}

func (m *mirror) Apply(_ uint64, updates [][]byte) error {
	for _, data := range updates {
		var update struct{ Rows []json.RawMessage }
		err := json.Unmarshal(data, &update)
		for _, row := range update.Rows {
			cells, failure := m.object.Parse(row)
			if err = errors.Join(err, failure); err == nil {
				m.set(cells)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *mirror) set(cells []output.Cell) {
	var fields []string
	for _, c := range cells[:len(m.table.Keys)] {
		fields = append(fields, c.Text)
	}
	if key := string(tuple.Append(nil, fields...)); !slices.Equal(m.rows[key], cells) {
		cells = slices.Clone(cells)
		for i := range cells {
			cells[i].Text = strings.Clone(cells[i].Text)
		}
		m.rows[key], m.changed[key] = cells, true
	}
}

func (m *mirror) Take() (changes []Change) {
	for _, key := range slices.Sorted(maps.Keys(m.changed)) {
		changes = append(changes, Change{key, m.rows[key]})
	}
	m.changed = map[string]bool{}
	return changes
}
