package tail

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tallymill/tallymill/counters/event"
	"github.com/tallymill/tallymill/internal/health"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/mapper/lines"
	"github.com/tallymill/tallymill/mapper/source"
)

// A rig plays the mapper, the writer and the clock, in a directory of its own.
type rig struct {
	testing.TB
	ctx    context.Context
	board  *health.Board
	log    *bytes.Buffer
	config Config
	watch  bool
	clock  time.Time
	source *Source
	buffer lines.Buffer
	taken  outcome // since the last commit
	stored outcome
	last   journal.Position // the last commit's changes
}

type outcome struct {
	position        journal.Position
	lines           []string
	inputs          []lines.Input // of each line
	lost, oversized int64
}

func newRig(t testing.TB, follow bool, inputs ...string) *rig {
	t.Chdir(t.TempDir())
	r := &rig{TB: t, log: new(bytes.Buffer), config: Config{Inputs: inputs, Follow: follow}, clock: time.Unix(1_700_000_000, 0)}
	r.stored.position, r.buffer.Reuse = journal.Position{}, true
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	r.ctx, r.board = health.With(ctx)
	old := slog.Default()
	slog.SetDefault(slog.New(slog.NewTextHandler(r.log, nil)))
	t.Cleanup(func() {
		r.stop()
		slog.SetDefault(old)
	})
	return r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) stop() {
	if r.source != nil {
		r.source.Close()
	}
	r.source, r.taken = nil, outcome{}
}

// resume drops what is not committed, and starts a source if there is none.
func (r *rig) resume() (err error) {
	if r.source == nil {
		if r.source, err = New(r.config); err != nil {
			return err
		}
		if r.source.manual = !r.watch; !r.watch {
			r.source.now = func() time.Time { return r.clock }
		}
	}
	r.taken = outcome{}
	return r.source.Resume(r.ctx, maps.Clone(r.stored.position))
}

// take reads up to n blocks.
func (r *rig) take(n int) error {
	for range n {
		block, err := r.source.Next(r.ctx, &r.buffer)
		if r.config.Follow && errors.Is(err, source.ErrCaughtUp) || !r.config.Follow && errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if block.Oversized != nil {
			r.taken.oversized++
		}
		scanner := block.Lines()
		for line, ok := scanner.Next(); ok; line, ok = scanner.Next() {
			r.taken.lines, r.taken.inputs = append(r.taken.lines, strings.Clone(line)), append(r.taken.inputs, block.Input)
		}
	}
	return nil
}

func (r *rig) commit() {
	var tally event.Tally
	r.last = r.source.Changes(&tally)
	for id, e := range r.last {
		if r.stored.position[id] = e; e == nil {
			delete(r.stored.position, id)
		}
	}
	for _, d := range event.Drain("", &tally).Deltas {
		if d.ID == (event.ID{Group: event.Framework, Name: LostBytes}) {
			r.stored.lost += d.Value
		}
	}
	r.stored.lines, r.stored.inputs = append(r.stored.lines, r.taken.lines...), append(r.stored.inputs, r.taken.inputs...)
	r.stored.oversized += r.taken.oversized
	r.taken = outcome{}
	r.source.Committed(r.ctx, r.last)
}

// scan stands for the watcher.
func (r *rig) scan() {
	r.source.mu.Lock()
	defer r.source.mu.Unlock()
	r.source.scan()
}

const all = 1 << 30

// catchUp reads and commits everything.
func (r *rig) catchUp() {
	r.Helper()
	if r.source == nil {
		r.check(r.resume())
	} else {
		r.source.Rescan()
	}
	r.check(r.take(all))
	r.commit()
	if !r.config.Follow {
		r.stop()
	}
}

// settle catches up, and again once all that waits for quiet is due.
func (r *rig) settle() {
	r.Helper()
	for range 3 {
		r.catchUp()
		r.clock = r.clock.Add(2 * time.Minute)
	}
}

