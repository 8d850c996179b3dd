package bus_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/tallymill/tallymill/internal/bus"
)

func FuzzFramesJoinIntoWholeParts(f *testing.F) {
	for _, size := range []uint8{0, 3, 4, 15, 255} {
		f.Add([]byte(",a,b,cd,,1234,12345,12345678,a part that is longer than most frames,e,"), size)
	}
	f.Fuzz(func(t *testing.T, text []byte, limit uint8) {
		parts, size := bytes.SplitAfter(text, []byte(",")), int(limit)+1
		var (
			joiner   bus.Joiner
			payloads [][]byte
		)
		for _, m := range bus.Frame("subject", parts, size) {
			if len(m.Data) > size || m.Subject != "subject" {
				t.Fatalf("a message on %q has %d bytes, and the limit is %d", m.Subject, len(m.Data), size)
			}
			if payload, ok := joiner.Join(m.Header, m.Data); ok {
				payloads = append(payloads, payload)
			}
		}
		if got := slices.Concat(payloads...); !bytes.Equal(got, text) {
			t.Fatalf("got %q, want %q", got, text)
		}
		for _, payload := range payloads[:len(payloads)-1] {
			if !bytes.HasSuffix(payload, []byte(",")) {
				t.Errorf("the payload %q ends inside a part", payload)
			}
		}
	})
}
