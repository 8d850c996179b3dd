package server

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tallymill/tallymill/internal/bus"
)

// A logger passes on what nats-server complains of. The log is also the only
// place where it tells that a stream is out of action.
type logger struct {
	once     sync.Once
	failed   chan struct{} // closed once first is set
	first    error
	silenced atomic.Bool
}

func newLogger() *logger { return &logger{failed: make(chan struct{})} }

// grave lists, in lower case, what is logged when a stream is out of action
// until the next start.
var grave = []string{
	"critical write error", "no space left on device", "disabling jetstream", "will be disabled",
	"error recreating stream", "error reading metafile", "checksums do not match",
}

// harmless lists what is logged merely because the process was busy or suspended,
// or was killed before it wrote an index that it can rebuild.
var harmless = []string{"readloop processing time", "took too long", "stream state outdated", "prior state",
	"metalayer blocking snapshot", "plaintext passwords detected"} // routine, and true of any password from the environment

func (*logger) Noticef(string, ...any) {}
func (*logger) Debugf(string, ...any)  {}
func (*logger) Tracef(string, ...any)  {}

func (l *logger) Warnf(format string, v ...any)  { l.log(slog.Warn, fmt.Sprintf(format, v...)) }
func (l *logger) Errorf(format string, v ...any) { l.log(slog.Error, fmt.Sprintf(format, v...)) }
func (l *logger) Fatalf(format string, v ...any) { l.fail(bus.Redact(fmt.Sprintf(format, v...))) }

func (l *logger) log(write func(string, ...any), message string) {
	message = bus.Redact(strings.TrimSpace(message))
	has := func(sign string) bool { return strings.Contains(strings.ToLower(message), sign) }
	if slices.ContainsFunc(grave, has) {
		l.fail(message)
	} else if !l.silenced.Load() && !slices.ContainsFunc(harmless, has) {
		write("NATS server: " + message)
	}
}

func (l *logger) fail(message string) {
	l.once.Do(func() {
		l.first = errors.New(message)
		close(l.failed)
	})
}

// failure returns the first error that put the server out of action, if any.
func (l *logger) failure() error {
	select {
	case <-l.failed:
		return l.first
	default:
		return nil
	}
}

// silence drops the complaints about work that a shutdown cuts short.
func (l *logger) silence() { l.silenced.Store(true) }
