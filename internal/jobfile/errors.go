package jobfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tallymill/tallymill/internal/suggest"
)

// A Place is in a file, or in a flag if it has no line.
type Place struct {
	Source       string
	Line, Column int
}

func (p Place) String() string {
	switch {
	case p.Line > 0:
		return fmt.Sprintf("%s:%d:%d", p.Source, p.Line, p.Column)
	case p.Column > 1:
		return fmt.Sprintf("%s, column %d", p.Source, p.Column)
	}
	return p.Source
}

// Flag returns the text that a flag was given.
func Flag(name, value string) Text { return Text{value, Place{Source: "--" + name, Column: 1}} }

// Slice returns a part of t, with the place where that starts.
func (t Text) Slice(from, to int) Text {
	before := t.Value[:from]
	if newline := strings.LastIndexByte(before, '\n'); newline >= 0 && t.At.Line > 0 {
		t.At.Line, before = t.At.Line+strings.Count(before, "\n"), before[newline+1:]
	}
	t.At.Column += utf8.RuneCountInString(before)
	return Text{t.Value[from:to], t.At}
}

// PlaceOf returns the place of a byte of t.
func (t Text) PlaceOf(at int) Place {
	at = min(max(at, 0), len(t.Value))
	return t.Slice(at, at).At
}

// Errors gathers all that is wrong with a job. The zero value is empty.
type Errors struct{ list []placed }

type placed struct {
	at    Place
	cause string
}

// Add notes an error, unless it is already there.
func (e *Errors) Add(at Place, format string, args ...any) {
	if p := (placed{at, fmt.Sprintf(format, args...)}); len(e.list) < 10*maxErrors && !slices.Contains(e.list, p) {
		e.list = append(e.list, p)
	}
}

const maxErrors = 20

// Err returns the errors as one, a line each and in the order of their places,
// or nil.
func (e *Errors) Err() error {
	slices.SortStableFunc(e.list, func(a, b placed) int {
		if a.at.Line == 0 && b.at.Line == 0 { // the columns of flags do not compare
			return 0
		}
		return cmp.Or(cmp.Compare(a.at.Line, b.at.Line), cmp.Compare(a.at.Column, b.at.Column))
	})
	var all []error
	for _, p := range e.list[:min(len(e.list), maxErrors)] {
		all = append(all, fmt.Errorf("%s: %s", p.at, p.cause))
	}
	if len(e.list) > maxErrors {
		all = append(all, errors.New("and more"))
	}
	return errors.Join(all...)
}

// Advise says which of the known names to use in place of a wrong one.
func Advise(name string, known []string) string {
	advice := "use one of " + strings.Join(known, ", ")
	if nearest := suggest.Nearest(name, known); nearest != "" {
		return "did you mean " + nearest + "? Otherwise " + advice
	}
	return advice
}
