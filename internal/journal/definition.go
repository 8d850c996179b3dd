package journal

import (
	"cmp"
	"context"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallymill/tallymill/internal/bus"
	"github.com/tallymill/tallymill/internal/job"
	"github.com/tallymill/tallymill/internal/wire"
)

// Format is the version of everything that is stored.
const Format = 1

// Limits and defaults of a job's layout.
const (
	DefaultPartitions = 16
	MaxPartitions     = 256
)

// A Definition is what is stored about a job.
type Definition struct {
	Spec   job.Spec `msgpack:"spec"`
	Layout `msgpack:"layout"`
}

// A Layout says how a job is stored. Zero stands for the default.
type Layout struct {
	Partitions   int   `msgpack:"partitions"`
	Durable      bool  `msgpack:"durable"` // on disk, with snapshots; else in memory
	JournalBytes int64 `msgpack:"journal_bytes"`
	StateBytes   int64 `msgpack:"state_bytes"`
}

func (l Layout) withDefaults() Layout {
	l.Partitions = cmp.Or(l.Partitions, DefaultPartitions)
	l.StateBytes = cmp.Or(l.StateBytes, 4<<30)
	if l.Durable {
		l.JournalBytes = cmp.Or(l.JournalBytes, 1<<30)
	}
	l.JournalBytes = cmp.Or(l.JournalBytes, 256<<20)
	return l
}

// Create makes the streams of a job.
func Create(ctx context.Context, nc *nats.Conn, spec job.Spec, layout Layout) (*Journal, error) {
	js, err := jetstream.New(nc)
	if err != nil {
		return nil, err
	}
	j := &Journal{Definition: Definition{spec, layout.withDefaults()}, NATS: nc, JetStream: js}
	for _, s := range j.streams() {
		if *s.handle, err = js.CreateStream(ctx, s.config); err != nil {
			return nil, fmt.Errorf("creating stream %s: %w", s.config.Name, err)
		}
	}
	return j, nil
}

// A versioned value is the array [format, value], so that the version can be
// read whatever becomes of the rest.
func encodeVersioned[T any](v T) []byte {
	var out wire.Buffer
	e := wire.NewEncoder(&out)
	_ = e.EncodeArrayLen(2)
	_ = e.EncodeInt(Format)
	return append(out, wire.Marshal(v)...)
}

func decodeVersioned[T any](what string, data []byte) (v T, err error) {
	r := wire.NewReader(data)
	var format int64
	if _, err = r.DecodeArrayLen(); err == nil {
		format, err = r.DecodeInt64()
	}
	if err == nil && format != Format {
		return v, bus.Permanent(fmt.Errorf("%s has format version %d, and this Tallymill reads version %d; use the release that wrote it, or a later one", what, format, Format))
	}
	if err == nil {
		err = wire.Read(r, &v)
	}
	if err != nil {
		return v, bus.Permanent(fmt.Errorf("%s is damaged: %w", what, err))
	}
	return v, nil
}
