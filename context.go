package tallymill

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tallymill/tallymill/counters/event"
	"github.com/tallymill/tallymill/internal/keytable"
	"github.com/tallymill/tallymill/internal/raw"
	"github.com/tallymill/tallymill/internal/tuple"
)

// A Context is how a map function emits values of type V and counts. It is
// valid only during the call that it was passed to.
type Context[V any] struct {
	records   *keytable.Batch[V]
	keyFields int
	key       []byte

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
	if c.keyFields != 1 {
		c.wrongKey(1)
	}
	c.records.Add(key, value)
}

// EmitTuple is Emit for a key with the fields that [Keys] named. Each field is
// a column of the results, which are sorted field by field.
func (c *Context[V]) EmitTuple(value V, fields ...string) {
	switch {
	case len(fields) != c.keyFields:
		c.wrongKey(len(fields))
	case len(fields) == 1:
		c.records.Add(fields[0], value)
	default:
		c.key = tuple.Append(c.key[:0], fields...)
		c.records.Add(raw.String(c.key), value)
	}
}

func (c *Context[V]) wrongKey(fields int) {
	c.misuse = fmt.Errorf("a key with %d fields was emitted, and the job's has %d; name them with tallymill.Keys, and emit with EmitTuple", fields, c.keyFields)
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
