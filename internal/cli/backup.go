package cli

import (
	"log/slog"
	"os"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/tallymill/tallymill/internal/backup"
	"github.com/tallymill/tallymill/internal/journal"
)

func (a *app) backupCommand() *cobra.Command {
	var c client
	cmd := &cobra.Command{
		Use:   a.use("backup NAME FILE"),
		Short: "Copy a job to a file, while it runs",
		Long: `Copy a job's results, counters, positions and waiting input to a file. The job
need not stop. The file is written whole or not at all, and only you can read it.`,
		Example: a.examples("backup NAME monday.backup"),
		RunE: func(cmd *cobra.Command, args []string) error {
			name, files, err := a.jobs.takeName(args, 1)
			if err != nil {
				return err
			}
			if first(files) == "" || files[0] == "-" {
				return usagef("name the file to write")
			}
			return c.open(cmd.Context(), name, func(j *journal.Journal) error { return backup.Write(cmd.Context(), j, files[0]) })
		},
	}
	c.addPlaceFlags(cmd)
	return cmd
}

func (a *app) restoreCommand() *cobra.Command {
	var (
		c      client
		layout journal.Layout
	)
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a job again from a backup",
		Long: `Make a job again from a backup. The job must not exist. Its services then go on
from the positions in the backup.`,
		Example: a.examples("restore monday.backup", "restore monday.backup --data state"),
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := layout.Check(); err != nil {
				return usageError{err}
			}
			file, err := backup.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			if c.data != "" {
				if err := os.MkdirAll(c.data, 0o700); err != nil {
					return err
				}
			}
			err = c.connect(cmd.Context(), func(nc *nats.Conn) error { return file.Restore(cmd.Context(), nc, layout.Replicas) })
			if err == nil {
				slog.Info("restored job " + file.Job())
			}
			return err
		},
	}
	c.addPlaceFlags(cmd)
	addReplicasFlag(cmd, &layout)
	return cmd
}

// addPlaceFlags adds the flags of a command that can do without a running server.
func (c *client) addPlaceFlags(cmd *cobra.Command) {
	addNATSFlags(cmd, &c.endpoint)
	cmd.Flags().StringVar(&c.data, "data", "", "open the data folder `DIR` itself, in place of --nats")
}
