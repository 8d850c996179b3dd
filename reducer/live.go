package reducer

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tallymill/tallymill/internal/bus"
	"github.com/tallymill/tallymill/internal/fold"
	"github.com/tallymill/tallymill/internal/job"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/output"
	"github.com/tallymill/tallymill/shuffle"
)

func topic(table job.Table) string       { return "results." + table.Name }
func liveSubject(table job.Table) string { return "live." + topic(table) }

// An audience knows whether anybody subscribes to a table's changes. Writing
// them as JSON costs more than reducing does, so that is done only on demand.
type audience struct {
	journal *journal.Journal
	table   job.Table

	mu      sync.Mutex
	present bool
	until   time.Time
}

// How long to believe that there is no audience, and that there is one.
const absentFor, presentFor = 250 * time.Millisecond, 5 * time.Second

func (a *audience) isPresent() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Now().After(a.until) {
		a.present = bus.Heard(a.journal.NATS, a.journal.Subject(liveSubject(a.table)), fmt.Appendf(nil, `{"table":%q,"rows":[]}`, a.table.Name))
		if a.until = time.Now().Add(absentFor); a.present {
			a.until = time.Now().Add(presentFor)
		}
	}
	return a.present
}

// expect notes that somebody has asked for the rows, as a watcher does first.
func (a *audience) expect() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.present {
		a.until = time.Time{}
	}
}

// changes are the keys of one share whose rows have not been published.
type changes struct {
	audience *audience
	keys     map[string]struct{}
	unnoted  bool // there are others, which nobody was listening for
}

// noter returns what to call with each key that c changes, if anything.
func (ch *changes) noter(c journal.Commit) func(key string) {
	if c.Seq == 0 { // a snapshot is no news
		return nil
	}
	if !ch.audience.isPresent() {
		ch.unnoted = true
		return nil
	}
	if ch.keys == nil {
		ch.keys = map[string]struct{}{}
	}
	return func(key string) {
		if _, known := ch.keys[key]; !known {
			ch.keys[strings.Clone(key)] = struct{}{}
		}
	}
}

func (p *partition) News(span fold.Span) (all []fold.News, err error) {
	for _, s := range p.shares {
		news := fold.News{Topic: topic(s.audience.table), Partial: s.unnoted}
		if len(s.keys) > 0 {
			if news.Updates, err = s.updates(p.number, span.To); err != nil {
				return nil, err
			}
		}
		s.keys, s.unnoted = nil, false
		all = append(all, news)
	}
	return all, nil
}

// updates gives the changed rows, in a message for each batch.
func (s *share) updates(partition int, position uint64) (updates []fold.Update, err error) {
	var w shuffle.Writer
	if err := s.Lookup(slices.Sorted(maps.Keys(s.keys)), &w); err != nil {
		return nil, err
	}
	table := s.audience.table
	decoder, object := output.NewDecoder(table), output.NewObject(output.Columns(table))
	const fullMessage = 64 << 10
	var message []byte
	finish := func() {
		updates, message = append(updates, fold.Update{Subject: liveSubject(table), JSON: append(message[:len(message)-1], "]}"...)}), nil
	}
	for _, batch := range w.Batches() {
		err := shuffle.Records(batch, func(key string, value []byte) error {
			cells, err := decoder.Cells(key, value)
			if len(message) >= fullMessage {
				finish()
			}
			if message == nil {
				message = fmt.Appendf(nil, `{"table":%q,"partition":%d,"position":%d,"rows":[`, table.Name, partition, position)
			}
			message = append(object.Append(message, cells), ',')
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if message != nil {
		finish()
	}
	return updates, nil
}
