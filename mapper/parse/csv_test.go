package parse_test

import (
	"encoding/csv"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tallymill/tallymill/mapper/parse"
)

func tableParser(header string, wanted ...string) *parse.TableParser {
	p := parse.NewTable(',').NewParser(wanted).(*parse.TableParser)
	p.SetHeader(header)
	return p
}

func TestTableRows(t *testing.T) {
	for _, tc := range []struct{ header, row, want string }{
		{"a,x,b", "1,2,3", "1|3"},
		{"b,a", `"x ""y"", z",`, `|x "y", z`},
		{" A ; B ", "1,5;2,5", "1,5|2,5"},
		{"a\tb", "\"hi\" there\t\"2", `"hi" there|"2`},
		{"sep=|\na|b", "1,1|2", "1,1|2"},
		{"a,b", `5" disk, "x,y" `, `5" disk|x,y`},
		{"a, b", `1 , New York `, "1|New York"},
		{"a,b", ` 1," x "`, "1| x "},
		{"A,a,b", "1,2,3", "2|3"},
		{"a,b", "1", "1|missing"},
		{"a,b", "1,2,, ", "1|2"},
		{"a,b", "1,2,3", `4: the row has more cells than the header's 2; put quotes around a cell that holds ","`},
		{"a,b,c", "1,2,3,4", `6: the row has more cells than the header's 3; put quotes around a cell that holds ","`},
		{"a,b", `1,"2`, "2: the quote that opens this cell is never closed"},
		{"a,b", `"1"x,2`, `0: text follows the quote that closes this cell; write a quote within a cell as ""`},
		{"a,c", "1,2", `0: the header has no column "b"; it has "a", "c"`},
		{"a,b,b", "1,2,3", `0: the header has 2 columns named "b"; rename all but one`},
	} {
		p, values := tableParser(tc.header, "a", "b"), make([]parse.Value, 2)
		at, cause := p.Explain(tc.row)
		got := strconv.Itoa(at) + ": " + cause
		if p.Parse(tc.row, values) {
			if got = values[0].Text + "|" + values[1].Text; !values[1].Set {
				got += "missing"
			}
		}
		if got != tc.want {
			t.Errorf("%q under %q: got %s, want %s", tc.row, tc.header, got, tc.want)
		}
	}
}

func TestTableRowsDoNotAllocate(t *testing.T) {
	p, values := tableParser("a,Unit Price,c", "unit_price"), make([]parse.Value, 1)
	if n := testing.AllocsPerRun(10, func() { p.Parse("1,2,3", values); p.Parse(`"a""b","4",5`, values) }); n != 0 || values[0].Text != "4" {
		t.Errorf("%v allocations for %v", n, values)
	}
}

func FuzzTableRow(f *testing.F) {
	for _, row := range []string{"1,2,3", `"a""b",,"c,d"`, "\"a\nb\",c", `a"b,"c`, "1,2,3,4"} {
		f.Add(row)
	}
	f.Fuzz(func(t *testing.T, row string) {
		values := make([]parse.Value, 3)
		ok := tableParser("a,b,c", "a", "b", "c").Parse(row, values)
		if tableParser("a,b,c").Parse(row, nil) != ok {
			t.Fatal("whether it matches depends on the wanted fields")
		}
		want, err := csv.NewReader(strings.NewReader(row)).ReadAll()
		if err != nil || len(want) != 1 || len(want[0]) > 3 || strings.Contains(row, "\r") || strings.Trim(row, "\n") != row {
			return
		}
		var got []string
		for _, v := range values {
			if v.Set {
				got = append(got, v.Text)
			}
		}
		if !ok || !slices.EqualFunc(got, want[0], func(a, b string) bool { return a == b || a == strings.Trim(b, " ") }) {
			t.Errorf("got %q, want %q", got, want[0])
		}
	})
}

func BenchmarkTableRow(b *testing.B) {
	p, values := tableParser("time,host,method,path,status,bytes", "host", "status"), make([]parse.Value, 2)
	for b.Loop() {
		p.Parse("2024-03-05T14:07:09Z,web-12,GET,/products/1234/reviews,200,5120", values)
	}
}
