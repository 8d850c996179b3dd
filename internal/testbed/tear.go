package testbed

import (
	"context"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"

	"github.com/tallymill/tallymill/internal/bus"
	"github.com/tallymill/tallymill/internal/journal"
)

// Tear stores a commit without its marker, as a server does whose disk fills.
func Tear(ctx context.Context, j *journal.Journal, entries ...journal.Entry) error {
	var messages []*nats.Msg
	for _, e := range entries {
		messages = append(messages, bus.Frame(j.Subject(e.Subject), e.Parts, bus.FrameSize(j.NATS))...)
	}
	id, last := nuid.Next(), messages[len(messages)-1]
	for i, m := range messages {
		bus.InBatch(m, id, i+1, len(messages))
		if m != last {
			if err := j.NATS.PublishMsg(m); err != nil {
				return err
			}
		}
	}
	_, err := j.JetStream.PublishMsg(ctx, last)
	return err
}
