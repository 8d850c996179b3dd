package logjob

import (
	"fmt"

	"github.com/tallymill/tallymill/internal/words"
	"github.com/tallymill/tallymill/mapper/parse"
)

// A splitter cuts a field into words.
type splitter struct {
	from int // slot
	each func(text string, do func(word string))
}

func newSplitter(at string, from int) (*splitter, error) {
	if character, ok := map[string]string{"space": " ", "tab": "\t", `\t`: "\t"}[at]; ok {
		at = character
	}
	s := &splitter{from: from}
	switch {
	case at == "" || at == "whitespace":
		s.each = func(text string, do func(string)) {
			for word := range words.Of(text) {
				do(word)
			}
		}
	case at == "unicode":
		s.each = func(text string, do func(string)) {
			for word := range parse.UnicodeWords(text) {
				do(word)
			}
		}
	case len(at) == 1:
		s.each = func(text string, do func(string)) {
			for word := range words.Between(text, at[0]) {
				do(word)
			}
		}
	default:
		return nil, fmt.Errorf("cannot split at %q; use whitespace, unicode, space, tab or one ASCII character", at)
	}
	return s, nil
}
