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
	"github.com/tallymill/tallymill/reducer/window"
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

func (p *partition) HasNews() bool {
	for _, s := range p.shares {
		if len(s.changed) > 0 || s.finished != s.published {
			return true
		}
	}
	return false
}

func (p *partition) News(span fold.Span) (all []fold.News, err error) {
	for _, s := range p.shares {
		s.noteFinished()
		var w shuffle.Writer
		if err := s.store.Lookup(slices.Sorted(maps.Keys(s.changed)), &w); err != nil {
			return nil, err
		}
		messages, err := s.messages(w.Batches(), p.number, span.To)
		if err != nil {
			return nil, err
		}
		news := fold.News{Topic: topic(s.table), Partial: s.unnoted}
		for _, m := range messages {
			news.Updates = append(news.Updates, fold.Update{Subject: liveSubject(s.table), JSON: m})
		}
		all, s.changed, s.unnoted = append(all, news), nil, false
		// Only now, since a window can expire in the commit that finishes it.
		if err := s.sweep(); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// noteFinished counts the rows of windows that have just finished as changed.
func (s *share) noteFinished() {
	published := s.published
	if s.published = s.finished; published == s.finished {
		return
	}
	if !s.audience.isPresent() {
		s.unnoted = true
		return
	}
	if s.changed == nil {
		s.changed = map[string]struct{}{}
	}
	for key := range s.revisions.All() {
		if start := window.Start(key); start > published && start <= s.finished {
			s.changed[strings.Clone(key)] = struct{}{}
		}
	}
}

// LiveColumns returns the columns of a table's rows in a live message.
func LiveColumns(table job.Table) []string {
	if table.Windowed() {
		return append(output.Columns(table), job.RevisionColumn)
	}
	return output.Columns(table)
}

// messages turns batches of results into JSON. The rows of windows that are
// still open go in messages of their own.
func (s *share) messages(batches [][]byte, partition int, position uint64) (messages [][]byte, err error) {
	const fullMessage = 64 << 10
	decoder, object := output.NewDecoder(s.table), output.NewObject(LiveColumns(s.table))
	var (
		message []byte
		list    string
	)
	finish := func() {
		if message != nil {
			messages, message = append(messages, append(message[:len(message)-1], "]}"...)), nil
		}
	}
	add := func(key string, value []byte) error {
		cells, err := decoder.Cells(key, value)
		if err != nil {
			return err
		}
		wanted := `"rows":[`
		if s.table.Windowed() {
			if cells = append(cells, output.Int(int64(*s.revisions.Get(key)))); window.Start(key) > s.finished {
				wanted = `"rows":[],"open":[`
			}
		}
		if message == nil || len(message) >= fullMessage || wanted != list {
			finish()
			message, list = fmt.Appendf(nil, `{"table":%q,"partition":%d,"position":%d,%s`, s.table.Name, partition, position, wanted), wanted
		}
		message = append(object.Append(message, cells), ',')
		return nil
	}
	for _, batch := range batches {
		if err := shuffle.Records(batch, add); err != nil {
			return nil, err
		}
	}
	finish()
	return messages, nil
}
