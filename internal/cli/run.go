package cli

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/tallymill/tallymill/internal/job"
	"github.com/tallymill/tallymill/internal/output"
	"github.com/tallymill/tallymill/internal/pipeline"
	"github.com/tallymill/tallymill/mapper/source"
)

// A run is the command of that name, with its flags.
type run struct {
	printer
	config       pipeline.Config
	out          string
	parts        int
	countersFile string
	quiet        bool
}

func (a *app) runCommand() *cobra.Command {
	var r run
	cmd := &cobra.Command{
		Use:   a.use("run JOB [INPUT...]"),
		Short: "Run a job in one process",
		Long: `Run a job with its mapper, reducers, counter aggregator and NATS in one process.

An INPUT is a file, a directory, a glob (** matches any depth) or - for standard
input, which is the default. Directories and globs pass over names that start
with _ or a dot. Files that end in .gz, .bz2 or .zst are decompressed.

Rows go to standard output, sorted by key, and the counters to standard error.`,
		Example: a.examples(
			"run JOB book.txt",
			"run JOB --top 10 'logs/**/*.gz'",
			"run JOB --format json < book.txt",
			"run JOB input/ --out output --parts 3 --counters counters.tsv",
		),
		ValidArgsFunction: a.jobs.complete,
		RunE: func(cmd *cobra.Command, args []string) error {
			compiled, inputs, err := a.jobs.take(args)
			if err != nil {
				return err
			}
			r.config.Inputs, r.config.Stdin = inputs, os.Stdin
			if err := r.check(cmd); err != nil {
				return err
			}
			return r.run(cmd.Context(), compiled)
		},
	}
	r.addFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&r.out, "out", "", "write the rows to a new directory `DIR`, in Hadoop's layout")
	flags.IntVar(&r.parts, "parts", 1, "spread --out over `N` part files, as Hadoop's N reducers would")
	flags.StringVar(&r.countersFile, "counters", "", "also write the counters to `FILE`, as TSV")
	flags.BoolVarP(&r.quiet, "quiet", "q", false, "show no progress and no counter report")
	flags.StringVar(&r.config.Encoding, "encoding", "", "the input's character set, a `NAME` such as gbk or latin1 (default utf-8)")
	flags.Var(size[int]{&r.config.Format.Limit}, "max-line", "count longer lines as oversized (default 16MiB)")
	flags.IntVar(&r.config.Mapper.Workers, "workers", 0, "map on `N` goroutines (default: one for each core)")
	flags.IntVar(&r.config.Layout.Partitions, "partitions", 0, "reduce the keys in `N` partitions (default 16)")
	return cmd
}

func (r *run) check(cmd *cobra.Command) error {
	switch {
	case r.parts < 1 || r.parts > output.MaxParts:
		return usagef("--parts can be 1 to %d, not %d", output.MaxParts, r.parts)
	case r.out == "" && r.parts != 1:
		return usagef("--parts needs --out")
	case r.out != "" && r.format != "":
		return usagef("--out writes Hadoop's layout, so it cannot go with --format; redirect standard output instead")
	}
	if err := r.config.Check(); err != nil {
		return usageError{err}
	}
	return r.printer.check(cmd)
}

func (r *run) run(ctx context.Context, compiled *job.Job) (err error) {
	// What cannot be written should fail before the work, not after it.
	if err := checkWritable(r.countersFile); err != nil {
		return err
	}
	var dir *output.Directory
	if r.out != "" {
		if dir, err = output.NewDirectory(r.out, r.parts, len(compiled.Tables[0].Keys)); err != nil {
			return err
		}
		defer dir.Discard()
	}
	if typed := r.config.Inputs[0] == source.Stdin && isTerminal(os.Stdin); typed {
		slog.Info("reading what you type; end with Ctrl-D")
	} else if !r.quiet && isTerminal(os.Stderr) {
		r.config.Progress = showProgress
	}
	return pipeline.Run(ctx, compiled, r.config, func(results pipeline.Results) error {
		return r.finish(ctx, results, dir)
	})
}

func (r *run) finish(ctx context.Context, results pipeline.Results, dir *output.Directory) (err error) {
	if dir != nil {
		err = r.write(ctx, dir, results.Tables[0])
	} else {
		err = r.print(ctx, results.Tables[0])
	}
	if err != nil && !errors.Is(err, syscall.EPIPE) {
		return err
	}
	cutShort := err != nil
	if r.countersFile != "" {
		var tsv bytes.Buffer
		_ = writeCounters(output.New(&tsv, "tsv", nil), results.Counters.Counters) // a Buffer takes every write
		if err := os.WriteFile(r.countersFile, tsv.Bytes(), 0o666); err != nil {
			return source.PathError(r.countersFile, err)
		}
	}
	if dir != nil {
		if err := dir.Publish(); err != nil {
			return err
		}
	}
	if r.quiet || cutShort {
		return nil
	}
	return report(os.Stderr, results.Counters.Counters)
}

// checkWritable returns an error if a file cannot be written, without touching it.
func checkWritable(path string) error {
	if path == "" {
		return nil
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		err = unix.Access(filepath.Dir(path), unix.W_OK)
	case info.IsDir():
		err = syscall.EISDIR
	default:
		err = unix.Access(path, unix.W_OK)
	}
	if err != nil {
		return source.PathError(path, err)
	}
	return nil
}
