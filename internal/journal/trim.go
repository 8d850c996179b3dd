package journal

import (
	"context"
	"math"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallymill/tallymill/internal/bus"
)

// Floor returns the lowest position of all the readers' pointers.
func (j *Journal) Floor(ctx context.Context) (uint64, error) {
	floor := uint64(math.MaxUint64)
	for _, r := range j.Readers() {
		p, err := j.Pointer(ctx, r)
		if err != nil {
			return 0, err
		}
		floor = min(floor, p.Position)
	}
	return floor, nil
}

// Revision returns a number that rises whenever a pointer moves.
func (j *Journal) Revision(ctx context.Context) (uint64, error) {
	m, err := bus.Last(ctx, j.control, j.Subject("control.>"))
	return m.Seq, err
}

// Splits returns the names of the splits that have committed.
func (j *Journal) Splits(ctx context.Context) ([]string, error) {
	prefix := j.Subject("marker.")
	info, err := streamInfo(ctx, j.log, jetstream.WithSubjectFilter(prefix+"*"))
	if err != nil {
		return nil, err
	}
	var names []string
	for subject := range info.State.Subjects {
		names = append(names, strings.TrimPrefix(subject, prefix))
	}
	return names, nil
}

// TrimSplits removes the markers and positions that every reader is
// past. It keeps what resuming needs, and with that each split's last marker:
// without it, a zombie that expects none could commit. Only a split that has
// been retired goes altogether.
func (j *Journal) TrimSplits(ctx context.Context) error {
	floor, err := j.Floor(ctx)
	if err != nil || floor == 0 {
		return err
	}
	splits, err := j.Splits(ctx)
	if err != nil {
		return err
	}
	for _, split := range splits {
		last, m, err := j.lastMarker(ctx, split)
		if err != nil {
			return err
		}
		if m.Final && last <= floor {
			m.Base = last + 1
		}
		for _, kind := range []string{"position.", "marker."} {
			if err := bus.Purge(ctx, j.log, j.Subject(kind+split), min(floor+1, m.Base)); err != nil {
				return err
			}
		}
	}
	return nil
}
