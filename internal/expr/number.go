package expr

import (
	"fmt"
	"math"

	"github.com/tallymill/tallymill/reducer/agg"
)

const maxPlaces = 9

var (
	zero, one, two = agg.Int(0), agg.Int(1), agg.Int(2)
	millionth      = powerOfTen(-6)
)

type operation = func(a, b agg.Decimal) (agg.Decimal, bool)

var operations = map[string]operation{
	"+": func(a, b agg.Decimal) (agg.Decimal, bool) { return finite(a.Add(b)) },
	"-": func(a, b agg.Decimal) (agg.Decimal, bool) { return finite(a.Sub(b)) },
	"*": func(a, b agg.Decimal) (agg.Decimal, bool) { return finite(a.Mul(b)) },
	"/": divide,
	"%": remainder,
}

func arithmeticOperand(op string) check {
	return func(e *Expr) error {
		err := e.asNumber()
		if err != nil && op == "+" && e.kind == kindText {
			return fmt.Errorf("%w; to join text use concat(a, b)", err)
		}
		return err
	}
}

func arithmetic(a *Expr, op string, b *Expr) *Expr {
	return mapNumbers(a, b, operations[op]).infix(a, op, b)
}

// mapNumber makes a function of one number, which is missing if that is.
func mapNumber(f func(agg.Decimal) agg.Decimal) func([]*Expr) *Expr {
	return func(args []*Expr) *Expr {
		a := args[0].number
		return newNumber(func(r row) (agg.Decimal, bool) {
			if x, ok := a(r); ok {
				return finite(f(x))
			}
			return zero, false
		})
	}
}

// mapNumbers applies f to two numbers, and is missing if either is.
func mapNumbers(a, b *Expr, f operation) *Expr {
	left, right := a.number, b.number
	return newNumber(func(r row) (agg.Decimal, bool) {
		if x, ok := left(r); ok {
			if y, ok := right(r); ok {
				return f(x, y)
			}
		}
		return zero, false
	})
}

func finite(d agg.Decimal) (agg.Decimal, bool) { return d, d.Finite() }

func sign(d agg.Decimal) int { return d.Compare(zero) }

func powerOfTen(n int) agg.Decimal {
	d, _ := agg.Float(math.Pow10(n))
	return d
}

// integers returns a and b if Go can divide them.
func integers(a, b agg.Decimal) (x, y int64, ok bool) {
	x, xOK := a.Int64()
	y, yOK := b.Int64()
	return x, y, xOK && yOK && y != 0 && (x != math.MinInt64 || y != -1)
}

// exactBelow is where a float64 stops holding every integer.
const exactBelow = 1 << 53

func divide(a, b agg.Decimal) (agg.Decimal, bool) {
	if x, y, ok := integers(a, b); ok && x%y == 0 {
		return agg.Int(x / y), true
	}
	q := a.Float64() / b.Float64()
	if math.IsInf(q, 0) || math.IsNaN(q) {
		return zero, false
	}
	// Floats make 0.3 / 0.1 just under 3, so a short decimal that fits is preferred.
	if m := math.Round(q * 1e6); math.Abs(m) < exactBelow {
		if short := agg.Int(int64(m)).Mul(millionth); short.Mul(b).Compare(a) == 0 {
			return short, true
		}
	}
	return agg.Float(q)
}

// floorDivide returns the greatest whole n for which n * b is at most a. b is above 0.
func floorDivide(a, b agg.Decimal) agg.Decimal {
	if x, y, ok := integers(a, b); ok {
		if x%y < 0 {
			return agg.Int(x/y - 1)
		}
		return agg.Int(x / y)
	}
	// A float has 15 digits and a Decimal 38, so each round divides what the last left.
	n, rest := zero, a
	for range 3 {
		estimate := math.Floor(rest.Float64() / b.Float64())
		step, ok := agg.Float(estimate)
		if !ok {
			return step // which callers find not to be finite
		}
		if n = n.Add(step); math.Abs(estimate) < 1e15 {
			break
		}
		rest = a.Sub(n.Mul(b))
	}
	// The float may have been rounded across a whole number.
	if n.Mul(b).Compare(a) > 0 {
		return n.Sub(one)
	}
	if next := n.Add(one); next.Mul(b).Compare(a) <= 0 {
		return next
	}
	return n
}

// remainder has the sign of a, as in awk and SQL.
func remainder(a, b agg.Decimal) (agg.Decimal, bool) {
	if x, y, ok := integers(a, b); ok {
		return agg.Int(x % y), true
	}
	below, ok := bucket(abs(a), abs(b))
	return withSign(abs(a).Sub(below), a), ok
}

func bucket(x, width agg.Decimal) (agg.Decimal, bool) {
	if sign(width) <= 0 {
		return zero, false
	}
	return finite(floorDivide(x, width).Mul(width))
}

// withSign returns d, negated if of is negative.
func withSign(d, of agg.Decimal) agg.Decimal {
	if sign(of) < 0 {
		return zero.Sub(d)
	}
	return d
}

func abs(x agg.Decimal) agg.Decimal      { return withSign(x, x) }
func floor(x agg.Decimal) agg.Decimal    { return floorDivide(x, one) }
func ceil(x agg.Decimal) agg.Decimal     { return zero.Sub(floor(zero.Sub(x))) }
func truncate(x agg.Decimal) agg.Decimal { return withSign(floor(abs(x)), x) }

// round takes halves away from zero.
func round(args []*Expr) *Expr {
	places := 0
	if len(args) > 1 {
		places, _ = args[1].count(nil)
	}
	step := powerOfTen(-places)
	return mapNumber(func(x agg.Decimal) agg.Decimal {
		if _, isWhole := x.Int64(); isWhole && places >= 0 {
			return x
		}
		down, ok := bucket(abs(x), step)
		switch {
		case !ok: // too large to have such places
			return x
		case abs(x).Sub(down).Mul(two).Compare(step) >= 0:
			return withSign(down.Add(step), x)
		}
		return withSign(down, x)
	})(args)
}

// extreme makes min, for the order -1, or max, for 1.
func extreme(order int) func([]*Expr) *Expr {
	return func(args []*Expr) *Expr {
		return newNumber(func(r row) (best agg.Decimal, ok bool) {
			for i, arg := range args {
				n, ok := arg.number(r)
				if !ok {
					return zero, false
				}
				if i == 0 || n.Compare(best) == order {
					best = n
				}
			}
			return best, true
		})
	}
}
