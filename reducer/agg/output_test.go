package agg_test

import (
	"testing"

	"github.com/tallymill/tallymill/internal/job"
	"github.com/tallymill/tallymill/internal/output"
	"github.com/tallymill/tallymill/internal/wire"
	"github.com/tallymill/tallymill/reducer/agg"
)

func TestResultsReachTheOutputWhole(t *testing.T) {
	want := func(result any, kind output.Kind, text string) {
		t.Helper()
		cells, err := output.NewDecoder(job.Table{Keys: []string{"key"}, Columns: []string{"value"}}).Cells("key", wire.Marshal(result))
		if err != nil || cells[1] != (output.Cell{Kind: kind, Text: text}) {
			t.Errorf("got %v and %v, want %s", cells, err, text)
		}
	}
	for _, text := range []string{"0.3", "-7", "18446744073709551615", "-18446744073709551615", "123456789012.000000001", "1e+300"} {
		d, _ := agg.ParseDecimal(text)
		want(agg.Optional[agg.Decimal]{Value: d, Set: true}, output.Number, text)
	}
	want(agg.Total{}.Result(agg.TotalState{}), output.Null, "")
	want(agg.Histogram(10, 100).Result(agg.HistogramState{7, 2, 0}), output.JSON,
		`[{"count":7,"max":10},{"count":2,"max":100},{"count":0,"max":"+Inf"}]`)
	want([]agg.Frequency{{Value: "/", Count: 912}}, output.JSON, `[{"count":912,"value":"/"}]`)
}
