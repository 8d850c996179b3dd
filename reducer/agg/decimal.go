package agg

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/tallymill/tallymill/internal/raw"
)

// A Decimal is a number read from a log. It is exact if it has at most nine
// decimal places and is below 8.5e28 in size, and else a float64. The zero
// value is 0, and equal numbers are equal under ==.
type Decimal struct {
	// nanos is the number in billionths, or else floatMark and a float64's bits.
	nanos int128
}

const (
	places    = 9
	billion   = 1_000_000_000
	floatMark = math.MinInt64
	// Billionths below this have 15 digits, all of which a float64 keeps.
	floatSafe = 1e15
	// decimalExt is the msgpack extension type of a number written as text.
	decimalExt = 1
)

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}

// Int returns n as a Decimal.
func Int(n int64) Decimal {
	nanos := product(uint64(n), billion)
	nanos.hi -= n >> 63 & billion
	return Decimal{nanos}
}

// Uint returns n as a Decimal.
func Uint(n uint64) Decimal { return Decimal{product(n, billion)} }

// Float returns the shortest decimal that reads as f, and whether f is finite.
func Float(f float64) (Decimal, bool) {
	d := fromFloat(f)
	return d, d.Finite()
}

func fromFloat(f float64) Decimal {
	switch size := math.Abs(f); {
	case size < floatSafe/billion:
		if n := math.RoundToEven(size * billion); n/billion == size {
			return Decimal{int128{lo: uint64(n)}.negatedIf(f < 0)}
		}
	case size < 1<<53 && f == math.Trunc(f):
		return Int(int64(f))
	case size < 1e29:
		var buffer [32]byte
		if d, exact, _ := scan(raw.String(strconv.AppendFloat(buffer[:0], f, 'e', -1, 64))); exact {
			return d
		}
	}
	return Decimal{int128{math.Float64bits(f), floatMark}}
}

// ParseDecimal reads a number with an optional sign, fraction, exponent and
// surrounding blanks. It refuses anything else, and what overflows a float64.
func ParseDecimal(text string) (Decimal, bool) {
	if len(text) == 0 || len(text) > 19 {
		return parseAny(text)
	}
	var n uint64
	for i := range len(text) {
		digit := text[i] - '0'
		if digit > 9 {
			return parseFraction(text, n, i)
		}
		n = n*10 + uint64(digit)
	}
	return Uint(n), true
}

// parseFraction goes on from a short text's first digits, which spell whole.
func parseFraction(text string, whole uint64, at int) (Decimal, bool) {
	fraction := text[at+1:]
	if text[at] != '.' || len(fraction) == 0 || len(fraction) > places {
		return parseAny(text)
	}
	for i := range len(fraction) {
		digit := fraction[i] - '0'
		if digit > 9 {
			return parseAny(text)
		}
		whole = whole*10 + uint64(digit)
	}
	return Decimal{product(whole, powersOfTen[places-len(fraction)])}, true
}

func parseAny(text string) (Decimal, bool) {
	text = strings.TrimSpace(text)
	d, exact, valid := scan(text)
	if exact || !valid {
		return d, valid
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return Decimal{}, false
	}
	return Float(f)
}

func cutSign(text string) (rest string, negative bool) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[1:], text[0] == '-'
	}
	return text, false
}

func cutDigits(text string) (digits, rest string) {
	n := 0
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return text[:n], text[n:]
}

// scan checks a number's syntax, and returns the number if it is exact.
func scan(text string) (d Decimal, exact, valid bool) {
	text, negative := cutSign(text)
	whole, text := cutDigits(text)
	fraction, exponent := "", int64(0)
	if text != "" && text[0] == '.' {
		fraction, text = cutDigits(text[1:])
	}
	if len(text) > 1 && text[0]|0x20 == 'e' {
		unsigned, _ := cutSign(text[1:])
		if digits, rest := cutDigits(unsigned); digits != "" {
			exponent, _ = strconv.ParseInt(text[1:len(text)-len(rest)], 10, 32) // clamped if out of range
			text = rest
		}
	}
	if text != "" || whole == "" && fraction == "" {
		return Decimal{}, false, false
	}
	var nanos int128
	left, fits := int64(len(whole))+exponent+places, true // digits down to the last place
	for _, digits := range [...]string{whole, fraction} {
		for i := 0; i < len(digits) && fits; i, left = i+1, left-1 {
			if fits = digits[i] == '0'; left > 0 {
				nanos, fits = nanos.times(10)
				nanos = nanos.add(int128{lo: uint64(digits[i] - '0')})
			}
		}
	}
	for ; left > 0 && fits && nanos != (int128{}); left -= places {
		nanos, fits = nanos.times(powersOfTen[min(left, places)])
	}
	return Decimal{nanos.negatedIf(negative)}, fits && inRange(nanos), true
}

func inRange(nanos int128) bool { return uint64(nanos.abs().hi) < 1<<62 }

func (d Decimal) exact() bool { return d.nanos.hi != floatMark }

// Finite reports whether d is a number, which it is unless arithmetic has
// overflowed a float64.
func (d Decimal) Finite() bool { return d.exact() || d.nanos.lo>>52&0x7ff != 0x7ff }

// Float64 returns the nearest float64.
func (d Decimal) Float64() float64 {
	if n := int64(d.nanos.lo); d.nanos.hi == n>>63 && -1<<53 < n && n < 1<<53 {
		return float64(n) / billion
	}
	if !d.exact() {
		return math.Float64frombits(d.nanos.lo)
	}
	if n, ok := d.Int64(); ok {
		return float64(n)
	}
	var buffer [48]byte
	f, _ := strconv.ParseFloat(raw.String(d.Append(buffer[:0])), 64) // always a number
	return f
}

