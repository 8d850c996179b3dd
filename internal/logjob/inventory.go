package logjob

import (
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/valyala/fastjson"

	"github.com/tallymill/tallymill/counters/event"
	"github.com/tallymill/tallymill/mapper/parse"
)

// allFields yields the fields of a text that a step matches: those that the
// format declares or the job uses, and any others that the text has.
func allFields(st *step, header, text string) iter.Seq2[string, parse.Value] {
	const most = 200
	declared, open := st.format.Fields()
	var guessed []string
	if open {
		guessed = likelyNames(st.format, header, text)
	}
	names := slices.Concat(declared, guessed[:min(len(guessed), most)], st.wanted)
	return func(yield func(string, parse.Value) bool) {
		for i, name := range names {
			// One at a time, since a table refuses a row for a column that it lacks.
			p, value := st.format.NewParser([]string{name}), make([]parse.Value, 1)
			if table, ok := p.(*parse.TableParser); ok {
				table.SetHeader(header)
			}
			if slices.Index(names, name) < i || !p.Parse(text, value) {
				continue
			}
			if (value[0].Set || !open || slices.Contains(st.wanted, name)) && !yield(name, value[0]) {
				return
			}
		}
	}
}

var (
	likelyColumn = regexp.MustCompile(`"((?:[^"]|"")+)"|([^,;|\t\n"]+)`)
	likelyKey    = regexp.MustCompile(`([^\s="]+)(?:=(?:"(?:[^"\\]|\\.)*"|\S*))?`)
)

// likelyNames returns what to ask a parser for, as none can list a line's fields.
func likelyNames(format parse.Format, header, text string) (names []string) {
	finder := likelyKey
	if _, table := format.(*parse.Table); table {
		finder, text = likelyColumn, header
	} else if object, err := fastjson.Parse(text); err == nil {
		return leaves(nil, "", object)
	}
	for _, m := range finder.FindAllStringSubmatch(text, -1) {
		names = append(names, strings.TrimSpace(strings.Join(m[1:], "")))
	}
	return names
}

// leaves appends the paths of the plain values in v.
func leaves(paths []string, prefix string, v *fastjson.Value) []string {
	switch v.Type() {
	case fastjson.TypeObject:
		v.GetObject().Visit(func(key []byte, v *fastjson.Value) { paths = leaves(paths, prefix+string(key)+".", v) })
	case fastjson.TypeArray:
		for i, v := range v.GetArray() {
			paths = leaves(paths, prefix+strconv.Itoa(i)+".", v)
		}
	default:
		paths = append(paths, strings.TrimSuffix(prefix, "."))
	}
	return paths
}

// Counters returns the job's groups of counters, with the names that each can
// have. A group in which the input decides them has nil.
func (p *Plan) Counters() map[string][]string {
	groups := map[string][]string{event.Late: nil, event.Skipped: nil, event.MissingFields: nil}
	for _, id := range slices.Concat(event.Builtins[:], []event.ID{event.FutureLines, event.MatchedLines}, p.spec.Counters) {
		groups[id.Group] = append(groups[id.Group], id.Name)
	}
	if w := p.watch; w != nil {
		groups[w.group] = append(groups[w.group], w.words...)
	}
	for _, c := range p.counters {
		if c.by != nil {
			groups[c.id.Group] = nil
		}
	}
	return groups
}
