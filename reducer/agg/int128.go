package agg

import (
	"math/big"
	"math/bits"
)

// An int128 is an integer in two's complement. Its arithmetic wraps.
type int128 struct {
	lo uint64
	hi int64
}

func product(a, b uint64) int128 {
	hi, lo := bits.Mul64(a, b)
	return int128{lo, int64(hi)}
}

func (a int128) add(b int128) int128 {
	lo, carry := bits.Add64(a.lo, b.lo, 0)
	return int128{lo, a.hi + b.hi + int64(carry)}
}

func (a int128) negatedIf(negate bool) int128 {
	if !negate {
		return a
	}
	lo, borrow := bits.Sub64(0, a.lo, 0)
	return int128{lo, -a.hi - int64(borrow)}
}

func (a int128) abs() int128 { return a.negatedIf(a.hi < 0) }

func (a int128) less(b int128) bool { return a.hi < b.hi || a.hi == b.hi && a.lo < b.lo }

// times multiplies a, which must not be negative, and reports whether the
// product is below 2^126.
func (a int128) times(n uint64) (int128, bool) {
	carry, lo := bits.Mul64(a.lo, n)
	over, hi := bits.Mul64(uint64(a.hi), n)
	hi, carry = bits.Add64(hi, carry, 0)
	return int128{lo, int64(hi)}, over|carry|hi>>62 == 0
}

// divide returns the quotient and remainder of a, which must not be negative.
func (a int128) divide(n uint64) (int128, uint64) {
	if a.hi == 0 {
		return int128{lo: a.lo / n}, a.lo % n
	}
	lo, rest := bits.Div64(uint64(a.hi)%n, a.lo, n)
	return int128{lo, int64(uint64(a.hi) / n)}, rest
}

func (a int128) big() *big.Int {
	n := big.NewInt(a.hi)
	return n.Add(n.Lsh(n, 64), new(big.Int).SetUint64(a.lo))
}
