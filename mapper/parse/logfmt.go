package parse

import "slices"

type logfmtFormat struct{}

func (logfmtFormat) Fields() ([]string, bool) { return nil, true }

func (logfmtFormat) NewParser(wanted []string) Parser { return logfmtParser{slices.Clone(wanted)} }

type logfmtParser struct{ wanted []string }

func (p logfmtParser) Parse(line string, values []Value) bool {
	clear(values)
	return p.scan(line, values).matched()
}

func (logfmtParser) Explain(line string) (int, string) {
	return explain(line, func(line string) miss { return logfmtParser{}.scan(line, nil) })
}

func (p logfmtParser) scan(line string, values []Value) miss {
	paired := false
	for i := skipBlanks(line, 0); i < len(line); i = skipBlanks(line, i) {
		start := i
		for i < len(line) && line[i] > ' ' && line[i] != '=' && line[i] != '"' {
			i++
		}
		if i == start {
			return miss{i, "a key"}
		}
		key, value, quoted := line[start:i], "", false
		bare := byteAt(line, i) != '='
		if !bare {
			paired, start = true, i+1
			if quoted = byteAt(line, start) == '"'; !quoted {
				i = wordEnd(line, start)
				value = line[start:i]
			} else if i = closingQuote(line, start+1) + 1; i > 0 {
				value = line[start+1 : i-1]
			} else {
				return miss{len(line), "the value's closing quote"}
			}
		}
		for slot, name := range p.wanted {
			switch {
			case name != key:
			case quoted:
				values[slot] = Text(unescape(value))
			case !bare || !values[slot].Set: // a word of prose must not wipe out a pair
				values[slot] = Text(value)
			}
		}
	}
	if !paired {
		return miss{0, "at least one key=value"}
	}
	return miss{}
}
