package fold

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"

	"github.com/tallymill/tallymill/internal/bus"
	"github.com/tallymill/tallymill/internal/health"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/wire"
)

// A reader answers on "ask.<job ID>.<reader>" with the first page of its answer, and
// names a subject that gives the other pages in turn.
const (
	positionHeader = "Tallymill-Position"
	pagesHeader    = "Tallymill-Pages"
	restHeader     = "Tallymill-Rest"
	busyHeader     = "Tallymill-Busy" // the answer is on its way
	errorHeader    = "Tallymill-Error"
)

const (
	// A reader says this often that it is busy with a question, which tells it
	// apart from one that is absent.
	busyEvery = 250 * time.Millisecond
	// A question is dropped after this long. A client that still cares asks again.
	holdQuestions = 30 * time.Second
	// A client that is slow to take pages says this often that it is still there.
	keepAlive = 10 * time.Second
)

// Private is the query whose answer may show input. It has a subject of its own,
// which permissions can withhold.
const Private = "(private)"

func askSubject(j *journal.Journal, r journal.Reader, query string) string {
	subject := j.Subject("ask." + j.ID + "." + r.Name)
	if query == Private {
		return subject + ".private"
	}
	return subject
}

type request struct {
	Query string `msgpack:"query"`
	After uint64 `msgpack:"after"` // the answer must cover this position
	Fresh bool   `msgpack:"fresh"` // and all that is committed
}

type question struct {
	request
	msg   *nats.Msg
	since time.Time
	done  context.CancelFunc
}

// A desk takes a reader's questions, also while the reader is loading or busy.
type desk struct {
	journal  *journal.Journal
	reader   journal.Reader
	arrivals chan question
	waiting  []question
	board    *health.Board
	close    func()
}

func openDesk(ctx context.Context, j *journal.Journal, r journal.Reader) (*desk, error) {
	ctx, cancel := context.WithCancel(ctx)
	d := &desk{journal: j, reader: r, arrivals: make(chan question, 1024), board: health.From(ctx)}
	var subs []*nats.Subscription
	d.close = func() {
		for _, sub := range subs {
			_ = sub.Unsubscribe() // fails only on a closed connection
		}
		cancel()
	}
	for _, query := range []string{"", Private} {
		sub, err := j.NATS.Subscribe(askSubject(j, r, query), func(m *nats.Msg) { d.take(ctx, m) })
		if err != nil {
			d.close()
			return nil, err
		}
		subs = append(subs, sub)
	}
	return d, nil
}

func (d *desk) take(ctx context.Context, m *nats.Msg) {
	r, err := wire.Unmarshal[request](m.Data)
	if err == nil && m.Subject != askSubject(d.journal, d.reader, r.Query) {
		err = errors.New("it is on the wrong subject")
	}
	if err != nil {
		respond(m, errorHeader, "cannot read the question: "+err.Error())
		return
	}
	if r.Fresh {
		asking, cancel := context.WithTimeout(ctx, 4*busyEvery)
		head, err := d.journal.Head(asking)
		if cancel(); err != nil { // as while a cluster elects a leader
			respond(m, busyHeader, "1") // the client waits, and then asks again
			return
		}
		r.After = max(r.After, head)
	}
	ctx, done := context.WithCancel(ctx)
	select {
	case d.arrivals <- question{r, m, time.Now(), done}:
		go func() {
			for bus.Sleep(ctx, busyEvery) {
				respond(m, busyHeader, "1")
			}
		}()
	default:
		done()
	}
}

// answer deals with the questions that need wait no longer.
func (f *folder) answer(ctx context.Context) (err error) {
	f.desk.waiting = slices.DeleteFunc(f.desk.waiting, func(q question) bool {
		ready := f.position >= q.After && err == nil
		if ready {
			ready, err = f.trust(ctx)
		}
		if ready {
			f.reply(q)
		} else if time.Since(q.since) < holdQuestions {
			return false
		}
		q.done()
		return true
	})
	return err
}

func (f *folder) reply(q question) {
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
		requests, err := nc.SubscribeSync(rest)
		if err != nil {
			return
		}
		first.Header.Set(restHeader, rest)
		go servePages(requests, pages[1:])
	}
	_ = nc.PublishMsg(first) // a client that hears nothing asks again
}

// servePages sends a page for each request with a body, until the client has
// them all or has gone. It outlasts a lease that is handed over.
func servePages(requests *nats.Subscription, pages []*nats.Msg) {
	defer requests.Unsubscribe() //nolint:errcheck // fails only on a closed connection
	// Counting timeouts, not time, lets a suspended process carry on.
	for silent := 0; silent < 4 && len(pages) > 0; silent++ {
		m, err := requests.NextMsg(keepAlive)
		if errors.Is(err, nats.ErrTimeout) {
			continue
		}
		if err != nil {
			return
		}
		if silent = -1; len(m.Data) > 0 {
			_ = m.RespondMsg(pages[0])
			pages[0], pages = nil, pages[1:]
		}
	}
}

func respond(m *nats.Msg, header, value string) {
	_ = m.RespondMsg(&nats.Msg{Header: nats.Header{header: {value}}}) // a client that hears nothing asks again
}
