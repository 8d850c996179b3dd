// Package bus is how the services use NATS: connecting, retrying, reading a
// stream in order, and carrying more than fits in a message.
package bus

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tallymill/tallymill/internal/health"
)

const (
	firstPause   = 5 * time.Millisecond
	longestPause = 250 * time.Millisecond
	warnAfter    = 2 * time.Second
	warnEvery    = time.Minute
	// underWay is how long an attempt must last to count as working. One that
	// follows a stream never returns while it works.
	underWay = Timeout + time.Second
)

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// Permanent marks an error that trying again will not mend. Nil stays nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanent{err}
}

// IsPermanent reports whether err was marked by [Permanent].
func IsPermanent(err error) bool { return errors.As(err, new(permanent)) }

// Retry calls try until it succeeds, fails permanently or ctx ends. It logs a
// warning if that takes long; doing says what the caller is trying to do.
func Retry(ctx context.Context, doing string, try func() error) error {
	var warnAt time.Time
	board := health.From(ctx)
	defer board.Problem(doing, nil)
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		working := time.AfterFunc(underWay, func() { board.Problem(doing, nil) })
		err := try()
		if !working.Stop() {
			pause = firstPause
		}
		if err == nil || IsPermanent(err) {
			return err
		}
		if errors.Is(err, nats.ErrReconnectBufExceeded) { // there is no such buffer
			err = errAway
		}
		board.Problem(doing, err)
		switch now := time.Now(); {
		case ctx.Err() != nil:
		case warnAt.IsZero():
			warnAt = now.Add(warnAfter)
		case now.After(warnAt):
			slog.Warn("still trying to "+doing, "error", err)
			warnAt = now.Add(warnEvery)
		}
		if !Sleep(ctx, pause) {
			return &GaveUp{doing, context.Cause(ctx), err}
		}
	}
}

// GaveUp is the error of a [Retry] whose context ended.
type GaveUp struct {
	Doing       string
	Cause, Last error
}

func (e *GaveUp) Error() string { return "could not " + e.Doing + ": " + e.Last.Error() }

func (e *GaveUp) Unwrap() []error { return []error{e.Cause, e.Last} }

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false
	case <-timer.C:
		return true
	}
}

// IdleBeat is the period of checks that have lately found nothing to do.
const IdleBeat = 4 * time.Second

// NextBeat returns how long to wait for the clock's next multiple of a period.
// Chores that keep to it wake an idle process, and its server, once for them all.
func NextBeat(period time.Duration) time.Duration {
	wait := period - time.Duration(time.Now().UnixNano())%period
	if wait < period/10 { // the last beat may have come early
		wait += period
	}
	return wait
}

// Linger returns a context that ends some time after ctx does, in which to
// finish work under way.
func Linger(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		Sleep(lingering, grace)
		cancel()
	})
	return lingering, func() { stop(); cancel() }
}
