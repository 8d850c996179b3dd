package parse

import (
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/tallymill/tallymill/internal/raw"
)

const (
	maxJSONDepth = 200
	keysRecalled = 256
)

type jsonFormat struct{}

func (jsonFormat) Fields() ([]string, bool) { return nil, true }

func (jsonFormat) NewParser(wanted []string) Parser {
	p := &jsonParser{root: &jsonPath{}}
	for i, name := range wanted {
		p.root.add(name, i)
	}
	return p
}

// A jsonPath is a node in the tree of the wanted names, cut at every dot.
// Nil stands for any place that leads to no wanted field.
type jsonPath struct {
	name     string
	index    int // the name as an array index, or -1
	slots    []int
	children []*jsonPath
}

func (p *jsonPath) add(name string, slot int) {
	for part := range strings.SplitSeq(name, ".") {
		child := p.member(part)
		if child == nil {
			child = &jsonPath{name: part, index: -1}
			if n, err := strconv.Atoi(part); err == nil && strconv.Itoa(n) == part {
				child.index = n
			}
			p.children = append(p.children, child)
		}
		p = child
	}
	p.slots = append(p.slots, slot)
}

// member follows a key, which goes down several levels if it holds dots.
func (p *jsonPath) member(key string) *jsonPath {
	if p == nil {
		return nil
	}
	for _, child := range p.children {
		n := len(child.name)
		if key == child.name {
			return child
		}
		if byteAt(key, n) == '.' && key[:n] == child.name {
			return child.member(key[n+1:])
		}
	}
	return nil
}

func (p *jsonPath) element(index int) *jsonPath {
	if p == nil {
		return nil
	}
	for _, child := range p.children {
		if child.index == index {
			return child
		}
	}
	return nil
}

// A recalledKey is a key as an earlier line spelt it, from its quote to its
// value. Most lines repeat the keys of the one before, and one comparison then
// stands in for both reading a key and looking it up.
type recalledKey struct {
	words, masks  [3]uint64
	size          int
	parent, child *jsonPath
}

const recalledSize = 24

func (k *recalledKey) is(b *[recalledSize]byte) bool {
	return (binary.LittleEndian.Uint64(b[:])^k.words[0])&k.masks[0]|
		(binary.LittleEndian.Uint64(b[8:])^k.words[1])&k.masks[1]|
		(binary.LittleEndian.Uint64(b[16:])^k.words[2])&k.masks[2] == 0
}

// The methods that read a part of the line take the place of its first byte.
// They return the place after it, or -1 after setting miss.
type jsonParser struct {
	root   *jsonPath
	values []Value
	miss   miss
	keys   uint // read so far in this line
	recent [keysRecalled]recalledKey
}

func (p *jsonParser) Parse(line string, values []Value) bool {
	clear(values)
	p.values, p.keys = values, 0
	return p.scan(line, p.root).matched()
}

func (p *jsonParser) Explain(line string) (int, string) {
	return explain(line, func(line string) miss { return p.scan(line, nil) })
}

func (p *jsonParser) scan(s string, root *jsonPath) miss {
	i := skipBlanks(s, 0)
	if byteAt(s, i) != '{' {
		return miss{i, `the "{" of a JSON object`}
	}
	if i = p.container(s, i, root, 1); i < 0 {
		return p.miss
	}
	if i = skipBlanks(s, i); i < len(s) {
		return miss{i, "nothing after the object"}
	}
	return miss{}
}

func (p *jsonParser) fail(at int, expected string) int {
	p.miss = miss{at, expected}
	return -1
}

// container reads an object or an array.
func (p *jsonParser) container(s string, i int, path *jsonPath, depth int) int {
	if depth > maxJSONDepth {
		return p.fail(i, "at most "+strconv.Itoa(maxJSONDepth)+" levels of nesting")
	}
	closer := s[i] + 2 // in ASCII, for both kinds
	if i = skipBlanks(s, i+1); byteAt(s, i) == closer {
		return i + 1
	}
	for index := 0; ; index++ {
		var child *jsonPath
		if closer == ']' {
			child = path.element(index)
		} else {
			var recalled bool
			if i, child, recalled = p.recalledMembers(s, i, path); !recalled {
				if i, child = p.key(s, i, path); i < 0 {
					return -1
				}
			}
			i = skipBlanks(s, i)
		}

		start, escaped := i, false
		switch byteAt(s, i) {
		case '"':
			if i = plainEnd(s, i+1); byteAt(s, i) == '"' {
				i++
			} else {
				i, escaped = p.restOfString(s, i), true
			}
		case '{', '[':
			i = p.container(s, i, child, depth+1)
		default:
			i = p.scalar(s, i)
		}
		if i < 0 {
			return -1
		}
		if child != nil {
			for _, slot := range child.slots {
				p.values[slot] = jsonValue(s[start:i], escaped)
			}
		}

		switch i = skipBlanks(s, i); byteAt(s, i) {
		case ',':
			i = skipBlanks(s, i+1)
		case closer:
			return i + 1
		default:
			if closer == ']' {
				return p.fail(i, `"," or "]"`)
			}
			return p.fail(i, `"," or "}"`)
		}
	}
}

