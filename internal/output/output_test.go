package output_test

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tallymill/tallymill/internal/job"
	"github.com/tallymill/tallymill/internal/output"
	"github.com/tallymill/tallymill/internal/testbed"
	"github.com/tallymill/tallymill/internal/wire"
)

type row struct {
	key   string
	value any
}

func write(t *testing.T, w output.Writer, rows ...row) {
	t.Helper()
	d := output.NewDecoder(job.Table{Keys: []string{"k"}, Columns: []string{"value"}})
	for _, r := range rows {
		cells, err := d.Cells(r.key, wire.Marshal(r.value))
		testbed.Check(t, err)
		testbed.Check(t, w.Row(cells))
	}
	testbed.Check(t, w.Flush())
}

func formatted(t *testing.T, format string, rows ...row) string {
	t.Helper()
	var out strings.Builder
	write(t, output.New(&out, format, []string{"k", "v"}), rows...)
	return out.String()
}

func TestFormats(t *testing.T) {
	for _, tc := range []struct {
		row
		tsv, csv, json string
	}{
		{row{"a", -1}, "a\t-1", "a,-1", `"a","v":-1`},
		{row{"", uint64(math.MaxUint64)}, "\t18446744073709551615", ",18446744073709551615", `"","v":18446744073709551615`},
		{row{"a\tb\\", float32(0.1)}, `a\tb\\` + "\t0.1", "a\tb\\,0.1", `"a\tb\\","v":0.1`},
		{row{`a,"b"`, 1e21}, "a,\"b\"\t1e+21", `"a,""b""",1e+21`, `"a,\"b\"","v":1e+21`},
		{row{"=1+1", math.NaN()}, "=1+1\tNaN", "'=1+1,NaN", `"=1+1","v":"NaN"`},
		{row{"'=1", nil}, "'=1\t", "''=1,", `"'=1","v":null`},
		{row{"\x1b[2J", true}, `\x1b[2J` + "\ttrue", `\x1b[2J,true`, `"\u001b[2J","v":true`},
		{row{"\xff", []any{1, "x"}}, "\xff\t[1,\"x\"]", "\xff," + `"[1,""x""]"`, "\"\ufffdff\"" + `,"v":[1,"x"]`},
		{row{"m", map[int]int{2: 1, 1: 2}}, "m\t" + `{"1":2,"2":1}`, `m,"{""1"":2,""2"":1}"`, `"m","v":{"1":2,"2":1}`},
		{row{"t", time.Unix(60, 0)}, "t\t1970-01-01T00:01:00Z", "t,1970-01-01T00:01:00Z", `"t","v":"1970-01-01T00:01:00Z"`},
	} {
		for format, want := range map[string]string{"tsv": tc.tsv + "\n", "csv": "k,v\n" + tc.csv + "\n", "json": `{"k":` + tc.json + "}\n"} {
			if got := formatted(t, format, tc.row); got != want {
				t.Errorf("as %s: got %q, want %q", format, got, want)
			}
		}
	}
}

func TestATableAlignsWhatTheTerminalShows(t *testing.T) {
	const want = "k       v\n世界    1\n\\x1b  200\n"
	if got := formatted(t, "table", row{"世界", 1}, row{"\x1b", 200}); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	if got := strings.Count(formatted(t, "table", slices.Repeat([]row{{"a", 1}}, 25_000)...), "\n"); got != 25_001 {
		t.Errorf("a long table has %d lines", got)
	}
}

func TestTop(t *testing.T) {
	rows := []row{{"a", 2}, {"b", nil}, {"c", 10}, {"d", 2}, {"e", "text"}, {"f", 1 << 60}, {"g", 1<<60 + 1}, {"h", -2.5}, {"i", 2}}
	const order = "gfcadiheb"
	for n := 1; n <= len(rows)+1; n++ {
		var out, got strings.Builder
		write(t, output.Top(output.New(&out, "tsv", nil), n, job.Table{Keys: []string{"key"}}), rows...)
		for line := range strings.Lines(out.String()) {
			got.WriteByte(line[0])
		}
		if want := order[:min(n, len(order))]; got.String() != want {
			t.Errorf("the top %d are %s, want %s", n, &got, want)
		}
	}
}

func TestADirectoryAppearsWholeOrNotAtAll(t *testing.T) {
	for publish, want := range map[bool]string{false: "", true: "_SUCCESS=;part-r-00000=a\t1\n;part-r-00001=\\\t3\xff\n;"} {
		parent := t.TempDir()
		path := filepath.Join(parent, "new", "out")
		d, err := output.NewDirectory(path, 2, 1)
		testbed.Check(t, err)
		write(t, d, row{"a", 1}, row{"\\", "3\xff"})
		if _, err := os.Stat(path); err == nil {
			t.Error("the directory appeared early")
		}
		if publish {
			testbed.Check(t, d.Publish())
			if _, err := output.NewDirectory(path, 1, 1); err == nil || !strings.Contains(err.Error(), "already exists") {
				t.Errorf("writing there again gave the error %v", err)
			}
			parent = path
		}
		d.Discard()
		entries, err := os.ReadDir(parent)
		testbed.Check(t, err)
		var got strings.Builder
		for _, entry := range entries {
			content, err := os.ReadFile(filepath.Join(parent, entry.Name()))
			testbed.Check(t, err)
			got.WriteString(entry.Name() + "=" + string(content) + ";")
		}
		if got.String() != want {
			t.Errorf("found %q, want %q", &got, want)
		}
	}
}
