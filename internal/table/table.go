// Package table turns an aggregate into the two halves of a table: the
// [Combiner] in each mapper and the store in each partition.
package table

import (
	"fmt"
	"reflect"
	"runtime"
	"strings"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/tallymill/tallymill/internal/wire"
)

// An Algebra folds values of type V into states of type S.
type Algebra[V, S any] interface {
	Add(state *S, value V)
	Merge(state *S, other S)
}

// A Def defines a table.
type Def[V, S any] struct {
	Name    string
	Algebra Algebra[V, S]
	Encode  func(*msgpack.Encoder, *S) error
	Decode  func(*wire.Reader, *S) error
	Result  func(*msgpack.Encoder, *S) error
}

// guard turns a panic in an aggregate, which may be a user's, into an error.
func (d *Def[V, S]) guard(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("the aggregate of table %s: %w", d.Name, PanicError(fmt.Sprint(p)))
	}
}

// PanicError says where the panic that is being recovered happened.
func PanicError(message string) error {
	callers := make([]uintptr, 32)
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers)])
	for {
		frame, more := frames.Next()
		if !strings.HasPrefix(frame.Function, "runtime.") || !more {
			return fmt.Errorf("panic at %s:%d: %s", frame.File, frame.Line, message)
		}
	}
}

// stateSize returns the size of an S, and whether that is all of it.
func stateSize[S any]() (size int, fixed bool) {
	t := reflect.TypeFor[S]()
	return int(t.Size()), wire.Fixed(t)
}
