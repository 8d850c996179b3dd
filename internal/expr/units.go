package expr

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/tallymill/tallymill/reducer/agg"
)

// cutUnit splits "1.5 MB" into its number and its unit, which may be empty.
func cutUnit(s string) (n agg.Decimal, unit string, ok bool) {
	digits := strings.TrimRightFunc(s, unicode.IsLetter)
	n, ok = agg.ParseDecimal(strings.TrimSpace(digits))
	return n, s[len(digits):], ok
}

var nanosecond = powerOfTen(-9)

// seconds reads a duration. A bare number is seconds.
func seconds(s string) (agg.Decimal, bool) {
	switch n, unit, ok := cutUnit(s); {
	case ok && unit == "":
		return n, true
	case ok && unit == "d":
		return finite(n.Mul(agg.Int(24 * 60 * 60)))
	}
	d, err := time.ParseDuration(strings.Join(strings.Fields(s), ""))
	if err != nil {
		return agg.Decimal{}, false
	}
	return agg.Int(int64(d / time.Second)).Add(agg.Int(int64(d % time.Second)).Mul(nanosecond)), true
}

// byteCount reads a size. A bare number is bytes.
func byteCount(s string) (agg.Decimal, bool) {
	n, unit, ok := cutUnit(s)
	if !ok {
		return n, false
	}
	// Only the unit is looked up: the library reads "1,5MB" as 15 MB, and rounds down.
	scale, err := humanize.ParseBytes("1" + unit)
	if err != nil {
		return n, false
	}
	return finite(n.Mul(agg.Int(int64(scale))))
}

// unitHint says how to write s as a number, if it is a duration or a size.
func unitHint(s string) string {
	if _, ok := agg.ParseDecimal(strings.TrimSpace(s)); ok {
		return ""
	}
	if _, ok := seconds(s); ok {
		return fmt.Sprintf("; write duration(%q)", s)
	}
	if _, ok := byteCount(s); ok {
		return fmt.Sprintf("; write size(%q)", s)
	}
	return ""
}
