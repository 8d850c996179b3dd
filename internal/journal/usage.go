package journal

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallymill/tallymill/internal/bus"
)

// Usage says how full a stream is.
type Usage struct {
	Messages uint64 `json:"messages"`
	Bytes    int64  `json:"bytes"`
	Limit    int64  `json:"limit"`
}

// Crowded reports whether the stream is more than half full.
func (u Usage) Crowded() bool { return u.Bytes > u.Limit/2 }

// Full reports whether the stream may be refusing messages.
func (u Usage) Full() bool { return u.Limit > 0 && u.Limit-u.Bytes < 1<<20 }

// Storage says how full a job's streams are.
type Storage struct {
	Input   Usage `json:"input"`
	Journal Usage `json:"journal"`
	State   Usage `json:"state"` // zero for a job in memory
}

// Storage asks the server how full the job's streams are.
func (j *Journal) Storage(ctx context.Context) (s Storage, err error) {
	for usage, stream := range map[*Usage]jetstream.Stream{&s.Input: j.Input, &s.Journal: j.log, &s.State: j.snapshots} {
		if stream != nil && err == nil {
			*usage, err = j.usageOf(ctx, stream)
		}
	}
	return s, err
}

func (j *Journal) usageOf(ctx context.Context, stream jetstream.Stream) (Usage, error) {
	info, err := bus.Info(ctx, j.NATS, stream)
	if err != nil {
		return Usage{}, err
	}
	return usageIn(info), nil
}

func usageIn(info *jetstream.StreamInfo) Usage {
	return Usage{info.State.Msgs, int64(info.State.Bytes), info.Config.MaxBytes}
}
