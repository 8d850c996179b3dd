package jobfile

import (
	"reflect"
	"strings"
)

// A shape is how a type is written.
type shape int

const (
	scalar   shape = iota // Text
	optional              // a pointer to a record
	list
	named // Map
	record
)

func shapeOf(t reflect.Type) shape {
	switch {
	case t == reflect.TypeFor[Text]():
		return scalar
	case t.Kind() == reflect.Pointer:
		return optional
	case t.Implements(reflect.TypeFor[interface{ isMap() }]()):
		return named
	case t.Kind() == reflect.Slice:
		return list
	}
	return record
}

// A key is a field of a record, as it is written.
type key struct {
	reflect.StructField
	name  string
	short bool
}

func keysOf(t reflect.Type) (keys []key) {
	for field := range t.Fields() {
		if name, option, _ := strings.Cut(field.Tag.Get("job"), ","); name != "" {
			keys = append(keys, key{field, name, option == "short"})
		}
	}
	return keys
}

func names(keys []key) (list []string) {
	for _, k := range keys {
		list = append(list, k.name)
	}
	return list
}
