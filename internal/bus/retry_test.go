package bus_test

import (
	"context"
	"errors"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/tallymill/tallymill/internal/bus"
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
