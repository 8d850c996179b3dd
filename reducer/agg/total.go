package agg

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// Total adds up Decimals, exactly as long as each of them is exact.
type Total struct{}

// Add implements [Aggregate].
func (Total) Add(state *TotalState, value Decimal) { state.add(value) }

// Merge implements [Aggregate].
func (Total) Merge(state *TotalState, other TotalState) { state.merge(&other) }

// Result implements [Aggregate].
func (Total) Result(state TotalState) Optional[Decimal] {
	if sum, ok := state.decimal(); ok {
		return Optional[Decimal]{sum, state.flags != 0}
	}
	return some(fromFloat(state.over(1)))
}

// A TotalState is a sum that does not depend on the order of its terms.
//
// Exact terms go to an integer of 160 bits. A float's bits are cut into 64-bit
// digits at fixed places, which are summed apart, with no carry between them.
// Only the two highest places that any term has reached are kept, so what is
// dropped is the same in any order.
type TotalState struct {
	nanos   [2]uint64 // billionths, low word first
	highest int32     // the bits above those
	flags   uint8
	place   uint8      // of floats[1]
	floats  *[2]int128 // the sums at place-1 and at place; nil while they are 0
}

const (
	sawValue = 1 << iota
	sawPlusInf
	sawMinusInf
	sawNaN = sawPlusInf | sawMinusInf

	highestPlace = (0x7fe + 52) / 64
)

func (s *TotalState) add(d Decimal) {
	if d.exact() {
		s.addNanos(d.nanos.lo, uint64(d.nanos.hi), int32(d.nanos.hi>>63))
		s.flags |= sawValue
	} else {
		s.addFloat(d.Float64())
	}
}

func (s *TotalState) addNanos(lo, hi uint64, highest int32) {
	var carry uint64
	s.nanos[0], carry = bits.Add64(s.nanos[0], lo, 0)
	s.nanos[1], carry = bits.Add64(s.nanos[1], hi, carry)
	s.highest += highest + int32(carry)
}

func (s *TotalState) addFloat(f float64) {
	s.flags |= sawValue
	exponent, mantissa := math.Float64bits(f)>>52&0x7ff, math.Float64bits(f)&(1<<52-1)
	switch {
	case math.IsNaN(f):
		s.flags |= sawNaN
		return
	case math.IsInf(f, 1):
		s.flags |= sawPlusInf
		return
	case math.IsInf(f, -1):
		s.flags |= sawMinusInf
		return
	case exponent == 0:
		exponent = 1
	default:
		mantissa |= 1 << 52
	}
	// f is mantissa * 2^(exponent-1075), and its leading bit is bit top of a digit.
	place, top := (exponent+52)/64, (exponent+52)%64
	mantissa <<= 11
	low, high := int128{lo: mantissa << (top + 1)}, int128{lo: mantissa >> (63 - top)}
	s.addDigits(uint8(place), low.negatedIf(f < 0), high.negatedIf(f < 0))
}

func (s *TotalState) digits() [2]int128 {
	if s.floats == nil {
		return [2]int128{}
	}
	return *s.floats
}

func (s *TotalState) addDigits(place uint8, low, high int128) {
	if s.floats == nil {
		s.floats = new([2]int128)
	}
	switch digits := s.floats; int(place) - int(s.place) {
	case 0:
		*digits = [2]int128{digits[0].add(low), digits[1].add(high)}
	case -1:
		digits[0] = digits[0].add(high)
	case 1:
		s.place, *digits = place, [2]int128{digits[1].add(low), high}
	default:
		if place > s.place {
			s.place, *digits = place, [2]int128{low, high}
		}
	}
}

func (s *TotalState) merge(other *TotalState) {
	s.flags |= other.flags
	s.addNanos(other.nanos[0], other.nanos[1], other.highest)
	if other.floats != nil {
		s.addDigits(other.place, other.floats[0], other.floats[1])
	}
}

// decimal returns the sum, if it has no float among its terms and can be exact.
func (s *TotalState) decimal() (Decimal, bool) {
	nanos := int128{s.nanos[0], int64(s.nanos[1])}
	return Decimal{nanos}, s.flags&sawNaN == 0 && s.place == 0 && s.digits() == [2]int128{} &&
		int64(s.highest) == nanos.hi>>63 && inRange(nanos)
}

