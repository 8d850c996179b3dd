package server

import (
	"context"
	"errors"
	"log/slog"

	"github.com/nats-io/nats.go"

	"github.com/tallymill/tallymill/internal/bus"
)

// Reach connects to the server at url with c.Login or, if that is empty, to one that it
// starts and that disconnect stops.
func Reach(ctx context.Context, url string, c Config) (nc *nats.Conn, disconnect func() error, err error) {
	if url != "" {
		nc, err = bus.Connect(ctx, url, c.Login.Options()...)
		return nc, func() error { nc.Close(); return nil }, err
	}
	s, err := Start(c)
	if err != nil {
		return nil, nil, err
	}
	if nc, err = s.Connect(); err != nil {
		return nil, nil, errors.Join(err, s.Close())
	}
	if c.Listen != "" {
		slog.Info("listening on " + s.URL())
	}
	return nc, func() error { nc.Close(); return s.Close() }, nil
}
