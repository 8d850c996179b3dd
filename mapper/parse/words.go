package parse

import (
	"iter"
	"strings"
	"unicode"

	"github.com/clipperhouse/uax29/v2/words"
)

// UnicodeWords yields the words of text by the rules of UAX #29: the segments
// that hold a letter or a number.
func UnicodeWords(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for segments := words.FromString(text); segments.Next(); {
			if word := segments.Value(); strings.ContainsFunc(word, isWordRune) && !yield(word) {
				return
			}
		}
	}
}

func isWordRune(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }
