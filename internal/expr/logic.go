package expr

import (
	"fmt"

	"github.com/tallymill/tallymill/mapper/parse"
	"github.com/tallymill/tallymill/reducer/agg"
)

func not(e *Expr) *Expr {
	test := e.truth
	return newCondition(func(r row) truth { return -test(r) }).from("(not "+e.form+")", e)
}

// logic returns "and" or "or", which one operand that is decisive settles.
func logic(a *Expr, op string, b *Expr, decisive truth) *Expr {
	first, second := a.truth, b.truth
	return newCondition(func(r row) truth {
		x := first(r)
		if x == decisive {
			return x
		}
		if y := second(r); y != -decisive {
			return y
		}
		return x
	}).infix(a, op, b)
}

func exists(e *Expr) *Expr {
	test := func(r row) truth { return truthOf(e.text(r).Set) }
	if e.kind == kindNumber {
		test = func(r row) truth {
			_, ok := e.number(r)
			return truthOf(ok)
		}
	}
	return newCondition(test).from("exists("+e.form+")", e)
}

// either returns the kind of a value that may be a or b.
func either(a, b *Expr) (kind, error) {
	switch {
	case a.kind == b.kind, b.kind == kindNil:
		return a.kind, nil
	case a.kind == kindNil:
		return b.kind, nil
	case a.IsCondition() || b.IsCondition():
		return "", fmt.Errorf("%s is %s and %s is %s; make both conditions, or neither", a.brief(), a.kind, b.brief(), b.kind)
	}
	return kindText, nil
}

// choose returns test ? a : b.
func choose(test, a, b *Expr) (*Expr, error) {
	k, err := either(a, b)
	if err != nil {
		return nil, err
	}
	pick := func(r row) *Expr {
		if test.truth(r) == yes {
			return a
		}
		return b
	}
	e := &Expr{
		kind:   k,
		text:   func(r row) parse.Value { return pick(r).text(r) },
		number: func(r row) (agg.Decimal, bool) { return pick(r).number(r) },
		truth:  func(r row) truth { return pick(r).truth(r) },
	}
	if k == kindNil {
		return nilLiteral(), nil
	}
	return e.from("("+test.form+" ? "+a.form+" : "+b.form+")", test, a, b), nil
}

// coalesce returns a ?? b.
func coalesce(a, b *Expr) (*Expr, error) {
	k, err := either(a, b)
	if a.kind == kindText && !a.constant && b.IsCondition() {
		k, err = kindCondition, nil // a JSON flag with a default
	}
	switch {
	case err != nil:
		return nil, err
	case a.kind == kindNil:
		return b, nil
	case a.constant:
		return nil, fmt.Errorf("%s is never missing; put a field before ??", a.brief())
	case k == kindCondition:
		return newCondition(func(r row) truth {
			if t := a.truth(r); t != unknown {
				return t
			}
			return b.truth(r)
		}).infix(a, "??", b), nil
	case k == kindNumber:
		return newNumber(func(r row) (agg.Decimal, bool) {
			if n, ok := a.number(r); ok {
				return n, true
			}
			return b.number(r)
		}).infix(a, "??", b), nil
	}
	e := newText(func(r row) parse.Value {
		if v := a.text(r); v.Set {
			return v
		}
		return b.text(r)
	})
	// Written out, so that a number among the operands is not printed and read again.
	e.number = func(r row) (agg.Decimal, bool) {
		if a.kind == kindNumber {
			if n, ok := a.number(r); ok {
				return n, true
			}
		} else if v := a.text(r); v.Set {
			return toNumber(v)
		}
		return b.number(r)
	}
	return e.infix(a, "??", b), nil
}
