package job

import (
	"fmt"
	"slices"
	"strings"
)

// A Change says in words how a job differs from an earlier form of itself.
type Change struct {
	Added, Removed []string
	// Conflicts are tables whose old and new states would not mean the same.
	Conflicts []string
}

// ChangeTo compares s, whose earlier tables are given too, with what is wanted.
func (s Spec) ChangeTo(wanted Spec, earlier []Table) (c Change) {
	for _, t := range slices.Concat(s.Tables, earlier) {
		if other, ok := wanted.Table(t.Name); ok && t.String() != other.String() {
			c.Conflicts = append(c.Conflicts, fmt.Sprintf("table %s holds %s\nand would get %s", t.Name, t, other))
		}
	}
	c.Added, c.Removed = wanted.beyond(s), s.beyond(wanted)
	return c
}

// Lines says all that differs, of the earlier form.
func (c Change) Lines() []string {
	lines := slices.Clone(c.Conflicts)
	for _, what := range c.Removed {
		lines = append(lines, "it has a "+what)
	}
	for _, what := range c.Added {
		lines = append(lines, "it has no "+what)
	}
	return lines
}

// beyond lists what s has and other has not.
func (s Spec) beyond(other Spec) (list []string) {
	for _, t := range s.Tables {
		if _, ok := other.Table(t.Name); !ok {
			list = append(list, "table "+t.Name)
		}
	}
	for _, c := range s.Counters {
		if !slices.Contains(other.Counters, c) {
			list = append(list, fmt.Sprintf("counter %s of group %s", c.Name, c.Group))
		}
	}
	return list
}

// String says all that gives a table's states their meaning.
func (t Table) String() string {
	text := fmt.Sprintf("(%s) by (%s) from %s", strings.Join(t.Columns, ", "), strings.Join(t.Keys, ", "), t.Meaning)
	if t.Windowed() {
		text += " " + t.Window.String()
	}
	return text
}
