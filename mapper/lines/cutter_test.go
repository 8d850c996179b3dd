package lines

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

var charsets = []string{"utf-8", "utf-16le", "utf-16be", "latin1", "gbk", "shift_jis", "euc-kr", "big5", "euc-jp", "gb18030"}

func lookUp(t *testing.T, name string) Encoding {
	t.Helper()
	e, err := LookUp(name)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func mapped(offset int64, line string) string { return fmt.Sprintf("%d: %q", offset, line) }
func passed(offset, length int64) string      { return fmt.Sprintf("%d: %d too long", offset, length) }

// plainCut describes the lines of input, going a character at a time.
func plainCut(input string, e Encoding, limit int) (described []string) {
	start := 0
	for mark, marked := range marks {
		if strings.HasPrefix(input, mark) {
			start, e = len(mark), marked
		}
	}
	cr, lf := "\r", "\n"
	switch e {
	case utf16LE:
		cr, lf = "\r\x00", "\n\x00"
	case utf16BE:
		cr, lf = "\x00\r", "\x00\n"
	}
	for start < len(input) {
		end := start
		for end < len(input) && !strings.HasPrefix(input[end:], cr) && !strings.HasPrefix(input[end:], lf) {
			end = min(end+len(lf), len(input))
		}
		if end-start > limit {
			described = append(described, passed(int64(start), int64(end-start)))
		} else {
			described = append(described, mapped(int64(start), e.decode([]byte(input[start:end]))))
		}
		if start = end + len(lf); strings.HasPrefix(input[end:], cr+lf) {
			start += len(lf)
		}
	}
	return described
}

func describe(b Block) (described []string) {
	if b.Oversized != nil {
		described = append(described, passed(b.Oversized.Offset, b.Oversized.Length))
	}
	scanner := b.Lines()
	for line, ok := scanner.Next(); ok; line, ok = scanner.Next() {
		described = append(described, mapped(scanner.Offset(), line))
	}
	return described
}

// A growing file gives a few bytes at a time, and now and then an early end.
type growing struct {
	rest   string
	random *rand.Rand
}

func (g *growing) Read(p []byte) (int, error) {
	n := copy(p, g.rest[:min(len(g.rest), g.random.IntN(40))])
	if g.rest = g.rest[n:]; g.rest == "" || g.random.IntN(4) == 0 {
		return n, io.EOF
	}
	return n, nil
}

func FuzzCutter(f *testing.F) {
	for i, input := range []string{
		"", "a", "\n", "\r\n", "\n\r\r\n\n", "one\r\ntwo\rthree\n\nlast", "ab\r\n", "123456789\r\nab\r\n123456789",
		"\xef\xbb\xbf", "\xef\xbb\xbfa\n\xef\xbb\xbfb", "\xef\xbb", "\xef\xbb\n", "\x81\n\xc4\xe3\xba\xc3\n\xff\x8f\nx\x81\x30\ny",
		"\xff\xfea\x00\r\x00\n\x00\n\x01\x00\n\x00\xd8\n\x00b\x00c", "\xfe\xff\x00a\x00\r\x00\n\x01\n\x00\r\x00b",
	} {
		for _, size := range []uint8{0, 1, 2, 4, 255} {
			for _, limit := range []uint8{0, 3, 255} {
				f.Add(input, size, limit, uint8(0), uint64(size))
			}
		}
		for charset := range charsets {
			f.Add(input, uint8(255), uint8(255), uint8(charset), uint64(i))
		}
	}
	f.Fuzz(func(t *testing.T, input string, size, limit, charset uint8, seed uint64) {
		format := Format{lookUp(t, charsets[int(charset)%len(charsets)]), int(limit) + 1, int(size) + 1}
		random := rand.New(rand.NewPCG(seed, 0))
		file := &growing{input, random}
		cutter := NewCutter(file, "input", format, Place{})
		var (
			blocks []Block
			buffer Buffer
		)
		for {
			block, err := cutter.Next(&buffer)
			if err == nil {
				blocks = append(blocks, block)
				if at := cutter.Place(); random.IntN(3) == 0 {
					file.rest = input[at.Offset:]
					cutter = NewCutter(file, "input", format, at)
				}
			} else if file.rest == "" {
				break
			}
		}
		if block, ok := cutter.Last(); ok {
			blocks = append(blocks, block)
		}
		var got []string
		used := 0
		for _, block := range blocks { // only now, to show that blocks stay valid
			got, used = append(got, describe(block)...), used+int(block.Size)
		}
		if want := plainCut(input, format.Encoding, format.Limit); !slices.Equal(got, want) {
			t.Errorf("%q:\ngot  %v\nwant %v", input, got, want)
		}
		if used != len(input) {
			t.Errorf("%q: the blocks used %d bytes of %d", input, used, len(input))
		}
	})
}

func TestEncodings(t *testing.T) {
	for _, tc := range []struct{ name, input, want string }{
		{"", "caf\xe9\n", "caf\xe9"},
		{"UTF8", "caf\xe9\n", "caf\xe9"},
		{"Latin1", "caf\xe9\n", "café"},
		{"GBK", "\xc4\xe3\xba\xc3\n", "你好"},
		{"gbk", "\xef\xbb\xbf你好\n", "你好"},
		{"", "\xff\xfe\x0a\x4e\n\x00", "上"},
		{"utf-16le", "\xfe\xff\x4e\x0a\x00\n", "上"},
	} {
		block, err := NewCutter(strings.NewReader(tc.input), "", Format{Encoding: lookUp(t, tc.name)}, Place{}).Next(new(Buffer))
		scanner := block.Lines()
		if got, _ := scanner.Next(); got != tc.want {
			t.Errorf("%q as %q is %q (%v), want %q", tc.input, tc.name, got, err, tc.want)
		}
	}
	for _, name := range []string{"klingon", "iso-2022-kr"} {
		if _, err := LookUp(name); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("LookUp(%q) gave the error %v", name, err)
		}
	}
}

func TestWholeLinesComeBeforeAnError(t *testing.T) {
	cutter := NewCutter(io.MultiReader(strings.NewReader("whole\npart"), iotest.ErrReader(io.ErrClosedPipe)), "", Format{}, Place{})
	if block, err := cutter.Next(new(Buffer)); err != nil || !slices.Equal(describe(block), []string{mapped(0, "whole")}) {
		t.Errorf("got %v and the error %v", describe(block), err)
	}
	if _, err := cutter.Next(new(Buffer)); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got the error %v, want the reader's", err)
	}
}

func TestAnOversizedLineIsNeverHeldWhole(t *testing.T) {
	const length = 16 << 20
	cutter := NewCutter(strings.NewReader(strings.Repeat("x", length)+"\nok\n"), "", Format{Limit: 1000}, Place{})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	block, err := cutter.Next(new(Buffer))
	runtime.ReadMemStats(&after)
	if want := []string{passed(0, length), mapped(length+1, "ok")}; !slices.Equal(describe(block), want) {
		t.Errorf("got %v (%v), want %v", describe(block), err, want)
	}
	if used := after.TotalAlloc - before.TotalAlloc; used > length/16 {
		t.Errorf("passing over the line took %d bytes", used)
	}
}

func TestScanningDoesNotAllocate(t *testing.T) {
	block, count := Block{data: []byte("a\nb\r\nc\rd")}, 0
	allocations := testing.AllocsPerRun(1, func() {
		scanner := block.Lines()
		for _, ok := scanner.Next(); ok; _, ok = scanner.Next() {
			count++
		}
	})
	if allocations != 0 || count != 2*4 {
		t.Errorf("%v allocations for %d lines", allocations, count)
	}
}
