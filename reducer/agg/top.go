package agg

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/zeebo/xxh3"

	"github.com/tallymill/tallymill/internal/raw"
)

const (
	// MaxTop is the largest k that [Top] takes.
	MaxTop = 1000
	// maxTopText is the longest value that is kept whole.
	maxTopText = 1024
	// unindexed is how many values are searched in turn, to spare small groups a map.
	unindexed = 8
)

// Frequent is the aggregate that [Top] returns.
type Frequent struct{ k, room int }

// Top finds the k most frequent strings, in order of count and then of value.
// It is exact up to m = max(2000, 20k) different strings. Beyond that, with n
// values in all, a count may be low by up to 2n/m, a string no more frequent
// than that may be missed, and the order of the input can matter.
// It panics unless 1 <= k <= [MaxTop].
func Top(k int) Frequent {
	if k < 1 || k > MaxTop {
		panic(fmt.Sprintf("agg.Top(%d): use a number from 1 to %d", k, MaxTop))
	}
	return Frequent{k, max(2000, 20*k)}
}

// A Frequency is a value and how often it came.
type Frequency struct {
	Value string `msgpack:"value"`
	Count int64  `msgpack:"count"`
}

// A TopState is a Misra-Gries summary.
type TopState struct {
	entries []topEntry
	index   map[string]int
}

type topEntry struct {
	value  string
	count  uint64 // since the value was last dropped
	credit uint64 // the count, less what pruning has charged
}

// Add implements [Aggregate].
func (f Frequent) Add(state *TopState, value string) {
	if len(value) > maxTopText {
		value = abridged(value)
	}
	if state.add(topEntry{value, 1, 1}); len(state.entries) > f.room {
		state.prune(f.room / 2)
	}
}

// abridged ends with a hash, so that values with one beginning stay apart.
func abridged(value string) string {
	end := maxTopText - len("…0123456789abcdef")
	for least := end - utf8.UTFMax; end > least && !utf8.RuneStart(value[end]); {
		end--
	}
	return fmt.Sprintf("%s…%016x", value[:end], xxh3.HashString(value))
}

func (s *TopState) add(e topEntry) {
	i, found := s.index[e.value]
	if s.index == nil {
		i = slices.IndexFunc(s.entries, func(kept topEntry) bool { return kept.value == e.value })
		found = i >= 0
	}
	if found {
		s.entries[i].count += e.count
		s.entries[i].credit += e.credit
		return
	}
	e.value = strings.Clone(e.value)
	if s.entries = append(s.entries, e); s.index != nil {
		s.index[e.value] = len(s.entries) - 1
	} else if len(s.entries) > unindexed {
		s.index = map[string]int{}
		s.reindex()
	}
}

func (s *TopState) reindex() {
	clear(s.index)
	for i, e := range s.entries {
		s.index[e.value] = i
	}
}

// prune keeps the entries with the most credit, and charges each what the best
// of the others had. More than keep pay that, so the charges come to under
// n/keep in all.
func (s *TopState) prune(keep int) {
	slices.SortFunc(s.entries, func(a, b topEntry) int { return cmp.Compare(b.credit, a.credit) })
	charge := s.entries[keep].credit
	s.entries = slices.Delete(s.entries, keep, len(s.entries))
	for i := range s.entries {
		s.entries[i].credit -= charge
	}
	s.reindex()
}

// Merge implements [Aggregate].
func (f Frequent) Merge(state *TopState, other TopState) {
	for _, e := range other.entries {
		state.add(e)
	}
	if len(state.entries) > f.room {
		state.prune(f.room / 2)
	}
}

// Result implements [Aggregate].
func (f Frequent) Result(state TopState) (top []Frequency) {
	for _, e := range state.entries {
		top = append(top, Frequency{e.value, int64(e.count)})
	}
	slices.SortFunc(top, func(a, b Frequency) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), strings.Compare(a.Value, b.Value))
	})
	return top[:min(len(top), f.k)]
}

// MaxBytes returns the most that an encoded state takes.
func (f Frequent) MaxBytes() int {
	return packedHeader + f.room*(2+maxTopText+2*binary.MaxVarintLen64)
}

// EncodeMsgpack writes each value with its count and credit.
func (s TopState) EncodeMsgpack(e *msgpack.Encoder) error {
	var b []byte
	for _, entry := range s.entries {
		b = append(binary.AppendUvarint(b, uint64(len(entry.value))), entry.value...)
		b = binary.AppendUvarint(binary.AppendUvarint(b, entry.count), entry.credit)
	}
	return e.EncodeBytes(b)
}

// DecodeMsgpack reads what EncodeMsgpack writes.
func (s *TopState) DecodeMsgpack(d *msgpack.Decoder) error {
	*s = TopState{}
	u := unpack(d)
	for u.more() {
		e := topEntry{value: raw.String(u.take(u.varint(0, maxTopText)))}
		e.count = u.varint(1, maxCount)
		e.credit = u.varint(0, e.count)
		before := len(s.entries)
		s.add(e)
		u.require(len(s.entries) > before)
	}
	return u.end()
}
