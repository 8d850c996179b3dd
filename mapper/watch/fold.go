package watch

import (
	"encoding/binary"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/transform"

	"github.com/tallymill/tallymill/internal/raw"
)

// A folder folds case. It does ASCII itself, many times faster than the library.
type folder struct{ caser transform.Transformer }

func newFolder() folder { return folder{cases.Fold()} }

func (f folder) append(b []byte, text string) []byte {
	const each = 0x0101010101010101
	for rest := raw.Bytes(text); len(rest) > 0; {
		if len(rest) >= 8 {
			if x := binary.LittleEndian.Uint64(rest); x&(0x80*each) == 0 {
				capitals := (x + (0x80-'A')*each) &^ (x + (0x7f-'Z')*each) & (0x80 * each)
				b, rest = binary.LittleEndian.AppendUint64(b, x|capitals>>2), rest[8:]
				continue
			}
		}
		for n := 0; n < 8 && len(rest) > 0 && rest[0] < utf8.RuneSelf; n++ {
			c := rest[0]
			if c-'A' < 26 {
				c += 'a' - 'A'
			}
			b, rest = append(b, c), rest[1:]
		}
		n := 0
		for n < len(rest) && rest[n] >= utf8.RuneSelf {
			n++
		}
		if n > 0 {
			b, rest = f.appendOther(b, rest[:n]), rest[n:]
		}
	}
	return b
}

// appendOther folds text that is not ASCII, and copies what is not UTF-8.
func (f folder) appendOther(b, text []byte) []byte {
	start := len(b)
	b, _, _ = transform.Append(f.caser, b, text)
	// The library swaps the cases of Cherokee, which Unicode folds to capitals.
	for i := start; i < len(b); i++ {
		if b[i] == 0xe1 || b[i] == 0xea {
			if r, _ := utf8.DecodeRune(b[i:]); unicode.Is(unicode.Cherokee, r) {
				utf8.EncodeRune(b[i:], unicode.ToUpper(r))
			}
		}
	}
	return b
}
