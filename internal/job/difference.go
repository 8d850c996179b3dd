package job

import (
	"fmt"
	"slices"
	"strings"
)

// Differences says in words how a stored job differs from the one that is wanted.
func (s Spec) Differences(wanted Spec) (list []string) {
	differ := func(format string, args ...any) { list = append(list, fmt.Sprintf(format, args...)) }
	for _, t := range s.Tables {
		switch other, ok := wanted.Table(t.Name); {
		case !ok:
			differ("it has a table %s", t.Name)
		case t.String() != other.String():
			differ("its table %s is %s, not %s", t.Name, t, other)
		}
	}
	for _, t := range wanted.Tables {
		if _, ok := s.Table(t.Name); !ok {
			differ("it has no table %s", t.Name)
		}
	}
	for _, c := range s.Counters {
		if !slices.Contains(wanted.Counters, c) {
			differ("it declares the counter %s of group %s", c.Name, c.Group)
		}
	}
	for _, c := range wanted.Counters {
		if !slices.Contains(s.Counters, c) {
			differ("it does not declare the counter %s of group %s", c.Name, c.Group)
		}
	}
	return list
}

// Table returns the table that has the given name.
func (s Spec) Table(name string) (Table, bool) {
	for _, t := range s.Tables {
		if t.Name == name {
			return t, true
		}
	}
	return Table{}, false
}

func (t Table) String() string {
	return fmt.Sprintf("(%s) by (%s) from %s", strings.Join(t.Columns, ", "), strings.Join(t.Keys, ", "), t.Meaning)
}
