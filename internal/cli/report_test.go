package cli

import (
	"strings"
	"testing"

	"github.com/tallymill/tallymill/counters"
)

func TestTheReportPutsTheJobsCountersLast(t *testing.T) {
	var out strings.Builder
	if err := report(&out, []counters.Counter{{Group: "A", Name: "x\n", Total: -1}, {Group: "A", Name: "y"}, {Group: "Lines", Name: "read", Total: 2}}); err != nil {
		t.Fatal(err)
	}
	if want := "Counters: 3\n\tLines\n\t\tread=2\n\tA\n\t\tx\\n=-1\n\t\ty=0\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}
