package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestReport(t *testing.T) {
	ran := func(name string, wall time.Duration, peakMB float64, rows int) *side {
		return &side{name: name, ours: name != duckDB, runs: []usage{{wall: wall, peakMB: peakMB}}, answers: []answer{{rows: rows}}}
	}
	duck := ran(duckDB, 4*time.Second, 300, 1)
	for _, tc := range []struct {
		name    string
		sides   []*side
		resized bool
		ok      bool
		want    string
	}{
		{"on the mark", []*side{ran("us", 2*time.Second, 300, 1), duck}, false, true, "2x DuckDB: met"},
		{"too slow", []*side{ran("us", 3*time.Second, 300, 1), duck}, false, false, "2x DuckDB: **missed**"},
		{"too large", []*side{ran("us", time.Second, 301, 1), duck}, false, false, "than DuckDB: **missed**"},
		{"slow on a slice", []*side{ran("us", 3*time.Second, 300, 1), duck}, true, true, "judged only at"},
		{"wrong on a slice", []*side{ran("us", time.Second, 300, 2), duck}, true, false, "outputs disagree"},
		{"alone", []*side{ran("us", time.Second, 300, 1)}, false, true, "no peer checked"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			b := benchmark{targets: []target{timesDuckDB(2), memoryWithinDuckDB}}
			var out strings.Builder
			ok := report(&out, []outcome{{benchmark: b, in: input{resized: tc.resized}, sides: tc.sides}})
			if ok != tc.ok || !strings.Contains(out.String(), tc.want) {
				t.Errorf("got %t, want %t and %q in:%s", ok, tc.ok, tc.want, &out)
			}
		})
	}
}

func TestDelays(t *testing.T) {
	at := func(ms int, lines int64) tally { return tally{time.UnixMilli(int64(ms)), lines} }
	writes := []tally{at(0, 10), at(1, 20), at(2, 30)}
	// A write has arrived only once all of its lines have.
	got := delays(writes, []tally{at(0, 0), at(5, 15), at(9, 30), at(20, 30)})
	if want := []time.Duration{5 * time.Millisecond, 8 * time.Millisecond, 7 * time.Millisecond}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestFlatness(t *testing.T) {
	for want, samples := range map[verdict][]float64{
		met:    {1, 99, 50, 10, 10, 50, 10, 52},
		missed: {10, 20, 30, 40, 50, 60, 70, 80},
	} {
		if got := flatness("disk", samples); got.verdict != want {
			t.Errorf("%v: got %+v, want %s", samples, got, want)
		}
	}
}

func TestTypical(t *testing.T) {
	got := typical([]usage{{9, 1, 10}, {1, 2, 30}, {5, 3, 20}})
	if want := (usage{5, 3, 30}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestUnescape(t *testing.T) {
	for row, want := range map[string]string{
		"plain\t1":      "plain\t1",
		`a\\n`:          `a\n`,
		`\x1b\u0085\t`:  "\x1b\u0085\t",
		"\xff\\\\\\xfe": "\xff\\\xfe",
	} {
		if got, err := unescape([]byte(row)); err != nil || string(got) != want {
			t.Errorf("%q: got %q, %v; want %q", row, got, err, want)
		}
	}
}

func TestLoadSkipsWhatTallymillSkips(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"a", "sub/b", "_SUCCESS", ".git/c"} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte("one\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	in, err := load(dir)
	want := []string{filepath.Join(in.path, "a"), filepath.Join(in.path, "sub", "b")}
	if err != nil || !slices.Equal(in.files, want) || in.bytes != 8 {
		t.Errorf("got %+v, %v; want 8 bytes in %q", in, err, want)
	}
}
