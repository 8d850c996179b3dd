package parse

import (
	"fmt"
	"slices"
)

// Names are the names that [Named] knows.
var Names = []string{"nginx", "apache", "json", "logfmt", "syslog"}

// Named returns the built-in format of that name.
func Named(name string) (Format, bool) {
	switch name {
	case "nginx", "apache":
		return nginxFormat{}, true
	case "json":
		return jsonFormat{}, true
	case "logfmt":
		return logfmtFormat{}, true
	case "syslog":
		return syslogFormat{}, true
	}
	return nil, false
}

// A SyntaxError is a mistake in a template or a regular expression.
type SyntaxError struct {
	At    int // in bytes, from 0
	Cause string
}

func (e *SyntaxError) Error() string { return fmt.Sprintf("column %d: %s", e.At+1, e.Cause) }

// places returns where each wanted name stands in names. An unknown name gets
// len(names), where parsers keep a value that is always missing.
func places(names, wanted []string) []int {
	at := make([]int, len(wanted))
	for i, name := range wanted {
		if at[i] = slices.Index(names, name); at[i] < 0 {
			at[i] = len(names)
		}
	}
	return at
}
