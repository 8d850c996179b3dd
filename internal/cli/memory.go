package cli

import (
	"os"
	"runtime/debug"

	"github.com/tallymill/tallymill/internal/raw"
)

// ballast is never touched, so it takes no memory. It makes the collector treat
// a small heap as a larger one, which input would otherwise fill every few
// milliseconds.
var ballast string //nolint:unused // only its size matters

// tuneCollector keeps a large heap closer to what is in use than Go's default
// does. That is cheap, because most tables hold no pointers.
func tuneCollector() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(40)
		ballast = raw.Untouched(96 << 20)
		raw.AdviseHeap(512 << 20)
	}
}
