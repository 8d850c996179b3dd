package tallymill

import (
	"fmt"
	"reflect"
	"time"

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

// Window gives each key a result for every window of the given size. The map
// function must tell each line's time, with [Context.At].
func Window(size time.Duration) Option { return func(t *job.Table) { t.Window.Size = size } }

// Slide makes windows overlap, with one starting at each multiple of step.
func Slide(step time.Duration) Option { return func(t *job.Table) { t.Window.Slide = step } }

// Keep makes a window expire once the input is the given time past its end.
func Keep(d time.Duration) Option { return func(t *job.Table) { t.Window.Keep = d } }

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

	def, newStore := table.Of(name, aggregate, j.columns.encode)
	j.compiled = job.Job{
		Spec:      job.Spec{Name: name, Tables: []job.Table{spec}},
		NewMapper: func(out job.Output) job.Mapper { return newLineMapper(fn, def, spec, out) },
		NewStore:  func(int) job.Store { return newStore() },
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
	if err := spec.Check(); err != nil {
		return fmt.Errorf("job %s: %w", spec.Name, err)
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
