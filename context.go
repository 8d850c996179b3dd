package tallymill

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tallymill/tallymill/counters/event"
	"github.com/tallymill/tallymill/internal/keytable"
	"github.com/tallymill/tallymill/internal/raw"
	"github.com/tallymill/tallymill/internal/tuple"
	"github.com/tallymill/tallymill/reducer/window"
)

// A Context is how a map function emits values of type V and counts. It is
// valid only during the call that it was passed to.
type Context[V any] struct {
	records   *keytable.Batch[V]
	plain     bool // a key is one field, and has no window
	keyFields int
	key       []byte

	windows *window.Finder // nil without windows
	line    lineTime

	tally  *event.Tally
	slots  []int   // by declared counter: its slot in tally plus one, or 0
	counts []count // the current line's, held back until it has succeeded
	misuse error
}

type count struct {
	slot int
	n    int64
}

// Emit adds value to a key's aggregate. It does not allocate for a key that it
// knows. Whatever value refers to must not be changed afterwards.
func (c *Context[V]) Emit(key string, value V) {
	if c.plain {
		c.records.Add(key, value)
	} else {
		c.EmitTuple(value, key)
	}
}

// EmitTuple is Emit for a key with the fields that [Keys] named. Each field is
// a column of the results, which are sorted field by field.
func (c *Context[V]) EmitTuple(value V, fields ...string) {
	if len(fields) != c.keyFields {
		c.misuse = fmt.Errorf("a key with %d fields was emitted, and the job's has %d; name them with tallymill.Keys, and emit with EmitTuple", len(fields), c.keyFields)
		return
	}
	if c.key = c.key[:0]; c.windows != nil {
		c.key = window.AppendStart(c.key, 0)
	}
	if len(fields) == 1 {
		c.key = append(c.key, fields[0]...)
	} else {
		c.key = tuple.Append(c.key, fields...)
	}
	switch {
	case c.windows == nil:
		c.records.Add(raw.String(c.key), value)
	case !c.line.timed:
		c.misuse = cmp.Or(c.misuse, errors.New("the job has windows, so At must be called for a line before it emits"))
	default:
		c.line.emitted = true
		for _, start := range c.windows.Starts(c.line.time) {
			window.AppendStart(c.key[:0], start)
			c.records.Add(raw.String(c.key), value)
		}
	}
}

type lineTime struct {
	time           int64
	timed, emitted bool
}

// At tells the time of the current line, which picks the windows of all that it
// emits. Call it once, and also for lines that emit nothing: their times finish
// windows too.
func (c *Context[V]) At(t time.Time) {
	switch nanos := t.UnixNano(); {
	case c.windows == nil:
		c.misuse = errors.New("the job has no windows for At to pick; give it the option tallymill.Window")
	case c.line.timed:
		c.misuse = errors.New("a line has one time, and At was called twice")
	case !window.InRange(nanos) || !time.Unix(0, nanos).Equal(t):
		c.misuse = fmt.Errorf("the time %s is not between the years 1700 and 2240", t)
	default:
		c.line = lineTime{time: nanos, timed: true}
	}
}

// Count adds n, which may be negative, to a declared counter.
func (c *Context[V]) Count(counter Counter, n int64) {
	if counter.id == nil {
		c.misuse = errors.New("a Counter was used that tallymill.Counters did not declare")
		return
	}
	for len(c.slots) <= counter.index {
		c.slots = append(c.slots, 0)
	}
	if c.slots[counter.index] == 0 {
		c.slots[counter.index] = c.tally.Slot(counter.id.Group, counter.id.Name) + 1
	}
	c.counts = append(c.counts, count{c.slots[counter.index] - 1, n})
}

// CountNamed adds n to a counter that is named at run time. A job can have
// 10,000 such names; what is counted under others adds up in the counter
// "(overflow)" of their group.
func (c *Context[V]) CountNamed(group, name string, n int64) {
	if event.Reserved(group) {
		c.misuse = reserved(strings.Clone(group))
		return
	}
	c.counts = append(c.counts, count{c.tally.Slot(group, name), n})
}

func reserved(group string) error {
	return fmt.Errorf("the counter group %s is Tallymill's own; choose another name", group)
}
