package cli

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"time"

	"github.com/spf13/cobra"
	pacing "golang.org/x/time/rate"

	"github.com/tallymill/tallymill/internal/job"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/send"
	"github.com/tallymill/tallymill/internal/workload"
	"github.com/tallymill/tallymill/mapper/lines"
	"github.com/tallymill/tallymill/mapper/source"
)

func (a *app) generateCommand() *cobra.Command {
	var (
		c    = client{endless: true}
		log  madeUpLog
		name string
	)
	cmd := &cobra.Command{
		Use:   "generate",
		Short: "Write a made-up web log, to try things out",
		Long: `Write a made-up log in nginx's combined format, with the present time in each
line. It goes to standard output, or with --send to a job's mappers.`,
		Example: a.examples("generate --rate 50 >> access.log", "generate --rate 10000 --send web"),
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			switch {
			case log.rate < 1:
				return usagef("--rate must be 1 or more")
			case log.lines < 0:
				return usagef("--lines cannot be negative")
			case name == "":
				return untilStopped(ctx, log.write(ctx, os.Stdout))
			}
			if err := job.CheckName("job", name); err != nil {
				return usageError{err}
			}
			return untilStopped(ctx, c.open(ctx, name, func(j *journal.Journal) error { return log.send(ctx, j) }))
		},
	}
	addNATSFlags(cmd, &c.endpoint)
	cmd.Flags().IntVar(&log.rate, "rate", 100, "write `N` lines a second")
	cmd.Flags().IntVar(&log.lines, "lines", 0, "end after `N` lines (default: never)")
	cmd.Flags().StringVar(&name, "send", "", "publish the lines to the job `NAME`")
	return cmd
}

// A madeUpLog has so many lines a second, and so many in all unless that is 0.
type madeUpLog struct{ rate, lines int }

func (l madeUpLog) write(ctx context.Context, w io.Writer) error {
	const writesASecond = 20
	batch := max(l.rate/writesASecond, 1)
	pace := pacing.NewLimiter(pacing.Limit(l.rate), batch)
	next, out := workload.WebLog(rand.Uint64(), time.Now), bufio.NewWriterSize(w, 1<<20)
	for left := cmp.Or(l.lines, math.MaxInt); left > 0; left -= batch {
		batch = min(batch, left)
		if err := pace.WaitN(ctx, batch); err != nil {
			return err
		}
		for range batch {
			if _, err := out.Write(append(next(out.AvailableBuffer()), '\n')); err != nil {
				return err
			}
		}
		if err := out.Flush(); err != nil {
			return err
		}
	}
	return nil
}

func (l madeUpLog) send(ctx context.Context, j *journal.Journal) error {
	r, w := io.Pipe()
	defer r.Close()
	go func() { w.CloseWithError(l.write(ctx, w)) }()
	src, err := source.NewList([]string{source.Stdin}, r, lines.Format{})
	if err != nil {
		return err
	}
	defer src.Close()
	src.Prompt = true
	_, err = send.Send(ctx, j, src, "generate", send.Options{OneShard: j.Spec.Ordered})
	return err
}
