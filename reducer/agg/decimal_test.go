package agg

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func decimal(t testing.TB, text string) Decimal {
	t.Helper()
	d, ok := ParseDecimal(text)
	if !ok {
		t.Fatalf("%q does not parse", text)
	}
	return d
}

func randomDecimal(r *rand.Rand) Decimal {
	d, _ := ParseDecimal(fmt.Sprintf("%de%d", int64(r.Uint64())>>r.IntN(64), r.IntN(22)-11))
	return d
}

// held returns the Decimal that must hold n, if n can be held exactly.
func held(n *big.Rat) (Decimal, bool) {
	nanos := new(big.Rat).Mul(n, big.NewRat(billion, 1))
	if !nanos.IsInt() || nanos.Num().BitLen() > 126 {
		return Decimal{}, false
	}
	hi, lo := new(big.Int).DivMod(nanos.Num(), new(big.Int).Lsh(big.NewInt(1), 64), new(big.Int))
	return Decimal{int128{lo.Uint64(), hi.Int64()}}, true
}

func TestDecimalText(t *testing.T) {
	for text, want := range map[string]string{
		"007": "7", "\t +1.50 \t": "1.5", "-0": "0", "-.5": "-0.5", "5.": "5", "1E3": "1000", "1e-9": "0.000000001",
		"1e-10": "1e-10", "0e99999999999": "0", "1e300": "1e+300", "1.0000000000000": "1", "0.1234567891": "0.1234567891",
		"18446744073709551615":            "18446744073709551615",
		"-9223372036854775808":            "-9223372036854775808",
		"18446744073709551615.000000001":  "18446744073709551615.000000001",
		"-123456789012345678901234567890": "-1.2345678901234568e+29",
	} {
		if got := decimal(t, text).String(); got != want {
			t.Errorf("%q prints as %s, want %s", text, got, want)
		}
	}
}

func FuzzParseDecimal(f *testing.F) {
	for _, text := range []string{"", " ", "-", ".", "1e", "1e+", "e1", "NaN", "Inf", "0x10", "1_0", "1,5", "1 2", "--1", "1e999",
		"12.5", "9999999999999999999", "0.10000000000000000001", "8.507059173023461586584365185794205e28", "-1e-400"} {
		f.Add(text)
	}
	syntax := regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
	f.Fuzz(func(t *testing.T, text string) {
		d, ok := ParseDecimal(text)
		text = strings.TrimSpace(text)
		float, err := strconv.ParseFloat(text, 64)
		if ok != (err == nil && syntax.MatchString(text)) || ok && d.Float64() != float {
			t.Fatalf("%q gives %v, %v; strconv gives %v, %v", text, d, ok, float, err)
		}
		if !ok || float == 0 {
			return
		}
		if n, valid := new(big.Rat).SetString(text); valid {
			if want, exact := held(n); exact && d != want {
				t.Fatalf("%q gives %v, want %v", text, d, want)
			}
		}
		if again, decoded := decimal(t, d.String()), throughMsgpack(t, d); again != d || decoded != d {
			t.Fatalf("%v comes back as %v from text and %v from msgpack", d, again, decoded)
		}
	})
}

func TestDecimalAgreesWithBig(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 10_000 {
		a, b := randomDecimal(r), randomDecimal(r)
		x, y := a.rat(), b.rat()
		for _, op := range []struct {
			name  string
			got   Decimal
			want  *big.Rat
			float float64
		}{
			{"+", a.Add(b), new(big.Rat).Add(x, y), a.Float64() + b.Float64()},
			{"-", a.Sub(b), new(big.Rat).Sub(x, y), a.Float64() - b.Float64()},
			{"*", a.Mul(b), new(big.Rat).Mul(x, y), a.Float64() * b.Float64()},
		} {
			want, exact := held(op.want)
			if !exact || !a.exact() || !b.exact() {
				want = decimal(t, fmt.Sprint(op.float))
			}
			if op.got != want || throughMsgpack(t, want) != want {
				t.Fatalf("%v %s %v is %v, want %v", a, op.name, b, op.got, want)
			}
		}
		near, _ := Float(a.Float64())
		if a.Compare(b) != x.Cmp(y) || a.Compare(near) != x.Cmp(near.rat()) {
			t.Fatalf("%v compares wrongly with %v or %v", a, b, near)
		}
		if n, ok := a.Int64(); ok != (x.IsInt() && x.Num().IsInt64()) || ok && Int(n) != a {
			t.Fatalf("%v as an integer is %d, %v", a, n, ok)
		}
	}
}

func TestOverflowIsNotFinite(t *testing.T) {
	huge := decimal(t, "1e308")
	_, nan := Float(math.NaN())
	if _, inf := Float(math.Inf(-1)); inf || nan || huge.Add(huge).Finite() || !huge.Finite() {
		t.Error("Finite is wrong about NaN, -Inf, 2e308 or 1e308")
	}
}

func BenchmarkParseDecimal(b *testing.B) {
	for _, text := range []string{"1234", "12.345", "-12", "0.30000000000000004"} {
		b.Run(text, func(b *testing.B) {
			for b.Loop() {
				ParseDecimal(text)
			}
		})
	}
}
