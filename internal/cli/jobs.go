package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tallymill/tallymill/internal/job"
)

// A Compiler gives a job.
type Compiler interface {
	Compile() (*job.Job, error)
}

// Jobs are the jobs that a program can run.
type Jobs struct {
	// Own, if set, is the only one, and commands take no JOB argument.
	Own Compiler
	// BuiltIn are those that JOB can name.
	BuiltIn map[string]Compiler
}

// take returns the job that args start with, and the other arguments.
func (j Jobs) take(args []string) (*job.Job, []string, error) {
	compiler := j.Own
	if compiler == nil {
		if len(args) == 0 {
			return nil, nil, usagef("name a job: %s", strings.Join(j.names(), ", "))
		}
		if compiler = j.BuiltIn[args[0]]; compiler == nil {
			return nil, nil, usagef("unknown job %q; the job comes first, and is one of: %s", args[0], strings.Join(j.names(), ", "))
		}
		args = args[1:]
	}
	compiled, err := compiler.Compile()
	return compiled, args, err
}

func (j Jobs) names() []string { return slices.Sorted(maps.Keys(j.BuiltIn)) }

// complete completes a job, and files after it.
func (j Jobs) complete(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if j.Own == nil && len(args) == 0 {
		return j.names(), cobra.ShellCompDirectiveNoFileComp
	}
	return nil, cobra.ShellCompDirectiveDefault
}