// want checks the committed lines, in any order, and that nothing was lost.
func (r *rig) want(texts ...string) {
	r.Helper()
	if r.stored.lost != 0 {
		r.Errorf("%d bytes were counted as lost", r.stored.lost)
	}
	r.wantLines(texts...)
}

func (r *rig) wantLines(texts ...string) {
	r.Helper()
	extra := map[string]int{}
	for _, line := range r.stored.lines {
		extra[line]++
	}
	for line := range strings.Lines(strings.Join(texts, "")) {
		extra[strings.TrimSuffix(line, "\n")]--
	}
	maps.DeleteFunc(extra, func(_ string, n int) bool { return n == 0 })
	if wrong := slices.Sorted(maps.Keys(extra)); len(wrong) > 0 {
		r.Fatalf("%d lines have the wrong count, such as %.60q, by %+d\n%s", len(wrong), wrong[0], extra[wrong[0]], r.log)
	}
}

func (r *rig) wantFigure(f health.Figure, want int) {
	r.Helper()
	if got := r.board.Report().Figures[f]; got != int64(want) {
		r.Errorf("%s is %d, want %d", f, got, want)
	}
}

func numbered(prefix string, n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, "%s %d\n", prefix, i)
	}
	return b.String()
}

// write appends to a file.
func (r *rig) write(path, text string) { r.writeAt(path, text, -1) }

func (r *rig) writeAt(path, text string, offset int64) {
	r.check(os.MkdirAll(filepath.Dir(path), 0o755))
	f, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o644)
	r.check(err)
	if offset < 0 {
		offset, err = f.Seek(0, io.SeekEnd)
		r.check(err)
	}
	_, err = f.WriteAt([]byte(text), offset)
	r.check(errors.Join(err, f.Close()))
	if !r.watch {
		r.clock = r.clock.Add(time.Millisecond)
		r.check(os.Chtimes(path, r.clock, r.clock))
	}
}

func (r *rig) content(path string) string {
	data, err := os.ReadFile(path)
	r.check(err)
	return string(data)
}

func (r *rig) rename(from, to string) { r.check(os.Rename(from, to)) }
func (r *rig) remove(path string)     { r.check(os.Remove(path)) }

func (r *rig) copyAside() { r.write("app.log.1", r.content("app.log")) }

func gzipped(text string) string {
	var b strings.Builder
	w, _ := gzip.NewWriterLevel(&b, gzip.BestSpeed)
	_, _ = io.WriteString(w, text)
	w.Close()
	return b.String()
}

// compress does what gzip does, and calls meanwhile between its steps.
func (r *rig) compress(path string, meanwhile func()) {
	info, err := os.Stat(path)
	r.check(err)
	packed := gzipped(r.content(path))
	for _, part := range []string{"", packed[:len(packed)/2], packed[len(packed)/2:]} {
		r.write(path+".gz", part)
		meanwhile()
	}
	r.check(os.Chtimes(path+".gz", info.ModTime(), info.ModTime()))
	r.remove(path)
}

// variants runs a scenario with the rotated files inside and outside the
// inputs, and with each thing that a mapper may do between its steps.
func variants(t *testing.T, scenario func(r *rig, meanwhile func())) {
	for _, input := range []string{"app.log", "app.log*", "."} {
		for name, meanwhile := range map[string]func(*rig){
			"running":   (*rig).catchUp,
			"asleep":    func(*rig) {},
			"blocked":   (*rig).scan,
			"stopped":   (*rig).stop,
			"restarted": func(r *rig) { r.stop(); r.catchUp() },
			"overtaken": func(r *rig) { r.scan(); r.check(r.take(all)); r.check(r.resume()) },
		} {
			t.Run(input+" "+name, func(t *testing.T) {
				r := newRig(t, true, input)
				scenario(r, func() { meanwhile(r) })
			})
		}
	}
}