// over returns the float64 nearest to the sum divided by n.
func (s *TotalState) over(n uint64) float64 {
	if flags := s.flags & sawNaN; flags != 0 {
		return [...]float64{sawPlusInf: math.Inf(1), sawMinusInf: math.Inf(-1), sawNaN: math.NaN()}[flags]
	}
	if sum, ok := s.decimal(); ok && n < 1<<32 { // one division, of numbers that a float64 holds
		if size := sum.nanos.abs(); size.hi == 0 && size.lo < 1<<53 {
			return float64(int64(sum.nanos.lo)) / (float64(n) * billion)
		}
		if whole, ok := sum.Int64(); ok && -1<<53 < whole && whole < 1<<53 {
			return float64(whole) / float64(n)
		}
	}
	join := func(hi, lo *big.Int) *big.Int { return hi.Add(hi.Lsh(hi, 64), lo) }
	nanos := join(int128{s.nanos[1], int64(s.highest)}.big(), new(big.Int).SetUint64(s.nanos[0]))
	floats := new(big.Float).SetInt(join(s.digits()[1].big(), s.digits()[0].big()))
	sum, _ := floats.SetMantExp(floats, 64*(int(s.place)-1)-1075).Rat(nil)
	sum.Add(sum, new(big.Rat).SetFrac(nanos, big.NewInt(billion)))
	f, _ := sum.Quo(sum, new(big.Rat).SetUint64(n)).Float64()
	return f
}

// EncodeMsgpack writes the usual sum as a plain number.
func (s TotalState) EncodeMsgpack(e *msgpack.Encoder) error {
	if s.flags == 0 {
		return e.EncodeNil()
	}
	if sum, ok := s.decimal(); ok {
		return sum.EncodeMsgpack(e)
	}
	b := append(make([]byte, 0, 56), s.flags, s.place)
	b = binary.AppendUvarint(b, uint64(uint32(s.highest)))
	b = appendWords(b, s.nanos[:]...)
	for _, digit := range s.digits() {
		b = appendWords(b, digit.lo, uint64(digit.hi))
	}
	return e.EncodeBytes(b)
}

// DecodeMsgpack reads what EncodeMsgpack writes.
func (s *TotalState) DecodeMsgpack(d *msgpack.Decoder) error {
	*s = TotalState{}
	if c := peek(d); c == msgpcode.Nil {
		return d.DecodeNil()
	} else if !msgpcode.IsBin(c) {
		var sum Decimal
		err := sum.DecodeMsgpack(d)
		s.add(sum)
		return err
	}
	u := unpack(d)
	s.flags = uint8(u.varint(sawValue, sawValue|sawNaN))
	s.place = uint8(u.varint(0, highestPlace))
	s.highest = int32(u.varint(0, math.MaxUint32))
	s.nanos = [2]uint64{u.word(), u.word()}
	s.floats = new([2]int128)
	for i := range s.floats {
		s.floats[i] = int128{u.word(), int64(u.word())}
	}
	return u.end()
}

// Average is the mean of Decimals: their [Total], divided and rounded once.
type Average struct{}

// Add implements [Aggregate].
func (Average) Add(state *MeanState, value Decimal) {
	state.count++
	state.sum.add(value)
}

// Merge implements [Aggregate].
func (Average) Merge(state *MeanState, other MeanState) {
	state.count += other.count
	state.sum.merge(&other.sum)
}

// Result implements [Aggregate].
func (Average) Result(state MeanState) Optional[float64] {
	if state.count == 0 {
		return Optional[float64]{}
	}
	return some(state.sum.over(state.count))
}

// Mean is [Average] for Go's own numbers. Its sum never wraps.
type Mean[T Number] struct{ Average }

// Add implements [Aggregate].
func (Mean[T]) Add(state *MeanState, value T) {
	state.count++
	switch isFloat := T(1)/2 != 0; {
	case isFloat:
		state.sum.addFloat(float64(value))
	case value < 0:
		state.sum.add(Int(int64(value)))
	default:
		state.sum.add(Uint(uint64(value)))
	}
}

// A MeanState is a count and a sum.
type MeanState struct {
	count uint64
	sum   TotalState
}

// EncodeMsgpack writes the count and the sum as an array.
func (s MeanState) EncodeMsgpack(e *msgpack.Encoder) error {
	return cmp.Or(e.EncodeArrayLen(2), e.EncodeUint(s.count), s.sum.EncodeMsgpack(e))
}

// DecodeMsgpack reads what EncodeMsgpack writes.
func (s *MeanState) DecodeMsgpack(d *msgpack.Decoder) (err error) {
	if n, err := d.DecodeArrayLen(); err != nil || n != 2 {
		return cmp.Or(err, errCorrupt)
	}
	if s.count, err = d.DecodeUint64(); err != nil || s.count > maxCount {
		return cmp.Or(err, errCorrupt)
	}
	return s.sum.DecodeMsgpack(d)
}
