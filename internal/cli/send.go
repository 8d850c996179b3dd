package cli

import (
	"cmp"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/send"
	"github.com/tallymill/tallymill/mapper/lines"
	"github.com/tallymill/tallymill/mapper/source"
)

func (a *app) sendCommand() *cobra.Command {
	var (
		c      client
		format lines.Format
		origin string
		quiet  bool
	)
	cmd := &cobra.Command{
		Use:   a.use("send NAME [INPUT...]"),
		Short: "Publish lines to a job",
		Long: `Publish the lines of files or standard input to a job's mappers. Once it has
reached the job, send waits while NATS is full or away, and no retry doubles a
line. The exit status is 0 only when all lines are stored.`,
		Example: a.examples("send NAME access.log.gz", "send NAME --origin web-1 < access.log"),
		RunE: func(cmd *cobra.Command, args []string) error {
			name, inputs, err := a.jobs.takeName(args, -1)
			if err != nil {
				return err
			}
			host, _ := os.Hostname() // an origin only labels the lines
			origin = cmp.Or(origin, host, "send")
			if err := cmp.Or(format.Check(), send.CheckOrigin(origin)); err != nil {
				return usageError{err}
			}
			if len(inputs) == 0 {
				inputs = []string{source.Stdin}
			}
			src, err := source.NewList(inputs, os.Stdin, format)
			if err != nil {
				return err
			}
			defer src.Close()
			src.Prompt = true
			return c.open(cmd.Context(), name, func(j *journal.Journal) error {
				stop := func() {}
				if typing(inputs) {
					slog.Info(typingHint)
				} else if !quiet && isTerminal(os.Stderr) {
					stop = showProgress(src.Progress)
				}
				sent, err := send.Send(cmd.Context(), j, src, origin, send.Options{OneShard: j.Spec.Ordered})
				stop()
				if sent.Oversized > 0 {
					slog.Warn("oversized lines were counted and left out; raise --max-line here and on the mappers to map them", "lines", sent.Oversized)
				}
				if err != nil && sent.Lines > 0 {
					slog.Warn("the first lines are stored, and would count twice if sent again", "lines, at least", sent.Lines)
				}
				return err
			})
		},
	}
	addNATSFlags(cmd, &c.endpoint)
	addFormatFlags(cmd, &format)
	cmd.Flags().StringVar(&origin, "origin", "", "say that the lines come from `NAME` (default: the host's name)")
	cmd.Flags().BoolVarP(&quiet, "quiet", "q", false, "show no progress")
	return cmd
}
