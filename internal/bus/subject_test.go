package bus_test

import (
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tallymill/tallymill/internal/bus"
)

func FuzzATokenIsOneTokenAndKeepsItsText(f *testing.F) {
	for _, text := range []string{"", "%", "a.b", "*", ">", "a b\r\nPUB", "世界", "\xff\xfe", "\u00a0", strings.Repeat(".", 499)} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		token := bus.Token(text)
		if token == "" || strings.ContainsAny(token, ".*> \t\r\n\x00") || !utf8.ValidString(token) {
			t.Fatalf("%q gives %q", text, token)
		}
		if back, _ := url.PathUnescape(token); back != text && len(text) < 500 {
			t.Errorf("%q gives %q, which reads as %q", text, token, back)
		}
	})
}
