package jobfile

import (
	"slices"
	"strings"
)

// Items cuts lists at the commas that are outside brackets and quotes. It first
// undoes the cuts that YAML makes inside them, as in [count, top(path, 5)].
func Items(list []Text) (all []Text) {
	for list = slices.Clone(list); len(list) > 0; list = list[1:] {
		commas, open := outerCommas(list[0].Value)
		for ; open && len(list) > 1; commas, open = outerCommas(list[0].Value) {
			list[1] = Text{Value: list[0].Value + ", " + list[1].Value, At: list[0].At}
			list = list[1:]
		}
		start := 0
		for _, end := range append(commas, len(list[0].Value)) {
			all, start = append(all, trimmed(list[0].Slice(start, end))), end+1
		}
	}
	return all
}

func outerCommas(s string) (commas []int, open bool) {
	depth, quote := 0, byte(0)
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case quote != 0:
			if c == quote {
				quote = 0
			} else if c == '\\' && quote != '`' {
				i++
			}
		case c == '"', c == '\'', c == '`':
			quote = c
		case c == '(', c == '[':
			depth++
		case c == ')', c == ']':
			depth--
		case c == ',' && depth == 0:
			commas = append(commas, i)
		}
	}
	return commas, depth > 0 || quote != 0
}

func trimmed(t Text) Text {
	start := len(t.Value) - len(strings.TrimLeft(t.Value, " \t\n"))
	return t.Slice(start, start+len(strings.TrimRight(t.Value[start:], " \t\n")))
}