// whole returns the size of d, and whether that is an integer of 64 bits.
func (d Decimal) whole() (uint64, bool) {
	if !d.exact() {
		return 0, false
	}
	n, rest := d.nanos.abs().divide(billion)
	return n.lo, n.hi == 0 && rest == 0
}

// Int64 returns d and true if it is an integer that fits, and else 0 and false.
func (d Decimal) Int64() (int64, bool) {
	switch n, ok := d.whole(); {
	case ok && d.nanos.hi < 0 && n <= 1<<63:
		return -int64(n), true
	case ok && n < 1<<63:
		return int64(n), true
	}
	return 0, false
}

// Compare returns -1, 0 or 1 as d is less than, equal to or greater than e.
func (d Decimal) Compare(e Decimal) int {
	switch {
	case d == e:
		return 0
	case !d.exact() || !e.exact():
		if order := cmp.Compare(d.Float64(), e.Float64()); order != 0 || !d.Finite() {
			return order
		}
		return d.rat().Cmp(e.rat())
	case d.nanos.less(e.nanos):
		return -1
	}
	return 1
}

// rat returns the number that a finite d prints as.
func (d Decimal) rat() *big.Rat {
	r, _ := new(big.Rat).SetString(d.String())
	return r
}

// Add returns d+e, exactly if both are exact and the result can be.
func (d Decimal) Add(e Decimal) Decimal {
	if sum := d.nanos.add(e.nanos); d.exact() && e.exact() && inRange(sum) {
		return Decimal{sum}
	}
	return fromFloat(d.Float64() + e.Float64())
}

// Sub returns d-e, exactly if both are exact and the result can be.
func (d Decimal) Sub(e Decimal) Decimal {
	if e.exact() {
		return d.Add(Decimal{e.nanos.negatedIf(true)})
	}
	return fromFloat(d.Float64() - e.Float64())
}

// Mul returns d*e, exactly if both are exact and the result can be.
func (d Decimal) Mul(e Decimal) Decimal {
	if d.exact() && e.exact() {
		a, b := d.nanos.abs(), e.nanos.abs()
		if a.less(b) {
			a, b = b, a
		}
		// With a = aw*billion + af, and b alike, a*b/billion is a*bw + aw*bf + af*bf/billion.
		aw, af := a.divide(billion)
		bw, bf := b.divide(billion)
		high, highFits := a.times(bw.lo)
		middle, _ := aw.times(bf) // less than a
		nanos := high.add(middle).add(int128{lo: af * bf / billion})
		if bw.hi == 0 && highFits && af*bf%billion == 0 && inRange(nanos) {
			return Decimal{nanos.negatedIf(d.nanos.hi^e.nanos.hi < 0)}
		}
	}
	return fromFloat(d.Float64() * e.Float64())
}

// String returns d as JSON writes a number, with no needless digits.
func (d Decimal) String() string { return string(d.Append(make([]byte, 0, 48))) }

// Append appends what String returns to b.
func (d Decimal) Append(b []byte) []byte {
	if !d.exact() {
		f, format := math.Float64frombits(d.nanos.lo), byte('f')
		if size := math.Abs(f); size < 1e-6 || size >= 1e21 {
			format = 'e'
		}
		return strconv.AppendFloat(b, f, format, -1, 64)
	}
	if d.nanos.hi < 0 {
		b = append(b, '-')
	}
	whole, fraction := d.nanos.abs().divide(billion)
	if whole.hi == 0 {
		b = strconv.AppendUint(b, whole.lo, 10)
	} else {
		b = whole.big().Append(b, 10)
	}
	if fraction == 0 {
		return b
	}
	point := len(b)
	b = strconv.AppendUint(b, billion+fraction, 10) // the leading 1 keeps the zeros
	b[point] = '.'
	return bytes.TrimRight(b, "0")
}

// EncodeMsgpack writes an integer or a float if that loses no digit, and else
// the text of d as extension type 1.
func (d Decimal) EncodeMsgpack(e *msgpack.Encoder) error {
	if n, ok := d.whole(); ok && d.nanos.hi >= 0 {
		return e.EncodeUint(n)
	}
	if n, ok := d.Int64(); ok {
		return e.EncodeInt(n)
	}
	if f := d.Float64(); !d.exact() || math.Abs(f) < 1e21 && fromFloat(f) == d {
		return e.EncodeFloat64(f)
	}
	text := d.Append(nil)
	if err := e.EncodeExtHeader(decimalExt, len(text)); err != nil {
		return err
	}
	_, err := e.Writer().Write(text)
	return err
}

var errNotDecimal = errors.New("the msgpack value is not a number")

// DecodeMsgpack reads what EncodeMsgpack writes.
func (d *Decimal) DecodeMsgpack(r *msgpack.Decoder) error {
	switch c, err := r.PeekCode(); {
	case err != nil:
		return err
	case c == msgpcode.Uint64:
		n, err := r.DecodeUint64()
		*d = Uint(n)
		return err
	case c == msgpcode.Float, c == msgpcode.Double:
		f, err := r.DecodeFloat64()
		*d = fromFloat(f)
		return err
	case !msgpcode.IsExt(c):
		n, err := r.DecodeInt64()
		*d = Int(n)
		return err
	}
	text := make([]byte, 48)
	id, n, err := r.DecodeExtHeader()
	if err != nil || id != decimalExt || n < 0 || n > len(text) {
		return cmp.Or(err, errNotDecimal)
	}
	if err := r.ReadFull(text[:n]); err != nil {
		return err
	}
	var ok bool
	if *d, ok = ParseDecimal(raw.String(text[:n])); !ok {
		return errNotDecimal
	}
	return nil
}
