package wire

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"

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
	if seen[t] {
		return nil
	}
	seen[t] = true
	if coded, err := checkMethods(t); coded {
		return err
	}
	switch t.Kind() {
	case reflect.Struct:
		if err := checkNames(t, t, map[string]bool{}); err != nil {
			return err
		}
		for field := range t.Fields() {
			if FieldName(field) == "-" {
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
		for _, part := range []reflect.Type{t.Key(), t.Elem()} {
			if encodes(reflect.PointerTo(part)) && !encodes(part) {
				return fmt.Errorf("msgpack cannot call the methods of a %s in a map; use *%[1]s", part)
			}
		}
		return check(t.Elem(), seen)
	case reflect.Slice, reflect.Array, reflect.Pointer:
		return check(t.Elem(), seen)
	case reflect.Interface, reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.Uintptr, reflect.UnsafePointer:
		return fmt.Errorf("msgpack cannot carry %s; use numbers, strings, slices, maps and structs", t)
	}
	return nil
}

func encodes(t reflect.Type) bool {
	return slices.ContainsFunc(selfCoding, func(pair [2]reflect.Type) bool { return t.Implements(pair[0]) })
}

// checkMethods reports whether msgpack would leave t to its methods, and
// returns an error if those would not bring all of it back.
func checkMethods(t reflect.Type) (coded bool, err error) {
	p := reflect.PointerTo(t)
	if !slices.ContainsFunc(selfCoding, func(pair [2]reflect.Type) bool { return p.Implements(pair[0]) || p.Implements(pair[1]) }) {
		return false, nil
	}
	if !EncodesItself(t) {
		return true, fmt.Errorf("%s has a method to encode or to decode itself, but not both; add the other", t)
	}
	if t.Kind() == reflect.Struct && t.NumField() > 1 {
		for field := range t.Fields() {
			if field.Anonymous && (encodes(field.Type) || encodes(reflect.PointerTo(field.Type))) {
				return true, fmt.Errorf("%s would be encoded as its embedded %s alone; give that field a name", t, field.Type)
			}
		}
	}
	return true, nil
}

// checkNames refuses two fields of one name in outer, which embeds or is t.
func checkNames(outer, t reflect.Type, names map[string]bool) error {
	for field := range t.Fields() {
		name := FieldName(field)
		if name != "-" && names[name] {
			return fmt.Errorf("%s has two fields that msgpack calls %s; rename one", outer, name)
		}
		names[name] = true
		inner := field.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		if field.Anonymous && name != "-" && inner.Kind() == reflect.Struct {
			if err := checkNames(outer, inner, names); err != nil {
				return err
			}
		}
	}
	return nil
}

// FieldName returns what msgpack calls a field, which is "-" if it leaves it out.
func FieldName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("msgpack"), ",")
	return cmp.Or(name, field.Name)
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
