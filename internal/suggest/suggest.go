// Package suggest finds the name that a user probably meant.
package suggest

import (
	"strings"
	"unicode/utf8"

	"github.com/hbollon/go-edlib"
)

// maxName is the length past which a name is no slip of the hand.
const maxName = 256

// Nearest returns the known name that is nearest to name, or "" if none is
// near. Letter case is ignored, and the first of equally near names wins.
func Nearest(name string, known []string) string {
	if name == "" || len(name) > maxName {
		return ""
	}
	name = strings.ToLower(name)
	slips := min(max(utf8.RuneCountInString(name)/3, 1), 3)
	nearest, least := "", slips+2
	for _, candidate := range known {
		if candidate == "" || len(candidate) > maxName {
			continue
		}
		if d := distance(name, strings.ToLower(candidate), slips); d < least {
			nearest, least = candidate, d
		}
	}
	return nearest
}

// distance counts the edits from a to b, if there are at most slips of them.
// Failing that, a name that starts or ends the other comes next, then the rest.
func distance(a, b string, slips int) int {
	if utf8.RuneCountInString(a) > utf8.RuneCountInString(b) {
		a, b = b, a
	}
	if d := edlib.OSADamerauLevenshteinDistance(a, b); d <= slips && d < utf8.RuneCountInString(b) {
		return d
	}
	if len(a) >= 3 && (strings.HasPrefix(b, a) || strings.HasSuffix(b, a)) {
		return slips + 1
	}
	return slips + 2
}
