// Package tail reads files from positions that are stored with the results.
//
// A file is known by its text as well as its inode, so each line is read once
// however the file is renamed, copied, truncated or compressed. docs/files.md
// has the rules and their limits.
//
// A scan surveys the disk (look.go, sight.go), decides which entry of the
// position each file continues (match.go), and applies that (scan.go). Between
// scans, Next takes a block from each series of files in turn.
package tail

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tallymill/tallymill/counters/event"
	"github.com/tallymill/tallymill/internal/health"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/wire"
	"github.com/tallymill/tallymill/mapper/lines"
	"github.com/tallymill/tallymill/mapper/source"
)

// LostBytes names the counter, in [event.Framework], of text that was seen in a
// file but went before it could be read.
const LostBytes = "LOST_BYTES"

// maxUnpacking bounds the memory of the archives that are read at one time.
const maxUnpacking = 8

// A Config says what to read.
type Config struct {
	Inputs []string // as [source.Find] understands them
	Format lines.Format
	// Follow waits for more, and carries on past files that cannot be read.
	// Without it, the source ends with what the files hold now.
	Follow bool
}

// A Source is a [source.Source] of files.
type Source struct {
	inputs inputs
	format lines.Format
	follow bool
	now    func() time.Time
	manual bool // no background scans

	done, total atomic.Int64
	wake        chan struct{}
	watcher     *watcher

	mu       sync.Mutex // shared with the watcher
	board    *health.Board
	held     *handles
	archives map[archiveKey]*packedText
	homes    map[string]lineage
	names    map[source.Inode]string // at the last look
	problems map[string]bool
	said     map[string]bool
	progress
}

// progress is what a lost commit undoes.
type progress struct {
	files     map[string]*file // by ID
	changed   map[*file]bool
	unpacking map[*file]bool
	series    map[string][]*file // the files to read, oldest first
	byPath    map[string]*file
	byInode   map[source.Inode]*file
	queue     []string       // of series that may have more
	queued    map[string]int // how many files of a queued series have no more
	stale     bool           // a scan must come before the next read
	err       error          // that ends a finite run

	lost, backlog, deletedBytes int64
}

var _ source.Source = (*Source)(nil)

// New returns a source, which opens nothing until Resume. Unless it follows,
// its inputs must exist.
func New(c Config) (*Source, error) {
	in, err := newInputs(c.Inputs)
	if err != nil {
		return nil, err
	}
	if !c.Follow {
		if _, errs := source.Find(c.Inputs); errs != nil {
			return nil, errors.Join(errs...)
		}
	}
	return &Source{
		inputs: in, format: c.Format, follow: c.Follow, now: time.Now,
		wake: make(chan struct{}, 1), held: newHandles(), problems: map[string]bool{}, said: map[string]bool{},
	}, nil
}

// Progress returns the bytes read since Resume, and those plus the bytes that
// are still to read. Any goroutine may call it.
func (s *Source) Progress() (done, total int64) { return s.done.Load(), s.total.Load() }