// recalledMembers takes the usual members, which are a recalled key, a plain
// string and a comma, in a loop that calls nothing. It stops before the first
// other member, or after its key if that is recalled.
func (p *jsonParser) recalledMembers(s string, i int, path *jsonPath) (_ int, child *jsonPath, recalled bool) {
	for i+recalledSize <= len(s) {
		k := &p.recent[p.keys%keysRecalled]
		if k.parent != path || k.size == 0 || !k.is((*[recalledSize]byte)(raw.Bytes(s)[i:i+recalledSize])) {
			break
		}
		p.keys++
		start := i + k.size
		if byteAt(s, start) != '"' {
			return start, k.child, true
		}
		for i = start + 1; i+8 <= len(s); i += 8 {
			if marks := stringStops(load(s, i)); marks != 0 {
				i += firstMark(marks)
				break
			}
		}
		if i+2 > len(s) || s[i:i+2] != `",` {
			return start, k.child, true
		}
		if k.child != nil {
			for _, slot := range k.child.slots {
				p.values[slot] = Text(s[start+1 : i])
			}
		}
		i = skipBlanks(s, i+2)
	}
	return i, nil, false
}

func jsonValue(text string, escaped bool) Value {
	switch text[0] {
	case 'n':
		return Value{}
	case '"':
		if text = text[1 : len(text)-1]; escaped {
			text = unescape(text)
		}
	}
	return Text(text)
}

// key reads a key and its colon, and recalls them if they fit.
func (p *jsonParser) key(s string, start int, path *jsonPath) (int, *jsonPath) {
	if byteAt(s, start) != '"' {
		return p.fail(start, "a key in double quotes"), nil
	}
	plain := plainEnd(s, start+1)
	i := p.restOfString(s, plain)
	if i < 0 {
		return -1, nil
	}
	name := s[start+1 : i-1]
	if i > plain+1 && path != nil {
		name = unescape(name)
	}
	if i = skipBlanks(s, i); byteAt(s, i) != ':' {
		return p.fail(i, `":" after the key`), nil
	}
	i = skipBlanks(s, i+1)
	child, k := path.member(name), &p.recent[p.keys%keysRecalled]
	p.keys++
	if size := i - start; size <= recalledSize && start+recalledSize <= len(s) {
		k.size, k.parent, k.child = size, path, child
		for w := range k.words {
			k.words[w], k.masks[w] = load(s, start+8*w), 1<<(8*max(size-8*w, 0))-1
		}
	}
	return i, child
}

// stringStops marks quotes, backslashes and control characters.
func stringStops(word uint64) uint64 {
	// Flipping one bit moves the quote to just above the control characters.
	return (((word ^ 2*eachByte) - (' '+1)*eachByte) | ((word ^ '\\'*eachByte) - eachByte)) &^ word & highBits
}

// plainEnd returns the place of the first quote, backslash or control character from i on, or len(s).
func plainEnd(s string, i int) int {
	for ; i+8 <= len(s); i += 8 {
		if marks := stringStops(load(s, i)); marks != 0 {
			return i + firstMark(marks)
		}
	}
	for i < len(s) && s[i] >= ' ' && s[i] != '"' && s[i] != '\\' {
		i++
	}
	return i
}

// restOfString goes on from where plainEnd stopped.
func (p *jsonParser) restOfString(s string, i int) int {
	for ; i < len(s); i = plainEnd(s, i) {
		switch {
		case s[i] == '"':
			return i + 1
		case s[i] != '\\':
			return p.fail(i, "an escape in place of a control character")
		}
		switch byteAt(s, i+1) {
		case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
			i += 2
		default:
			if _, ok := codeUnit(s[i:]); !ok {
				return p.fail(i, `one of JSON's escapes (nginx writes them with escape=json)`)
			}
			i += 6
		}
	}
	return p.fail(i, "the string's closing quote")
}

// scalar reads a number, true, false or null.
func (p *jsonParser) scalar(s string, i int) int {
	switch rest := s[i:]; {
	case isDigit(byteAt(s, i)):
	case strings.HasPrefix(rest, "true"), strings.HasPrefix(rest, "null"):
		return i + 4
	case strings.HasPrefix(rest, "false"):
		return i + 5
	case byteAt(s, i) == '-' && isDigit(byteAt(s, i+1)):
		i++
	default:
		return p.fail(i, "a JSON value")
	}
	if s[i] == '0' {
		i++
	} else {
		i = digitsEnd(s, i)
	}
	if byteAt(s, i) == '.' && isDigit(byteAt(s, i+1)) {
		i = digitsEnd(s, i+2)
	}
	if byteAt(s, i)|0x20 == 'e' {
		if i++; byteAt(s, i) == '+' || byteAt(s, i) == '-' {
			i++
		}
		if !isDigit(byteAt(s, i)) {
			return p.fail(i, "the digits of an exponent")
		}
		i = digitsEnd(s, i)
	}
	return i
}
