package counters

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tallymill/tallymill/counters/event"
	"github.com/tallymill/tallymill/internal/bus"
	"github.com/tallymill/tallymill/internal/fold"
	"github.com/tallymill/tallymill/internal/text"
)

const (
	topic       = "counters"
	liveSubject = "live." + topic + "."
)

// A message is what is published when a counter changes.
type message struct {
	Group  string `json:"group"`
	Name   string `json:"name"`
	Total  int64  `json:"total"`
	Change int64  `json:"change"` // over the span
	fold.Span
	Sources map[string]int64 `json:"sources"` // the totals of those that counted
}

// A change is what has been added to a counter since it was last published, by source.
type change map[string]int64

// A reminder says when to publish every total, changed or not: once after a
// start or a reconnection, when a last change may have gone unheard. A plain
// subscriber has no other way to learn of it.
type reminder struct {
	nc         *nats.Conn
	reconnects uint64
	at         time.Time // zero once it is done
}

// remindAfter lets subscribers come back first, as NATS clients do by default.
const remindAfter = nats.DefaultReconnectWait + 2*nats.DefaultReconnectJitter

func newReminder(nc *nats.Conn) reminder {
	return reminder{nc, nc.Stats().Reconnects, time.Now().Add(remindAfter)}
}

func (r *reminder) due() bool {
	if r.nc.Stats().Reconnects != r.reconnects {
		*r = newReminder(r.nc)
	}
	if r.at.IsZero() || time.Now().Before(r.at) {
		return false
	}
	r.at = time.Time{}
	return true
}

func (a *aggregator) News(span fold.Span) ([]fold.News, error) {
	if a.reminder.due() {
		for id := range a.counters {
			if a.changes[id] == nil {
				a.changes[id] = change{}
			}
		}
	}
	news := fold.News{Topic: topic}
	for _, id := range slices.SortedFunc(maps.Keys(a.changes), event.ID.Compare) {
		c := a.counters[id]
		m := message{Group: text.Unicode(id.Group), Name: text.Unicode(id.Name), Total: c.Total, Span: span, Sources: map[string]int64{}}
		for source, n := range a.changes[id] {
			m.Change += n
			m.Sources[text.Unicode(source)] = c.Sources[source]
		}
		data, _ := json.Marshal(m) // it holds only strings and numbers
		news.Updates = append(news.Updates, fold.Update{Subject: liveSubject + bus.Token(id.Group) + "." + bus.Token(id.Name), JSON: data})
	}
	clear(a.changes)
	return []fold.News{news}, nil
}
