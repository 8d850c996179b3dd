package tallymill

import (
	"iter"

	"github.com/tallymill/tallymill/internal/words"
)

// Words yields the words of line: what stands between ASCII white space.
// It does not allocate.
func Words(line string) iter.Seq[string] { return words.Of(line) }

// Split yields the pieces of line between separators. An empty string is not a
// word, so it leaves those out. It does not allocate.
func Split(line string, separator byte) iter.Seq[string] { return words.Between(line, separator) }
