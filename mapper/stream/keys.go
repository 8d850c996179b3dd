package stream

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/send"
	"github.com/tallymill/tallymill/internal/wire"
)

const (
	// MaxKeys is how many of the last keys a shard is sure to remember, unless
	// the journal has less than journalPerKey for each key of each shard.
	MaxKeys       = 1 << 16
	journalPerKey = 256

	// A position holds keys in numbered pages, so that a commit rewrites few.
	keysEntry   = "keys."
	keysPerPage = 64
)

func keyLimit(l journal.Layout) int {
	return int(min(MaxKeys, l.JournalBytes/journalPerKey/int64(l.Shards)))
}

type key [send.KeySize]byte

// keys remembers the keys of the parts that a shard took last.
type keys struct {
	limit       int
	known       map[key]struct{}
	pages       map[uint64][]byte
	first, last uint64
	changed     map[uint64]bool
}

func decodeKeys(position journal.Position, limit int) (*keys, error) {
	k := &keys{limit: limit, known: map[key]struct{}{}, pages: map[uint64][]byte{}, changed: map[uint64]bool{}}
	for name, entry := range position {
		number, ok := strings.CutPrefix(name, keysEntry)
		if !ok {
			continue
		}
		n, err := strconv.ParseUint(number, 10, 64)
		if err == nil {
			k.pages[n], err = wire.Unmarshal[[]byte](entry)
		}
		if err != nil {
			return nil, err
		}
		eachKey(k.pages[n], func(one key) { k.known[one] = struct{}{} })
	}
	if numbers := slices.Sorted(maps.Keys(k.pages)); len(numbers) > 0 {
		k.first, k.last = numbers[0], numbers[len(numbers)-1]
	}
	return k, nil
}

func eachKey(page []byte, do func(key)) {
	for ; len(page) >= send.KeySize; page = page[send.KeySize:] {
		do(key(page))
	}
}

func (k *keys) has(name string) (known bool) {
	if len(name) == send.KeySize {
		_, known = k.known[key([]byte(name))]
	}
	return known
}

func (k *keys) add(name string) {
	if len(name) != send.KeySize {
		return
	}
	if len(k.pages[k.last]) >= keysPerPage*send.KeySize {
		k.last++
	}
	k.known[key([]byte(name))] = struct{}{}
	k.pages[k.last], k.changed[k.last] = append(k.pages[k.last], name...), true
	if len(k.known)-keysPerPage >= k.limit {
		eachKey(k.pages[k.first], func(old key) { delete(k.known, old) })
		delete(k.pages, k.first)
		k.changed[k.first] = true
		k.first++
	}
}

func (k *keys) addChanges(changes journal.Position) {
	for n := range k.changed {
		name := keysEntry + strconv.FormatUint(n, 10)
		changes[name] = nil
		if page, ok := k.pages[n]; ok {
			changes[name] = wire.Marshal(page)
		}
	}
	clear(k.changed)
}
