package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/status"
)

func (a *app) statusCommand() *cobra.Command {
	var (
		c      client
		format string
	)
	cmd := &cobra.Command{
		Use:     a.use("status [NAME]"),
		Short:   "Show how jobs are doing",
		Long:    "Show a job's ledger of lines, its storage, its services with their lag, and what holds it up.",
		Example: a.examples("status NAME", "status --format json"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if format != "text" && format != "json" {
				return usagef("unknown format %q; use text or json", format)
			}
			ctx := cmd.Context()
			if len(args) == 0 && a.jobs.Own == nil {
				return c.connect(ctx, func(nc *nats.Conn) error { return showAll(ctx, nc, format) })
			}
			name, _, err := a.jobs.takeName(args, 0)
			if err != nil {
				return err
			}
			return c.open(ctx, name, func(j *journal.Journal) error { return showStatus(ctx, j, format) })
		},
	}
	addNATSFlags(cmd, &c.endpoint)
	cmd.Flags().StringVar(&format, "format", "text", "write `text|json`, which is a line for each job")
	return cmd
}

func showAll(ctx context.Context, nc *nats.Conn, format string) error {
	names, err := journal.List(ctx, nc)
	if err == nil && len(names) == 0 {
		slog.Info("the server has no jobs")
	}
	for i, name := range names {
		if i > 0 && format == "text" {
			fmt.Println()
		}
		j, failure := journal.Open(ctx, nc, name)
		if failure == nil {
			failure = showStatus(ctx, j, format)
		}
		err = errors.Join(err, failure)
	}
	return err
}

func showStatus(ctx context.Context, j *journal.Journal, format string) error {
	report, err := status.Gather(ctx, j)
	if err != nil {
		return err
	}
	if format == "json" {
		return json.NewEncoder(os.Stdout).Encode(report)
	}
	_, err = fmt.Print(report)
	return err
}

func (a *app) jobsCommand() *cobra.Command {
	var c client
	list := &cobra.Command{
		Use:     "list",
		Short:   "List the jobs that a server stores",
		Example: a.examples("jobs list"),
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return c.connect(cmd.Context(), func(nc *nats.Conn) error {
				names, err := journal.List(cmd.Context(), nc)
				for _, name := range names {
					fmt.Println(name)
				}
				return err
			})
		},
	}
	remove := &cobra.Command{
		Use:     "delete NAME",
		Short:   "Delete a job with its results, counters and positions",
		Long:    "Delete a job with its results, counters, positions and waiting input. Its services then exit.",
		Example: "  " + a.name + " jobs delete wordcount",
		RunE: func(cmd *cobra.Command, args []string) error {
			name, _, err := new(Jobs).takeName(args, 0) // even a program's own job must be named
			if err != nil {
				return err
			}
			return c.connect(cmd.Context(), func(nc *nats.Conn) error { return journal.Delete(cmd.Context(), nc, name) })
		},
	}
	reset := &cobra.Command{
		Use:   "reset NAME TABLE",
		Short: "Empty one table of a stopped job",
		Long: `Empty one table of a stopped job, so that it can be defined anew. The other
tables, the counters and the positions stay, so it fills from the next line on.`,
		Example: "  " + a.name + " jobs reset web traffic",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.open(cmd.Context(), args[0], func(j *journal.Journal) error { return j.Reset(cmd.Context(), args[1]) })
		},
	}
	cmd := &cobra.Command{Use: "jobs", Short: "List, reset and delete jobs"}
	for _, sub := range []*cobra.Command{list, reset, remove} {
		c.addPlaceFlags(sub)
		cmd.AddCommand(sub)
	}
	return cmd
}
