package journal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/tallymill/tallymill/internal/bus"
)

const (
	maxBatchMessages = 900
	// A server drops what it cannot queue, so a batch waits for an
	// acknowledgement after each stretch of this many bytes.
	unacknowledgedBytes = 4 << 20
	// messageOverhead allows for a message's subject, headers and framing.
	messageOverhead = 400
)

var (
	errFull           = errors.New("the journal is full, and waits for its slowest reader or for disk space")
	errUnacknowledged = errors.New("the write was not acknowledged")
)

// CommitBytes returns the size at which a mapper should commit.
func (j *Journal) CommitBytes() int { return int(min(32<<20, j.JournalBytes/8)) }

// A batch is the messages of a commit, of which the last is the marker.
type batch struct {
	messages []*nats.Msg
	size     int64
	attempts int
}

func (b *batch) add(messages ...*nats.Msg) {
	for _, m := range messages {
		b.size += int64(len(m.Data) + messageOverhead)
	}
	b.messages = append(b.messages, messages...)
}

// fits refuses a batch that might wait for ever: readers make room only once
// the journal is half full.
func (b *batch) fits(journalBytes int64) error {
	if b.size > journalBytes/2 {
		return fmt.Errorf("a commit of %d bytes is more than half of the journal; raise --journal-size, or emit less for each line", b.size)
	}
	if len(b.messages) > maxBatchMessages {
		return fmt.Errorf("a commit of %d bytes needs %d messages, and %d is the most; raise the server's max_payload to 1 MB, or emit less for each line", b.size, len(b.messages), maxBatchMessages)
	}
	return nil
}

// publish makes one attempt to store the batch, provided that the last marker
// is at the expected sequence. It returns the sequence of the new marker.
func (b *batch) publish(ctx context.Context, j *Journal, expected uint64) (uint64, error) {
	if b.attempts++; b.attempts > 1 && b.size > unacknowledgedBytes {
		// Looking is much cheaper than being refused.
		if u, err := j.usageOf(ctx, j.log); err != nil || u.Bytes+b.size > u.Limit {
			return 0, cmp.Or(err, errFull)
		}
	}
	id := nuid.Next() // fresh, so that readers can tell a torn attempt from the next
	last := b.messages[len(b.messages)-1]
	last.Header.Set(jetstream.ExpectedStreamHeader, j.streamName(journalStream))
	last.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(expected, 10))

	var seq uint64
	unacknowledged := 0
	for i, m := range b.messages {
		bus.InBatch(m, id, i+1, len(b.messages))
		unacknowledged += len(m.Data)
		var err error
		// Only the answer to its first message says why a batch was not begun.
		if m == last || unacknowledged > unacknowledgedBytes || i == 0 && b.attempts > 1 {
			seq, err = request(ctx, j.NATS, m)
			unacknowledged = 0
		} else {
			err = j.NATS.PublishMsg(m)
		}
		if bus.HasCode(err, bus.CodeStreamFull) {
			return 0, fmt.Errorf("%w (%w)", errFull, err)
		}
		if bus.HasCode(err, bus.CodeOtherStream) {
			return 0, cmp.Or(j.Verify(ctx), err)
		}
		if err != nil {
			return 0, err
		}
	}
	if seq == 0 {
		return 0, errUnacknowledged
	}
	return seq, nil
}

// store publishes one message to a stream, and returns its sequence.
func store(ctx context.Context, nc *nats.Conn, m *nats.Msg) (uint64, error) {
	seq, err := request(ctx, nc, m)
	if err == nil && seq == 0 {
		return 0, errUnacknowledged
	}
	return seq, err
}

// request publishes a message and returns its sequence. Inside a batch the
// answer is empty, which the jetstream package would take for an error.
func request(ctx context.Context, nc *nats.Conn, m *nats.Msg) (uint64, error) {
	var reply *nats.Msg
	err := bus.Request(ctx, nc, func(ctx context.Context) (err error) {
		reply, err = nc.RequestMsgWithContext(ctx, m)
		return err
	})
	if err != nil || len(reply.Data) == 0 {
		return 0, err
	}
	var ack struct {
		Seq   uint64
		Error *jetstream.APIError
	}
	if err := json.Unmarshal(reply.Data, &ack); err != nil {
		return 0, fmt.Errorf("reading the acknowledgement on %s: %w", m.Subject, err)
	}
	if ack.Error != nil {
		return 0, ack.Error
	}
	return ack.Seq, nil
}

func isMismatch(err error) bool {
	return bus.HasCode(err, jetstream.JSErrCodeStreamWrongLastSequence)
}
