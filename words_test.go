package tallymill_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tallymill/tallymill"
)

func FuzzWordsAndSplit(f *testing.F) {
	var everyByte []byte
	for c := range 256 {
		everyByte = append(everyByte, byte(c), 'x')
	}
	for _, separator := range []byte{0, '\t', ' ', ',', 0x7f, 0x80, 0xff} {
		f.Add(string(everyByte), separator)
		f.Add("", separator)
		for _, n := range []int{1, 7, 8, 9, 63, 64, 65, 128} {
			f.Add(strings.Repeat("x", n), separator)
			f.Add(strings.Repeat("x", n-1)+string([]byte{separator, separator, separator + 1})+" \u00a0é\v", separator)
		}
	}
	f.Fuzz(func(t *testing.T, line string, separator byte) {
		want := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\n\v\f\r", r) })
		if got := slices.Collect(tallymill.Words(line)); !slices.Equal(got, want) {
			t.Errorf("Words(%q) = %q, want %q", line, got, want)
		}
		want = slices.DeleteFunc(strings.Split(line, string([]byte{separator})), func(s string) bool { return s == "" })
		if got := slices.Collect(tallymill.Split(line, separator)); !slices.Equal(got, want) {
			t.Errorf("Split(%q, %q) = %q, want %q", line, separator, got, want)
		}
		for first := range tallymill.Split(line, separator) {
			if first != want[0] {
				t.Errorf("a loop that stops early got %q, want %q", first, want[0])
			}
			break
		}
	})
}
