package agg

import (
	"math"
	"strconv"
	"testing"

	"github.com/tallymill/tallymill/internal/wire"
)

// A sample puts an aggregate and some values behind functions that are not generic.
type sample struct {
	add     func(i int)
	encoded func(values int) []byte
	use     func(t *testing.T, stored []byte)
	recode  func(b *testing.B)
}

const sampleValues = 1 << 12

func sampleOf[V, S, R any](a Aggregate[V, S, R], next func() V) sample {
	values := generate(sampleValues, next)
	warm := fold(a, values...)
	return sample{
		add:     func(i int) { a.Add(&warm, values[i%sampleValues]) },
		encoded: func(n int) []byte { return wire.Marshal(new(fold(a, values[:n]...))) },
		use: func(t *testing.T, stored []byte) {
			state, err := wire.Unmarshal[S](stored)
			if err != nil {
				return
			}
			again := throughMsgpack(t, state)
			same(t, "result", wire.Marshal(a.Result(again)), wire.Marshal(a.Result(state)))
			a.Merge(&state, fold(a, values[:3]...))
			a.Merge(&state, again)
			a.Add(&state, values[3])
			a.Result(state)
		},
		recode: func(b *testing.B) {
			var out wire.Buffer
			state, e, r := fold(a, values[0]), wire.NewEncoder(&out), wire.NewReader(nil)
			for b.Loop() {
				out = out[:0]
				_ = wire.Write(e, &state)
				r.Reset(out)
				if err := wire.Read(r, &state); err != nil {
					b.Fatal(err)
				}
			}
		},
	}
}

func samples() map[string]sample {
	r := seeded()
	float := func() float64 { return math.Exp(r.NormFloat64()) }
	integer := func() Decimal { return Int(r.Int64N(1e5)) }
	text := func(n int) func() string { return func() string { return "user" + strconv.Itoa(r.IntN(n)) } }
	return map[string]sample{
		"count":      sampleOf(Count[Decimal]{}, integer),
		"total":      sampleOf(Total{}, integer),
		"mixed":      sampleOf(Total{}, func() Decimal { return randomDecimal(r) }),
		"least":      sampleOf(Least{}, integer),
		"average":    sampleOf(Average{}, integer),
		"mean":       sampleOf(Mean[float64]{}, float),
		"percentile": sampleOf(Percentile(50), float),
		"few":        sampleOf(Distinct{}, text(1000)),
		"many":       sampleOf(Distinct{}, text(1e6)),
		"top":        sampleOf(Top(10), text(1000)),
		"histogram":  sampleOf(Buckets{[]float64{0.1, 0.5, 1, 5, math.Inf(1)}}, float),
		"last":       sampleOf(Last[string]{}, func() Timed[string] { return Timed[string]{r.Int64(), 0, text(10)()} }),
	}
}

func TestStatesAreCheap(t *testing.T) {
	for name, s := range samples() {
		if n := len(s.encoded(1)); n > 64 {
			t.Errorf("%s: one value takes %d bytes", name, n)
		}
		if n := testing.AllocsPerRun(1, func() {
			for i := range sampleValues {
				s.add(i)
			}
		}); n > 0 {
			t.Errorf("%s: adding to a warm state allocates %v times", name, n)
		}
	}
}

func FuzzStoredStates(f *testing.F) {
	all := samples()
	delete(all, "histogram") // it refuses other lengths by a panic, which tables report
	for _, s := range all {
		for _, n := range []int{0, 1, 12} {
			f.Add(s.encoded(n))
		}
	}
	f.Add(all["many"].encoded(sampleValues))
	f.Add([]byte("\xc6\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, stored []byte) {
		for _, s := range all {
			s.use(t, stored)
		}
	})
}

func BenchmarkAggregates(b *testing.B) {
	for name, s := range samples() {
		b.Run("add/"+name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				s.add(i)
			}
		})
		b.Run("recode/"+name, s.recode)
	}
}
