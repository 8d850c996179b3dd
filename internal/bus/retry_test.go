package bus_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tallymill/tallymill/internal/bus"
	"github.com/tallymill/tallymill/internal/health"
)

func TestRetrySaysWhyItGaveUp(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	tries := 0
	err := bus.Retry(ctx, "commit", func() error {
		if tries++; tries == 3 {
			cancel()
		}
		return nats.ErrReconnectBufExceeded
	})
	if want := "could not commit: the connection to the NATS server is down"; tries != 3 || !errors.Is(err, context.Canceled) || err.Error() != want {
		t.Errorf("after %d tries: %v, want %q", tries, err, want)
	}
}

func TestAProblemEndsOnceAnAttemptIsUnderWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, board := health.With(t.Context())
		tries := 0
		_ = bus.Retry(ctx, "read the journal", func() error {
			if tries++; tries == 1 {
				return nats.ErrTimeout
			}
			for _, want := range []int{1, 0} { // a request may yet time out; then it cannot
				time.Sleep(bus.Timeout)
				if got := board.Report().Problems; len(got) != want {
					t.Errorf("the problems are %q, want %d", got, want)
				}
			}
			return nil
		})
	})
}
