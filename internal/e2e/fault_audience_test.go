//go:build faults

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/tallymill/tallymill/counters"
)

// A view is what one subscriber has been told. It fails the test if a total falls.
type view struct {
	t      *testing.T
	who    string
	mu     sync.Mutex
	totals map[string]int64
	rows   map[string]string
	table  tableShape // zero for counters
	rest   []byte     // of a line
	seen   int
}

func newView(t *testing.T, who string) *view {
	return &view{t: t, who: who, totals: map[string]int64{}, rows: map[string]string{}}
}

func newRowView(t *testing.T, table tableShape) *view {
	v := newView(t, "table "+table.name)
	v.table = table
	return v
}

func (v *view) see(key string, total int64, row string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if total < v.totals[key] && !v.t.Failed() {
		v.t.Errorf("%s: %q fell from %d to %d", v.who, key, v.totals[key], total)
	}
	v.totals[key], v.rows[key] = total, row
	v.seen++
}

// Write takes JSON lines.
func (v *view) Write(text []byte) (int, error) {
	lines := bytes.Split(append(v.rest, text...), []byte("\n"))
	v.rest = lines[len(lines)-1]
	for _, line := range lines[:len(lines)-1] {
		if err := v.take(line); err != nil {
			v.t.Errorf("%s: %q: %v", v.who, line, err)
		}
	}
	return len(text), nil
}

func (v *view) take(line []byte) error {
	var row map[string]json.RawMessage
	if err := json.Unmarshal(line, &row); err != nil {
		return err
	}
	cells := func(columns []string) string {
		var texts []string
		for _, column := range columns {
			text := string(row[column])
			_ = json.Unmarshal(row[column], &text) // if it is a string
			texts = append(texts, text)
		}
		return strings.Join(texts, "\t")
	}
	shape := v.table
	if shape.name == "" {
		shape = tableShape{keys: []string{"group", "name"}, rising: "total"}
	}
	var total int64
	err := json.Unmarshal(row[shape.rising], &total)
	v.see(cells(shape.keys), total, cells(shape.values))
	return err
}

// amiss says how the view differs from the model.
func (v *view) amiss(m model) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.table.name == "" {
		return firstDifference(v.totals, m.counters())
	}
	want := m.rows(v.table.name)
	if len(v.rows) != len(want) {
		return fmt.Sprintf("there are %d rows, want %d", len(v.rows), len(want))
	}
	return firstDifference(v.rows, want)
}

func firstDifference[V comparable](got, want map[string]V) string {
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if got[key] != want[key] {
			return fmt.Sprintf("%q is %v, want %v", key, got[key], want[key])
		}
	}
	return ""
}

// An audience is a subscriber of each kind.
type audience struct {
	fleet    *fleet
	views    []*view
	commands []*daemon
}

func (f *fleet) audience() *audience {
	a, j := &audience{fleet: f}, f.journal()
	command := func(v *view, args ...string) {
		a.views = append(a.views, v)
		a.commands = append(a.commands, f.launch(args, func(p *process) { p.Stdout = v }))
	}
	command(newView(f.t, "counters watch"), "counters", "watch", f.name)
	for _, table := range f.tables {
		command(newRowView(f.t, table), "results", f.name, table.name, "--watch")
	}

	client, plain := newView(f.t, "counters.Subscribe"), newView(f.t, "a plain subscriber")
	a.views = append(a.views, client, plain)
	var following sync.WaitGroup
	f.t.Cleanup(following.Wait)
	following.Go(func() { client.subscribe(f.t.Context(), f.nc, f.name) })

	var newest uint64
	_, err := f.nc.Subscribe(j.Subject("live.counters.>"), func(m *nats.Msg) {
		var at struct{ Position uint64 }
		if json.Unmarshal(m.Data, &at) != nil || at.Position >= newest {
			newest = at.Position
			fmt.Fprintf(plain, "%s\n", m.Data)
		}
	})
	check(f.t, err)
	return a
}

func (v *view) subscribe(ctx context.Context, nc *nats.Conn, job string) {
	for update, err := range counters.Subscribe(ctx, nc, job, "") {
		if err != nil {
			v.t.Errorf("%s: %v", v.who, err)
		}
		for _, c := range update.Counters {
			v.see(c.Group+"\t"+c.Name, c.Total, "")
		}
	}
}

// checkExact waits until every subscriber has the model's totals.
func (a *audience) checkExact() {
	a.fleet.t.Helper()
	for _, v := range a.views {
		a.fleet.settles(func() string {
			if complaint := v.amiss(a.fleet.model); complaint != "" {
				return v.who + ": " + complaint
			}
			return ""
		})
		v.mu.Lock()
		a.fleet.t.Logf("%s: %d updates", v.who, v.seen)
		v.mu.Unlock()
	}
}
