package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/tallymill/tallymill/internal/text"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// clearLine takes the progress bar off the screen.
const clearLine = "\r\x1b[K"

// A logFormat is the flag that says how messages are written.
type logFormat string

func (f *logFormat) Set(name string) error {
	if name != "text" && name != "json" {
		return errors.New("use text or json")
	}
	*f = logFormat(name)
	return nil
}

func (f *logFormat) String() string { return string(*f) }
func (*logFormat) Type() string     { return "string" }

func (f *logFormat) handler(program string) slog.Handler {
	if *f == "json" {
		return slog.NewJSONHandler(os.Stderr, nil)
	}
	return plainLog{program: program}
}

// plainLog writes log records to standard error as sentences.
type plainLog struct {
	program string
	attrs   []slog.Attr
}

func (plainLog) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

func (l plainLog) Handle(_ context.Context, r slog.Record) error {
	var b strings.Builder
	if isTerminal(os.Stderr) {
		b.WriteString(clearLine)
	}
	b.WriteString(l.program + ": ")
	if r.Level == slog.LevelWarn {
		b.WriteString("warning: ")
	}
	b.WriteString(text.Message(r.Message))
	r.AddAttrs(l.attrs...)
	separator, end := " (", "\n"
	r.Attrs(func(a slog.Attr) bool {
		b.WriteString(separator + a.Key + ": " + text.Message(a.Value.String()))
		separator, end = ", ", ")\n"
		return true
	})
	return aboveTable(b.String() + end)
}

func (l plainLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	return plainLog{l.program, slices.Concat(l.attrs, attrs)}
}

func (l plainLog) WithGroup(string) slog.Handler { return l }
