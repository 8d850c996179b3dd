package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tallymill/tallymill/internal/job"
	"github.com/tallymill/tallymill/internal/metrics"
)

// exports are the tables that an aggregator puts on /metrics.
type exports struct {
	names  []string
	limit  int
	tables []job.Table
}

func (e *exports) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&e.names, "export-table", nil, "put the table `NAME` on /metrics; can be repeated")
	cmd.Flags().IntVar(&e.limit, "export-limit", 1000, "export at most `N` series of each table")
}

// choose finds the tables that are named.
func (e *exports) choose(spec job.Spec) error {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(e.names))) {
		tables, err := chooseTables(spec, name, true)
		if err != nil {
			return fmt.Errorf("--export-table: %w", err)
		}
		for _, table := range tables {
			if err := metrics.CheckTable(table, e.limit); err != nil {
				return err
			}
			e.tables = append(e.tables, table)
		}
	}
	return nil
}
