package cli

import (
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/tallymill/tallymill/internal/output"
	"github.com/tallymill/tallymill/reducer"
)

// A printer writes rows to standard output as its flags say.
type printer struct {
	format string
	top    int
}

func (p *printer) addFormatFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&p.format, "format", "", "write rows as `tsv|csv|json|table` (default: table on a terminal, else tsv)")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(output.Formats, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}

func (p *printer) addFlags(cmd *cobra.Command) {
	p.addFormatFlag(cmd)
	cmd.Flags().IntVar(&p.top, "top", 0, "only the `N` rows with the largest first value, largest first")
}

func (p *printer) check(cmd *cobra.Command) error {
	if err := output.CheckFormat(p.format); err != nil {
		return usageError{err}
	}
	if cmd.Flags().Changed("top") && p.top < 1 {
		return usagef("--top needs a number above zero, not %d", p.top)
	}
	return nil
}

func (p *printer) writer(ctx context.Context, columns []string) output.Writer {
	format := p.format
	if format == "" && isTerminal(os.Stdout) {
		format = "table"
	}
	return output.New(interruptible{ctx, os.Stdout}, format, columns)
}

// write writes a table's rows, or its top ones, to w.
func (p *printer) write(ctx context.Context, w output.Writer, rows *reducer.Rows) error {
	if p.top > 0 {
		w = output.Top(w, p.top, len(rows.Table.Keys))
	}
	return output.WriteRows(ctx, w, rows)
}

func (p *printer) print(ctx context.Context, rows *reducer.Rows) error {
	return p.write(ctx, p.writer(ctx, output.Columns(rows.Table)), rows)
}

// interruptible gives up on a write that is stuck in a pipe when ctx ends.
type interruptible struct {
	ctx context.Context
	w   io.Writer
}

func (i interruptible) Write(p []byte) (int, error) {
	written := make(chan error, 1)
	go func() {
		_, err := i.w.Write(p)
		written <- err
	}()
	select {
	case err := <-written:
		if err != nil {
			return 0, err
		}
		return len(p), nil
	case <-i.ctx.Done():
		return 0, context.Cause(i.ctx)
	}
}
