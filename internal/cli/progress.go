package cli

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tallymill/tallymill/internal/bus"
)

// showProgress draws a bar on standard error until stop is called.
func showProgress(read func() (done, total int64)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for start := time.Now(); bus.Sleep(ctx, 200*time.Millisecond); {
			done, total := read()
			fmt.Fprint(os.Stderr, clearLine, progressLine(done, total, time.Since(start)))
		}
		fmt.Fprint(os.Stderr, clearLine)
	})
	return func() {
		cancel()
		drawing.Wait()
	}
}

func progressLine(done, total int64, elapsed time.Duration) string {
	rate := float64(done) / elapsed.Seconds()
	line := fmt.Sprintf("%s  %s/s", humanize.Bytes(uint64(done)), humanize.Bytes(uint64(rate)))
	if total == 0 || done == 0 {
		return line
	}
	const width = 24
	share := min(float64(done)/float64(total), 1)
	bar := strings.Repeat("=", int(share*width))
	left := time.Duration(float64(elapsed) * (1 - share) / share).Round(time.Second)
	return fmt.Sprintf("[%-*s] %3.0f%%  %s  %s left", width, bar, 100*share, line, left)
}
