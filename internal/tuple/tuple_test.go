package tuple

import (
	"bytes"
	"slices"
	"testing"
)

func FuzzKeysSortAndSplitAsTheirTuples(f *testing.F) {
	fields := []string{"", "a", "a\x00", "a\x01", "a\x02", "\x01\x02", Missing, "\x00", "\x01\x03\xff"}
	for _, a := range fields {
		for _, b := range fields {
			f.Add(a, b, b, a)
		}
	}
	f.Fuzz(func(t *testing.T, a1, a2, b1, b2 string) {
		a, b := []string{a1, a2}, []string{b1, b2}
		key := Append(nil, a...)
		if got := Split(string(key), 2); !slices.Equal(got, a) {
			t.Errorf("%q came back as %q", a, got)
		}
		if got, want := bytes.Compare(key, Append(nil, b...)), slices.Compare(a, b); got != want {
			t.Errorf("the keys of %q and %q compare as %d, want %d", a, b, got, want)
		}
	})
}
