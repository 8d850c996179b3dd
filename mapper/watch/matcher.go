package watch

// A Matcher searches lines for the words of a list. It serves one goroutine.
type Matcher struct {
	list   *List
	folder folder
	text   []byte
	found  []int32
	seen   []bool
}

// NewMatcher returns a Matcher of the list.
func (l *List) NewMatcher() *Matcher {
	return &Matcher{l, newFolder(), make([]byte, 0, 4096), make([]int32, 0, min(len(l.words), 1024)), make([]bool, len(l.words))}
}

// Match returns the index in [List.Words] of each word that line contains, once
// and in no stated order. The result is valid until the next call. Match does
// not allocate, except to make room for a longer line or result than any before.
func (m *Matcher) Match(line string) []int32 {
	for _, word := range m.found {
		m.seen[word] = false
	}
	m.found = m.found[:0]
	if m.list.ignoreCase {
		m.text = m.folder.append(m.text[:0], line)
	} else {
		m.text = append(m.text[:0], line...)
	}
	end := len(m.text)
	m.text = append(m.text, make([]byte, padding)...)
	for at := m.list.filter.next(m.text, 0); at < end; {
		at = m.list.filter.next(m.text, m.follow(m.text[:end], at))
	}
	return m.found
}

// follow runs the automaton from a place where a word may start, and returns a
// later place for the filter to go on from. That is never more than a window
// behind what has been read, which keeps the time linear.
func (m *Matcher) follow(text []byte, at int) int {
	t := &m.list.trie
	for state := int32(0); at < len(text); {
		if next := t.child(state, text[at]); next != 0 {
			state, at = next, at+1
			for word := t.nodes[state].word; word != none && !m.seen[word]; word = t.shorter[word] {
				m.seen[word], m.found = true, append(m.found, word)
			}
		} else if state == 0 {
			return at + 1
		} else if state = t.nodes[state].suffix; t.nodes[state].depth < window {
			return at - int(t.nodes[state].depth)
		}
	}
	return at
}
