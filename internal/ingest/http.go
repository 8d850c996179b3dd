package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tallymill/tallymill/internal/send"
	"github.com/tallymill/tallymill/internal/web"
)

const (
	keyHeader = "Idempotency-Key"
	maxKey    = 255
)

// A refusal is an answer other than success.
type refusal struct {
	status int
	reason string
}

func refuse(status int, format string, args ...any) *refusal {
	return &refusal{status, "nothing was stored: " + fmt.Sprintf(format, args...)}
}

var inDoubt = &refusal{http.StatusGatewayTimeout, "NATS has not said whether the lines are stored; a repeat is safe only with the same " + keyHeader}

// ServeHTTP stores the lines of a request, and answers 204 once that is done.
func (d *Doors) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	no := d.take(w, r)
	if no == nil {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	switch no.status {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		w.Header().Set("Retry-After", "1")
	case http.StatusMethodNotAllowed:
		w.Header().Set("Allow", http.MethodPost)
	}
	web.Dismiss(w, no.status, no.reason)
}

func (d *Doors) take(w http.ResponseWriter, r *http.Request) *refusal {
	out := d.outbox.Load()
	query, err := url.ParseQuery(r.URL.RawQuery)
	origin, key := query.Get("origin"), r.Header.Get(keyHeader)
	switch {
	case r.Method != http.MethodPost:
		return refuse(http.StatusMethodNotAllowed, "use POST")
	case err != nil:
		return refuse(http.StatusBadRequest, "the query string is malformed: %v", err)
	case len(key) > maxKey:
		return refuse(http.StatusBadRequest, "an %s can have up to %d bytes", keyHeader, maxKey)
	case out == nil:
		return refusalOf(errStopping)
	case key != "" && origin == "" && out.journal.Spec.Ordered:
		// A repeat from another address would go to a shard that has not seen the key.
		return refuse(http.StatusBadRequest, "this job keeps each origin's lines in order, so an %s needs ?origin=NAME too", keyHeader)
	case !out.journal.NATS.IsConnected():
		return refusalOf(send.ErrAway)
	}
	part := send.Part{Origin: cmp.Or(origin, peer(r.RemoteAddr).String())}
	if err := send.CheckOrigin(part.Origin); err != nil {
		return refuse(http.StatusBadRequest, "%.600s", err)
	}
	b := &body{memory: d.memory, limit: min(d.limits.Body, send.Largest(out.journal))}
	if no := b.read(w, r, d.limits); no != nil || len(b.text) == 0 {
		b.release()
		return no
	}
	if part.Text = b.text; key != "" {
		part.Key = digest(key, origin, b.text)
	}
	return d.store(out.queueFor(part), part, b.release)
}

// digest covers the body too, so that clients who choose the same key do not
// lose one another's lines.
func digest(key, origin string, text []byte) string {
	sum := xxh3.HashString128(fmt.Sprintf("%q %q %x", key, origin, xxh3.Hash128(text).Bytes())).Bytes()
	return string(sum[:])
}

// store waits for a part to be stored. It calls release once the part is let
// go of, which can be after it has returned.
func (d *Doors) store(q *queue, part send.Part, release func()) *refusal {
	outcome := make(chan error, 1)
	e := &entry{Part: part, done: func(err error) {
		release()
		outcome <- err
	}}
	q.add(e)
	select {
	case err := <-outcome:
		return refusalOf(err)
	case <-time.After(d.limits.QueueTime):
	}
	if q.withdraw(e) {
		e.done(send.ErrAway)
	}
	select {
	case err := <-outcome:
		return refusalOf(err)
	case <-time.After(d.limits.DoubtTime):
		return inDoubt
	}
}

func refusalOf(err error) *refusal {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, send.ErrFull):
		return refuse(http.StatusTooManyRequests, "%v; try again, and see `tallymill status` if it lasts", err)
	case errors.Is(err, send.ErrAway), errors.Is(err, errStopping):
		return refuse(http.StatusServiceUnavailable, "%v; try again", err)
	}
	return inDoubt
}
