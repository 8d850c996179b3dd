package workload

import (
	"math/bits"
	"strings"
)

// word returns n pronounceable ASCII letters.
func word(r *rng, n int) string {
	var b []byte
	for vowel := r.intn(4) == 0; len(b) < n; vowel = !vowel || r.intn(10) == 0 {
		if vowel {
			b = r.appendChars(b, "aaaeeeeiiiooouy", 1)
		} else {
			b = r.appendChars(b, "tttnnnssshhrrrddllccmmwfgpbvkjxz", 1+r.intn(5)/4)
		}
	}
	return string(b[:n])
}

// vocabulary returns 500,000 words, the most frequent and shortest first.
// About 4% are not ASCII.
func vocabulary(r *rng) []string {
	common := strings.Fields(`the of and to a in is that for it was on with as be at by this not
		from or have an are but error all request user world time hello`)
	accents := []rune("éèüöäñçøåł")
	return distinct(500_000, func(rank int) string {
		if rank < len(common) {
			return common[rank]
		}
		n := 2 + r.intn(1+bits.Len(uint(rank))/3) + r.intn(1+bits.Len(uint(rank))/3)
		if r.intn(50) == 0 {
			n += r.intn(10)
		}
		w := []rune(word(r, n))
		switch r.intn(100) {
		case 0, 1:
			w[r.intn(n)] = accents[r.intn(len(accents))]
		case 2:
			for i := range w {
				w[i] = 'а' + rune(r.intn(32)) // Cyrillic
			}
		case 3:
			w = w[:1+n/3]
			for i := range w {
				w[i] = '一' + rune(r.intn(3000)) // CJK
			}
		}
		return string(w)
	})
}

// watchList returns "hello" and 999 other words of at least five letters.
func watchList(r *rng) []string {
	vocab := vocabulary(r)
	return distinct(1000, func(rank int) string {
		for rank > 0 {
			if w := vocab[100+r.intn(50_000)]; len([]rune(w)) >= 5 {
				return w
			}
		}
		return "hello"
	})
}

// sentence makes lines of 5 to 20 tokens, separated by single spaces.
func sentence(r *rng, token generator) generator {
	return func(b []byte) []byte {
		for n := 4 + r.intn(16); n > 0; n-- {
			b = append(token(b), ' ')
		}
		return token(b)
	}
}

func words(r *rng) generator {
	vocab := zipf(vocabulary(r), 1)
	return sentence(r, func(b []byte) []byte { return append(b, vocab.draw(r)...) })
}

// keys draws uniformly from 11.4M ids, of which 500 MB holds about 10M.
func keys(r *rng) generator {
	salt := r.next()
	return sentence(r, func(b []byte) []byte {
		id := rng(salt ^ uint64(r.intn(11_400_000)))
		return id.appendChars(b, base36, 16+id.intn(9))
	})
}
