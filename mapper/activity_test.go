package mapper

import (
	"testing"
	"time"

	"github.com/tallymill/tallymill/reducer/window"
)

func TestOnlyASplitThatHasCaughtUpGoesIdle(t *testing.T) {
	for _, tc := range []struct {
		name                         string
		silent                       time.Duration
		timed, caughtUp, ended, idle bool
	}{
		{name: "slow on a backlog", silent: time.Hour},
		{name: "caught up a moment ago", caughtUp: true},
		{name: "caught up and silent", silent: time.Hour, caughtUp: true, idle: true},
		{name: "a line after a silence", silent: time.Hour, timed: true, caughtUp: true},
		{name: "at the end of the input", timed: true, caughtUp: true, ended: true, idle: true},
	} {
		a, m := activity{time.Minute, true, time.Now().Add(-tc.silent)}, window.Mark{Timed: tc.timed}
		if a.mark(&m, tc.caughtUp, tc.ended); m.Idle != tc.idle || (a.idleAt() == nil) != tc.idle {
			t.Errorf("%s: idle is %t, and active %t", tc.name, m.Idle, a.active)
		}
	}
}
