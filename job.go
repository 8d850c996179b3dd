package tallymill

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/tallymill/tallymill/internal/job"
	"github.com/tallymill/tallymill/internal/table"
	"github.com/tallymill/tallymill/internal/wire"
	"github.com/tallymill/tallymill/reducer/agg"
)

// A Job gives a result of type R for each key.
type Job[R any] struct {
	compiled job.Job
	columns  columns[R]
	err      error
}

// A MapFunc maps one line, which comes without its ending. It is called from
// many goroutines at once, each with a Context of its own, and may keep line.
//
// If it returns an error or panics, nothing that it emitted or counted for
// that line has any effect.
type MapFunc[V any] func(c *Context[V], line string) error

// An Option adjusts a job.
type Option func(*job.Table)

// Keys names the fields of a job's key. With more than one, the map function
// must emit with [Context.EmitTuple].
func Keys(names ...string) Option {
	return func(t *job.Table) { t.Keys, t.Tuple = names, len(names) > 1 }
}

// Aggregate returns a job that maps each line with fn and folds each key's
// values with aggregate. The name is 1 to 64 of a-z, 0-9, _ and -.
//
// A job whose name or types will not do is refused by [Run] and [Main], before
// any input is read.
func Aggregate[V, S, R any](name string, fn MapFunc[V], aggregate agg.Aggregate[V, S, R], options ...Option) *Job[R] {
	j := &Job[R]{columns: columnsOf[R]()}
	spec := job.Table{Name: name, Keys: []string{"key"}, Columns: j.columns.names, Meaning: fmt.Sprintf("%T", aggregate)}
	for _, option := range options {
		option(&spec)
	}
	j.err = check(spec, reflect.TypeFor[V](), reflect.TypeFor[S](), reflect.TypeFor[R]())

	def := &table.Def[V, S]{
		Name:    name,
		Algebra: aggregate,
		Encode:  wire.Write[S],
		Decode:  wire.Read[S],
		Result: func(e *msgpack.Encoder, state *S) error {
			return j.columns.encode(e, aggregate.Result(*state))
		},
	}
	j.compiled = job.Job{
		Spec:      job.Spec{Name: name, Tables: []job.Table{spec}},
		NewMapper: func(out job.Output) job.Mapper { return newLineMapper(fn, def, len(spec.Keys), out) },
		NewStore:  func(int) job.Store { return def.NewStore() },
	}
	return j
}

func check(spec job.Table, types ...reflect.Type) error {
	if err := job.CheckName("job", spec.Name); err != nil {
		return err
	}
	if len(spec.Keys) == 0 {
		return fmt.Errorf("job %s: Keys needs at least one name", spec.Name)
	}
	names := slices.Concat(spec.Keys, spec.Columns)
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return fmt.Errorf("job %s has two columns called %s; rename one, with Keys or a msgpack tag", spec.Name, name)
		}
	}
	for _, t := range types {
		if err := wire.Check(t); err != nil {
			return fmt.Errorf("job %s: %w", spec.Name, err)
		}
	}
	return nil
}

// Compile returns the job in the form that Tallymill's own commands run.
func (j *Job[R]) Compile() (*job.Job, error) {
	compiled := j.compiled
	compiled.Counters = declaredCounters()
	return &compiled, j.err
}
