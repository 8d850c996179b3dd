package ingest

import (
	"context"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"github.com/tallymill/tallymill/internal/send"
)

// losses counts what the syslog door did not take, for the job's counters and the log.
type losses struct {
	changed  chan struct{}
	overflow func() int64 // of the UDP socket

	mu     sync.Mutex
	counts map[send.Counter]int64
	warned map[string]time.Time
}

func newLosses() *losses {
	return &losses{
		changed: make(chan struct{}, 1), overflow: func() int64 { return 0 },
		counts: map[send.Counter]int64{}, warned: map[string]time.Time{},
	}
}

func (l *losses) count(c send.Counter, from netip.Addr, cause error) {
	l.mu.Lock()
	l.counts[c]++
	l.mu.Unlock()
	signal(l.changed)
	l.warn("syslog was not taken; see the counter "+string(c), "from", from, "cause", cause)
}

// warn logs each message at most once a minute.
func (l *losses) warn(message string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.warned[message]) > time.Minute {
		l.warned[message] = time.Now()
		slog.Warn(message, args...)
	}
}

// await waits until there may be something to report, or returns false when ctx ends.
func (l *losses) await(ctx context.Context) bool {
	select {
	case <-l.changed:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// report stores the counts since the last report.
func (l *losses) report(store func(send.Part)) {
	l.mu.Lock()
	counts := l.counts
	l.counts = map[send.Counter]int64{}
	l.mu.Unlock()
	if n := l.overflow(); n > 0 {
		counts[send.DroppedMessages] += n
		l.warn("the syslog socket overflowed; raise net.core.rmem_max or use TCP, and see the counter " + string(send.DroppedMessages))
	}
	for c, n := range counts {
		store(send.Part{Counter: c, Count: n})
	}
}
