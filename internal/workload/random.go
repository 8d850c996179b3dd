package workload

import (
	"math"
	"math/bits"
)

// rng is SplitMix64, so that the output does not depend on the Go release.
type rng uint64

func (r *rng) next() uint64 {
	*r += 0x9e3779b97f4a7c15
	z := uint64(*r)
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// intn returns a number in [0, n).
func (r *rng) intn(n int) int {
	hi, _ := bits.Mul64(r.next(), uint64(n))
	return int(hi)
}

// skewed returns a number below 2^(lo+spread+1), bell-shaped on a log scale,
// as sizes and latencies are.
func (r *rng) skewed(lo, spread int) int {
	base := 1 << (lo + bits.OnesCount64(r.next()>>(64-spread)))
	return base + r.intn(base)
}

func (r *rng) pick(s ...string) string { return s[r.intn(len(s))] }

func (r *rng) appendChars(b []byte, alphabet string, n int) []byte {
	for ; n > 0; n-- {
		b = append(b, alphabet[r.intn(len(alphabet))])
	}
	return b
}

const (
	hex    = "0123456789abcdef"
	base36 = "0123456789abcdefghijklmnopqrstuvwxyz"
)

// dist draws weighted values in constant time (Walker's alias method).
type dist[T any] struct {
	values []T
	slots  []slot
}

type slot struct{ keep, alias uint32 }

func weighted[T any](values []T, weights ...float64) dist[T] {
	var sum float64
	for _, w := range weights {
		sum += w
	}
	p := make([]float64, len(values))
	slots := make([]slot, len(values))
	var small, large []int
	for i, w := range weights {
		slots[i].alias = uint32(i)
		if p[i] = w * float64(len(p)) / sum; p[i] < 1 {
			small = append(small, i)
		} else {
			large = append(large, i)
		}
	}
	for len(small) > 0 && len(large) > 0 {
		s, l := small[len(small)-1], large[len(large)-1]
		small = small[:len(small)-1]
		slots[s] = slot{uint32(p[s] * math.MaxUint32), uint32(l)}
		if p[l] -= 1 - p[s]; p[l] < 1 {
			large, small = large[:len(large)-1], append(small, l)
		}
	}
	return dist[T]{values, slots}
}

// zipf gives values[i] the weight 1/(i+offset). A larger offset flattens the head.
func zipf[T any](values []T, offset float64) dist[T] {
	weights := make([]float64, len(values))
	for i := range weights {
		weights[i] = 1 / (float64(i) + offset)
	}
	return weighted(values, weights...)
}

func (d dist[T]) draw(r *rng) T {
	i := r.intn(len(d.slots))
	if s := d.slots[i]; uint32(r.next()) >= s.keep {
		i = int(s.alias)
	}
	return d.values[i]
}

// distinct calls f until it has returned n different strings.
func distinct(n int, f func(rank int) string) []string {
	out := make([]string, 0, n)
	seen := make(map[string]bool, n)
	for len(out) < n {
		if s := f(len(out)); !seen[s] {
			seen[s] = true
			out = append(out, s)
		}
	}
	return out
}
