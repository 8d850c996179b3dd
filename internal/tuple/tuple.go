// Package tuple joins several fields into one key.
//
// Different tuples give different keys, and keys sort as their tuples do,
// field by field: a zero byte separates the fields, and within a field the
// bytes 0 and 1 are written as 1 2 and 1 3.
package tuple

import "strings"

const (
	// Separator stands between two fields.
	Separator = 0
	escape    = 1
)

var (
	escaper   = strings.NewReplacer("\x00", "\x01\x02", "\x01", "\x01\x03")
	unescaper = strings.NewReplacer("\x01\x02", "\x00", "\x01\x03", "\x01")
)

// AppendField appends one field, without a separator.
func AppendField(key []byte, field string) []byte {
	for i := range len(field) {
		if field[i] <= escape {
			// The clone keeps field from escaping to the heap on the usual path.
			return append(key, escaper.Replace(strings.Clone(field))...)
		}
	}
	return append(key, field...)
}

// Append appends the key of the given fields.
func Append(key []byte, fields ...string) []byte {
	for i, field := range fields {
		if i > 0 {
			key = append(key, Separator)
		}
		key = AppendField(key, field)
	}
	return key
}

// Split appends the fields of key to fields.
func Split(fields []string, key string) []string {
	for field := range strings.SplitSeq(key, "\x00") {
		if strings.IndexByte(field, escape) >= 0 {
			field = unescaper.Replace(field)
		}
		fields = append(fields, field)
	}
	return fields
}
