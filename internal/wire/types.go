package wire

import (
	"encoding"
	"fmt"
	"reflect"

	"github.com/vmihailenco/msgpack/v5"
)

// selfCoding lists the pairs of interfaces by which a type encodes itself.
var selfCoding = [][2]reflect.Type{
	{reflect.TypeFor[msgpack.CustomEncoder](), reflect.TypeFor[msgpack.CustomDecoder]()},
	{reflect.TypeFor[msgpack.Marshaler](), reflect.TypeFor[msgpack.Unmarshaler]()},
	{reflect.TypeFor[encoding.BinaryMarshaler](), reflect.TypeFor[encoding.BinaryUnmarshaler]()},
	{reflect.TypeFor[encoding.TextMarshaler](), reflect.TypeFor[encoding.TextUnmarshaler]()},
}

// EncodesItself reports whether t has its own methods to encode and decode.
func EncodesItself(t reflect.Type) bool {
	for _, pair := range selfCoding {
		if p := reflect.PointerTo(t); p.Implements(pair[0]) && p.Implements(pair[1]) {
			return true
		}
	}
	return false
}

// Check returns an error if a value of type t would not come back from msgpack
// as it went in.
func Check(t reflect.Type) error { return check(t, map[reflect.Type]bool{}) }

func check(t reflect.Type, seen map[reflect.Type]bool) error {
	if seen[t] || EncodesItself(t) {
		return nil
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Struct:
		for field := range t.Fields() {
			if field.Tag.Get("msgpack") == "-" {
				continue
			}
			if !field.IsExported() {
				return fmt.Errorf("field %s of %s is unexported, so msgpack would drop it; start its name with a capital", field.Name, t)
			}
			if err := check(field.Type, seen); err != nil {
				return err
			}
		}
	case reflect.Map:
		if err := check(t.Key(), seen); err != nil {
			return err
		}
		return check(t.Elem(), seen)
	case reflect.Slice, reflect.Array, reflect.Pointer:
		return check(t.Elem(), seen)
	case reflect.Interface, reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.Uintptr, reflect.UnsafePointer:
		return fmt.Errorf("msgpack cannot carry %s; use numbers, strings, slices, maps and structs", t)
	}
	return nil
}

// Fixed reports whether a value of type t refers to no other memory.
func Fixed(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Struct:
		for field := range t.Fields() {
			if !Fixed(field.Type) {
				return false
			}
		}
	case reflect.Array:
		return Fixed(t.Elem())
	case reflect.String, reflect.Slice, reflect.Map, reflect.Pointer, reflect.Interface:
		return false
	}
	return true
}
