package fold

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"

	"github.com/tallymill/tallymill/internal/bus"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/wire"
)

// A reader answers on "ask.<reader>" with the first page of its answer, and
// names a subject that gives the other pages in turn.
const (
	positionHeader = "Tallymill-Position"
	pagesHeader    = "Tallymill-Pages"
	restHeader     = "Tallymill-Rest"
	behindHeader   = "Tallymill-Behind" // ask again: the reader has not got that far
	errorHeader    = "Tallymill-Error"
)

const (
	// holdQuestions is how long a reader that is behind keeps a client waiting
	// before it says so, which tells it apart from one that is absent.
	holdQuestions = 500 * time.Millisecond
	// A client that is slow to take pages says this often that it is still there.
	keepAlive = 10 * time.Second
)

func askSubject(j *journal.Journal, r journal.Reader) string { return j.Subject("ask." + r.Name) }

type request struct {
	Query string `msgpack:"query"`
	After uint64 `msgpack:"after"` // the answer must cover this position
}

type question struct {
	request
	msg   *nats.Msg
	since time.Time
}

func (f *folder) take(m *nats.Msg) {
	if r, err := wire.Unmarshal[request](m.Data); err == nil {
		f.waiting = append(f.waiting, question{r, m, time.Now()})
	} else {
		respond(m, errorHeader, "cannot read the question: "+err.Error())
	}
}

// answer deals with the questions that need wait no longer.
func (f *folder) answer(ctx context.Context) {
	f.waiting = slices.DeleteFunc(f.waiting, func(q question) bool {
		switch {
		case f.position >= q.After:
			f.reply(ctx, q)
		case time.Since(q.since) >= holdQuestions:
			respond(q.msg, behindHeader, strconv.FormatUint(f.position, 10))
		default:
			return false
		}
		return true
	})
}

func (f *folder) reply(ctx context.Context, q question) {
	parts, err := f.state.Answer(q.Query)
	if err != nil {
		respond(q.msg, errorHeader, err.Error())
		return
	}
	nc := f.journal.NATS
	pages := bus.Frame(q.msg.Reply, parts, bus.FrameSize(nc))
	first := pages[0]
	first.Header.Set(positionHeader, strconv.FormatUint(f.position, 10))
	first.Header.Set(pagesHeader, strconv.Itoa(len(pages)))
	if len(pages) > 1 {
		rest := f.journal.Subject("ask.page." + nuid.Next())
		requests := make(chan *nats.Msg, 8)
		sub, err := nc.ChanSubscribe(rest, requests)
		if err != nil {
			return
		}
		first.Header.Set(restHeader, rest)
		go servePages(ctx, sub, requests, pages[1:])
	}
	_ = nc.PublishMsg(first) // a client that hears nothing asks again
}

// servePages sends a page for each request with a body, until the client has
// them all or has gone.
func servePages(ctx context.Context, sub *nats.Subscription, requests <-chan *nats.Msg, pages []*nats.Msg) {
	defer sub.Unsubscribe() //nolint:errcheck // fails only on a closed connection
	// Counting ticks, not time, lets a suspended process carry on.
	tick := time.NewTicker(keepAlive)
	defer tick.Stop()
	for silent := 0; silent < 4 && len(pages) > 0; {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
			silent++
		case m := <-requests:
			if silent = 0; len(m.Data) > 0 {
				_ = m.RespondMsg(pages[0])
				pages[0], pages = nil, pages[1:]
			}
		}
	}
}

func respond(m *nats.Msg, header, value string) {
	_ = m.RespondMsg(&nats.Msg{Header: nats.Header{header: {value}}}) // a client that hears nothing asks again
}
