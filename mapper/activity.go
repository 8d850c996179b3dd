package mapper

import (
	"time"

	"github.com/tallymill/tallymill/internal/job"
	"github.com/tallymill/tallymill/reducer/window"
)

// An activity says when a split stops holding windows open.
type activity struct {
	idleAfter time.Duration
	active    bool      // as far as the journal knows
	lastLine  time.Time // when one with a time was last mapped
}

func newActivity(spec job.Spec, last window.Mark) *activity {
	return &activity{spec.IdleAfter(), spec.Windowed() && !last.Idle, time.Now()}
}

// mark completes the mark of a round. A split with a backlog is never idle.
func (a *activity) mark(m *window.Mark, caughtUp, ended bool) {
	if m.Timed {
		a.active, a.lastLine = true, time.Now()
	}
	if a.active && caughtUp && (ended || time.Since(a.lastLine) >= a.idleAfter) {
		a.active, m.Idle = false, true
	}
}

// idleAt returns a channel that says when the split goes idle, or nil.
func (a *activity) idleAt() <-chan time.Time {
	if !a.active {
		return nil
	}
	return time.After(a.idleAfter - time.Since(a.lastLine))
}
