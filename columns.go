package tallymill

import (
	"reflect"
	"strings"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/tallymill/tallymill/internal/wire"
)

// columns lays a result out as a row: a column for each field of a struct, and
// one for anything else.
type columns[R any] struct {
	names  []string
	fields []int // nil unless R is spread over its fields
}

func columnsOf[R any]() (c columns[R]) {
	if t := reflect.TypeFor[R](); t.Kind() == reflect.Struct && !wire.EncodesItself(t) {
		for field := range t.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("msgpack"), ",")
			if name == "" {
				name = strings.ToLower(field.Name)
			}
			if name != "-" {
				c.names, c.fields = append(c.names, name), append(c.fields, field.Index[0])
			}
		}
	}
	if c.fields == nil {
		c.names = []string{"value"}
	}
	return c
}

func (c *columns[R]) encode(e *msgpack.Encoder, result R) error {
	if n, ok := any(result).(int64); ok { // the usual result need not escape to the heap
		return e.EncodeInt(n)
	}
	if c.fields == nil {
		escaped := result
		return wire.Write(e, &escaped)
	}
	if len(c.fields) > 1 {
		if err := e.EncodeArrayLen(len(c.fields)); err != nil {
			return err
		}
	}
	row := reflect.New(reflect.TypeFor[R]()).Elem() // addressable, for methods on pointers
	row.Set(reflect.ValueOf(result))
	for _, i := range c.fields {
		if err := e.EncodeValue(row.Field(i)); err != nil {
			return err
		}
	}
	return nil
}

func (c *columns[R]) decode(r *wire.Reader, result *R) error {
	if c.fields == nil {
		return wire.Read(r, result)
	}
	if len(c.fields) > 1 {
		if _, err := r.DecodeArrayLen(); err != nil {
			return err
		}
	}
	for _, i := range c.fields {
		if err := r.DecodeValue(reflect.ValueOf(result).Elem().Field(i)); err != nil {
			return err
		}
	}
	return nil
}
