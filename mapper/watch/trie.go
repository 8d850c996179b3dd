package watch

import (
	"bytes"
	"slices"
	"strings"
)

// A trie is an Aho-Corasick automaton. Its nodes are numbered level by level
// from the root, 0, so the children of each are neighbours.
type trie struct {
	nodes  []node // and one more, which ends the last node's children
	labels []byte // the byte that leads to each node
	// shorter gives for each word the longest other word that it ends with, or none.
	shorter []int32
}

type node struct {
	children int32 // the first
	suffix   int32 // the deepest other node whose text this one's ends with
	word     int32 // the longest word that its text ends with, or none
	depth    int32
}

const none = -1

// newTrie needs words that are different and not empty.
func newTrie(words []string) trie {
	order := make([]int32, len(words))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int { return strings.Compare(words[a], words[b]) })

	t := trie{[]node{{word: none}}, []byte{0}, make([]int32, len(words))}
	waiting := [][]int32{order} // for each node in turn, the words that go on past it
	for parent := int32(0); len(waiting) > 0; parent, waiting = parent+1, waiting[1:] {
		t.nodes[parent].children = int32(len(t.nodes))
		depth := t.nodes[parent].depth
		for rest := waiting[0]; len(rest) > 0; {
			label, n := words[rest[0]][depth], 1
			for n < len(rest) && words[rest[n]][depth] == label {
				n++
			}
			child, group := node{depth: depth + 1}, rest[:n]
			for from := parent; from != 0 && child.suffix == 0; {
				from = t.nodes[from].suffix
				child.suffix = t.child(from, label)
			}
			child.word = t.nodes[child.suffix].word
			if first := group[0]; len(words[first]) == int(child.depth) {
				t.shorter[first], child.word, group = child.word, first, group[1:]
			}
			t.nodes, t.labels = append(t.nodes, child), append(t.labels, label)
			waiting, rest = append(waiting, group), rest[n:]
		}
	}
	t.nodes = append(t.nodes, node{children: int32(len(t.nodes))})
	return t
}

// child returns 0 if there is none.
func (t *trie) child(parent int32, label byte) int32 {
	first, end := t.nodes[parent].children, t.nodes[parent+1].children
	if end == first+1 && t.labels[first] == label { // as nearly all deep nodes have
		return first
	}
	if i := bytes.IndexByte(t.labels[first:end], label); i >= 0 {
		return first + int32(i)
	}
	return 0
}
