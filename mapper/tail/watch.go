package tail

import (
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/fsnotify/fsnotify"

	"github.com/tallymill/tallymill/internal/bus"
	"github.com/tallymill/tallymill/mapper/source"
)

// Polling finds what notifications miss, as on a network file system. It slows
// down with the number of files, so that an idle mapper stays idle.
const (
	minPoll     = time.Second
	maxPoll     = 30 * time.Second
	pollPerFile = 20 * time.Millisecond
)

// A watcher keeps a source up to date, also while its mapper is held up.
type watcher struct {
	notify  *fsnotify.Watcher // nil if the system has none to give
	quit    chan struct{}
	stopped chan struct{}
}

func (s *Source) startWatcher() *watcher {
	w := &watcher{quit: make(chan struct{}), stopped: make(chan struct{})}
	var events <-chan fsnotify.Event
	var overflows <-chan error
	if notify, err := fsnotify.NewWatcher(); err == nil {
		w.notify, events, overflows = notify, notify.Events, notify.Errors
	}
	// Scans have a goroutine of their own, because notify's methods may wait
	// for its channels to be read.
	moved := make(chan struct{}, 1)
	written := make(chan string, 1024)
	go func() {
		for {
			select {
			case e := <-events:
				if e.Op == fsnotify.Write && offer(written, e.Name) {
					continue
				}
			case <-overflows: //nolint:errcheck // whatever was missed, a scan finds it
			case <-w.quit:
				return
			}
			offer(moved, struct{}{})
		}
	}()
	go s.keepUp(w, moved, written)
	return w
}

func offer[T any](c chan<- T, v T) bool {
	select {
	case c <- v:
		return true
	default:
		return false
	}
}

func (s *Source) keepUp(w *watcher, moved <-chan struct{}, written <-chan string) {
	defer close(w.stopped)
	timer := time.NewTimer(minPoll)
	defer timer.Stop()
	var rested time.Time // scans take at most a fifth of the time
	for {
		select {
		case <-w.quit:
			return
		case path := <-written:
			s.written(path)
		case <-moved:
			timer.Reset(time.Until(rested))
		case <-timer.C:
			s.mu.Lock()
			start := time.Now()
			s.scan()
			rested = time.Now().Add(min(4*time.Since(start), minPoll))
			timer.Reset(bus.NextBeat(min(max(minPoll, pollPerFile*time.Duration(len(s.files))), maxPoll)))
			s.mu.Unlock()
			s.rouse()
		}
	}
}

// written makes a file worth reading. Archives are left to scans.
func (s *Source) written(path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := s.byPath[path]; f != nil && f.drained && !source.IsArchive(path) {
		f.drained = false
		s.enqueue(f.Series)
	}
}

// watch asks to be told of changes in the directories that matter. It reports
// whether any is new, and so may have changed unseen.
func (w *watcher) watch(v *survey, in inputs, crowded bool) (added bool) {
	if w == nil || w.notify == nil {
		return false
	}
	dirs := map[string]bool{}
	for _, seen := range v.seen {
		dirs[filepath.Dir(seen.path)] = true
		if seen.name != "" {
			dirs[v.list(filepath.Dir(seen.name)).real] = true
		}
	}
	for _, input := range in.all {
		if v.paths[input] == nil {
			dirs[nearestDir(input)] = true
		}
	}
	if crowded && runtime.GOOS != "linux" {
		clear(dirs) // kqueue takes a descriptor for each file
	}
	for _, dir := range w.notify.WatchList() {
		if !dirs[dir] {
			_ = w.notify.Remove(dir) // it may be gone
		}
		delete(dirs, dir)
	}
	for dir := range dirs {
		added = w.notify.Add(dir) == nil || added // else polling stands in
	}
	return added
}

// nearestDir returns the deepest directory that exists on the way to an input.
func nearestDir(input string) string {
	for dir := input; ; {
		if info, err := os.Stat(dir); err == nil && info.IsDir() || dir == filepath.Dir(dir) {
			return resolve(dir)
		}
		dir, _ = doublestar.SplitPattern(dir)
	}
}

func (w *watcher) stop() {
	if w == nil {
		return
	}
	close(w.quit)
	<-w.stopped
	if w.notify != nil {
		w.notify.Close()
	}
}