// Resume implements [source.Source].
func (s *Source) Resume(ctx context.Context, position journal.Position) error {
	files := make(map[string]*file, len(position))
	for id, stored := range position {
		e, err := wire.Unmarshal[entry](stored)
		if err != nil {
			return fmt.Errorf("the stored position of a file is damaged: %w", err)
		}
		if e.Path != "" { // else it is another kind of source's
			files[id] = &file{id: id, entry: e, reported: e}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.board, s.homes = health.From(ctx), map[string]lineage{}
	for _, f := range s.files {
		if f.wanted {
			s.homes[f.Home] = f.lineage
		}
	}
	s.progress = progress{
		files: files, changed: map[*file]bool{}, unpacking: map[*file]bool{}, queued: map[string]int{},
		series: map[string][]*file{}, byPath: map[string]*file{}, byInode: map[source.Inode]*file{},
	}
	if s.follow && !s.manual && s.watcher == nil {
		s.watcher = s.startWatcher()
	}
	s.scan()
	s.done.Store(0)
	s.total.Store(s.backlog)
	return s.err
}

// Next implements [source.Source].
func (s *Source) Next(ctx context.Context, buffer *lines.Buffer) (lines.Block, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ctx.Err() == nil {
		if s.stale {
			s.scan()
		}
		switch {
		case s.err != nil:
			return lines.Block{}, s.err
		case len(s.queue) == 0 && s.follow:
			return lines.Block{}, source.ErrCaughtUp
		case len(s.queue) == 0:
			return lines.Block{}, io.EOF
		}
		name := s.queue[0]
		s.queue = s.queue[1:]
		files := s.series[name][s.queued[name]:]
		i := slices.IndexFunc(files, (*file).ready)
		if i < 0 {
			delete(s.queued, name)
			continue
		}
		s.queue, s.queued[name] = append(s.queue, name), s.queued[name]+i
		if len(s.unpacking) >= maxUnpacking && source.IsArchive(files[i].Path) &&
			!slices.ContainsFunc(files, func(f *file) bool { return s.unpacking[f] }) {
			continue
		}
		if block, ok := s.turn(files[i], buffer); ok {
			return block, nil
		}
	}
	return lines.Block{}, context.Cause(ctx)
}

// turn reads a block from f, or deals with why there is none.
func (s *Source) turn(f *file, buffer *lines.Buffer) (lines.Block, bool) {
	backlog := f.backlog
	block, err := s.read(f, buffer)
	f.err, f.retry = nil, false
	switch {
	case err == nil:
	case errors.Is(err, io.EOF):
		if f.drained, f.spent = true, s.finished(f); source.IsArchive(f.Path) {
			f.Whole = f.seen.stamp
		}
		if f.packed != nil || !s.follow || s.held.open[f.Inode] == nil {
			s.stop(f)
		}
	case errors.Is(err, errChanged):
		s.stop(f)
		f.suspect, s.stale = true, true
	default:
		s.stop(f)
		if f.err = source.PathError(f.Path, err); s.follow {
			s.problem(f.err)
		} else {
			s.err = f.err
		}
	}
	s.touch(f)
	s.total.Store(s.done.Add(max(0, backlog-f.backlog)) + s.backlog)
	s.board.Set(health.BacklogBytes, s.backlog)
	return block, err == nil
}

func (s *Source) enqueue(series string) {
	if _, ok := s.queued[series]; !ok {
		s.queue = append(s.queue, series)
	}
	s.queued[series] = 0
	s.rouse()
}

func (s *Source) rouse() { offer(s.wake, struct{}{}) }

// problem shows an error of the form "path: cause", and logs it if it is new.
// It returns its name on the board.
func (s *Source) problem(err error) string {
	path, cause, _ := strings.Cut(err.Error(), ": ")
	doing := "read " + path
	if !s.problems[doing] {
		s.problems[doing] = true
		slog.Warn("cannot read a file; carrying on with the others", "file", path, "cause", cause)
	}
	s.board.Problem(doing, errors.New(cause))
	return doing
}

func (s *Source) sayOnce(message, path string) {
	if !s.said[message+path] {
		s.said[message+path] = true
		slog.Warn(message, "file", path)
	}
}

// Changes implements [source.Source].
func (s *Source) Changes(tally *event.Tally) journal.Position {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lost > 0 {
		tally.Add(tally.Slot(event.Framework, LostBytes), s.lost)
		s.lost = 0
	}
	changes := journal.Position{}
	for f := range s.changed {
		if s.files[f.id] == nil {
			changes[f.id] = nil
		} else if f.entry != f.reported {
			f.reported, f.pending = f.entry, wire.Marshal(f.entry)
			changes[f.id] = f.pending
		}
	}
	s.changed = map[*file]bool{}
	return changes
}

// Committed implements [source.Source].
func (s *Source) Committed(_ context.Context, changes journal.Position) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, stored := range changes {
		if f := s.files[id]; f != nil && bytes.Equal(f.pending, stored) {
			f.pending = nil
		}
	}
}

// Wait implements [source.Source].
func (s *Source) Wait(ctx context.Context) {
	for !s.hasNews() {
		select {
		case <-s.wake:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Source) hasNews() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stale || len(s.queue) > 0 || len(s.changed) > 0
}

// Rescan implements [source.Source].
func (s *Source) Rescan() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stale = true
	s.rouse()
}

// Close implements [source.Source].
func (s *Source) Close() {
	s.watcher.stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watcher, s.progress = nil, progress{}
	s.held.hold(nil)
}
