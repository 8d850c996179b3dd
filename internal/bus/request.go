package bus

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Timeout bounds one request to the server.
const Timeout = 5 * time.Second

// Codes that the jetstream package has no name for.
const (
	CodeOtherStream jetstream.ErrorCode = 10060 // than a message expects
	CodeStreamFull  jetstream.ErrorCode = 10077
)

var errAway = errors.New("the connection to the NATS server is down")

// Request runs requests under a context that ends after [Timeout], or as soon
// as the connection drops: no answer can come then, and nats.go would wait on.
func Request(ctx context.Context, nc *nats.Conn, request func(context.Context) error) error {
	ctx, expire := context.WithTimeout(ctx, Timeout)
	defer expire()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	dropped := nc.StatusChanged(nats.RECONNECTING)
	defer nc.RemoveStatusListener(dropped)
	go func() {
		if _, ok := <-dropped; ok {
			cancel(errAway)
		}
	}()
	denied := Denied(nc)
	err := request(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return cmp.Or(denied(), err)
	}
	if errors.Is(err, context.Canceled) && errors.Is(context.Cause(ctx), errAway) {
		return errAway
	}
	return err
}

// BatchHeader holds the ID of the atomic batch that a message is in.
const BatchHeader = "Nats-Batch-Id"

// InBatch makes m message n, counting from 1, of an atomic batch of size messages.
func InBatch(m *nats.Msg, id string, n, size int) {
	m.Header.Set(BatchHeader, id)
	m.Header.Set("Nats-Batch-Sequence", strconv.Itoa(n))
	if n == size {
		m.Header.Set("Nats-Batch-Commit", "1")
	}
}
