package parse

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// literalLess is how a template writes a "<" that would otherwise open a field.
const literalLess = "<<>"

var fieldOpening = regexp.MustCompile(`^<[\pL_][\pL\pN_.]*`)

// Pattern returns the format that a template such as "from <ip> port <_>"
// describes. The template's first text may stand anywhere in the line. A field
// ends where the next text first appears, or else with the line.
func Pattern(template string) (Format, error) {
	if template == "" {
		return nil, &SyntaxError{0, "the pattern is empty; write text and fields, as in: from <ip> port <_>"}
	}
	lead, i := patternText(template, 0)
	p := &pattern{lead: newNeedle(lead)}
	for i < len(template) {
		opening := fieldOpening.FindString(template[i:])
		name, end := opening[1:], i+len(opening)
		switch {
		case byteAt(template, end) != '>':
			return nil, &SyntaxError{end, fmt.Sprintf(`expected ">" after %q; a name holds letters, digits, "_" and ".", and %s stands for a plain "<"`, opening, literalLess)}
		case len(p.steps) > 0 && p.steps[len(p.steps)-1].until.text == "":
			return nil, &SyntaxError{i, "two fields touch, so nothing says where the first ends; put the text that parts them in between"}
		case slices.Contains(p.names, name):
			return nil, &SyntaxError{i, fmt.Sprintf("the field <%s> appears twice; rename one, or skip it with <_>", name)}
		case name != "_":
			p.names = append(p.names, name)
		}
		var text string
		text, i = patternText(template, end+1)
		p.steps = append(p.steps, patternStep{name: name, until: newNeedle(text), word: text == " "})
	}
	return p, nil
}

// patternText reads up to the next field.
func patternText(template string, i int) (text string, end int) {
	var b strings.Builder
	for i < len(template) && !fieldOpening.MatchString(template[i:]) {
		b.WriteByte(template[i])
		if strings.HasPrefix(template[i:], literalLess) {
			i += len(literalLess)
		} else {
			i++
		}
	}
	return b.String(), i
}

type pattern struct {
	lead  needle
	steps []patternStep
	names []string
}

// A patternStep is a field and the text after it.
type patternStep struct {
	name  string
	until needle // empty at the end of the template
	word  bool   // only a space follows, so spaces in front must be padding
	slots []int
}

func (p *pattern) Fields() ([]string, bool) { return slices.Clone(p.names), false }

func (p *pattern) NewParser(wanted []string) Parser {
	parser := &patternParser{lead: p.lead, steps: slices.Clone(p.steps)}
	for slot, name := range wanted {
		i := slices.IndexFunc(p.steps, func(s patternStep) bool { return s.name == name })
		if i < 0 || name == "_" {
			parser.unknown = append(parser.unknown, slot)
		} else {
			parser.steps[i].slots = append(parser.steps[i].slots, slot)
		}
	}
	return parser
}

type patternParser struct {
	lead    needle
	steps   []patternStep
	unknown []int
}

func (p *patternParser) Parse(line string, values []Value) bool {
	i := p.lead.find(line, 0)
	if i < 0 {
		return false
	}
	_, failed := p.follow(line, i+len(p.lead.text), values)
	return failed == nil
}

// follow takes the steps from i on. If one fails, it returns it and its place.
func (p *patternParser) follow(line string, i int, values []Value) (at int, failed *patternStep) {
	for n := range p.steps {
		step, end := &p.steps[n], len(line)
		for step.word && byteAt(line, i) == ' ' {
			i++
		}
		if step.until.text != "" {
			if end = step.until.find(line, i); end < 0 {
				return i, step
			}
		}
		for _, slot := range step.slots {
			values[slot] = Text(strings.Trim(line[i:end], " "))
		}
		i = end + len(step.until.text)
	}
	for _, slot := range p.unknown {
		values[slot] = Value{}
	}
	return i, nil
}

func (p *patternParser) Explain(line string) (int, string) {
	slots := len(p.unknown)
	for _, step := range p.steps {
		slots += len(step.slots)
	}
	values := make([]Value, slots)
	return explain(line, func(line string) miss {
		i := p.lead.find(line, 0)
		if i < 0 {
			return missingText(line, 0, p.lead.text, "somewhere in the line")
		}
		if at, step := p.follow(line, i+len(p.lead.text), values); step != nil {
			return missingText(line, at, step.until.text, "after <"+step.name+">")
		}
		return miss{}
	})
}

// missingText points at where the line parts from text, if it holds a telling start of it.
func missingText(line string, from int, text, where string) miss {
	const telling = 4
	for n := len(text) - 1; n >= telling; n-- {
		if i := strings.Index(line[from:], text[:n]); i >= 0 && utf8.RuneStart(text[n]) {
			return miss{from + i + n, fmt.Sprintf("%q after %q", text[n:], text[:n])}
		}
	}
	return miss{from, fmt.Sprintf("%q %s", text, where)}
}
