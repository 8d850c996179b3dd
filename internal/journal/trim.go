package journal

import (
	"context"
	"math"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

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
	m, err := bus.Last(ctx, j.NATS, j.control, j.Subject("control.>"))
	return m.Seq, err
}

// Splits returns the names of the splits that have committed.
func (j *Journal) Splits(ctx context.Context) ([]string, error) {
	prefix := j.Subject("marker.")
	info, err := bus.Info(ctx, j.NATS, j.log, jetstream.WithSubjectFilter(prefix+"*"))
	if err != nil {
		return nil, err
	}
	var names []string
	for subject := range info.State.Subjects {
		names = append(names, strings.TrimPrefix(subject, prefix))
	}
	return names, nil
}

// Seal puts a marker after torn commits that crowd the end of the journal.
// Readers trim only up to a marker, and no mapper may have room for its own.
func (j *Journal) Seal(ctx context.Context) error {
	info, err := bus.Info(ctx, j.NATS, j.log)
	if err != nil || !usageIn(info).Crowded() {
		return err
	}
	if head, err := j.Head(ctx); err != nil || head >= info.State.LastSeq {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	seal := Split{journal: j, name: "seal-" + nuid.Next(), position: Position{}, retired: true}
	return seal.Commit(ctx, nil, nil)
}

// TrimSplits removes the markers and positions that every reader is
// past. It keeps what resuming needs, and with that each split's last marker:
// without it, a zombie that expects none could commit. Only a split that has
// been retired goes altogether, once there is a later marker: that is how a
// reader which slept through it all learns that it is behind.
func (j *Journal) TrimSplits(ctx context.Context) error {
	floor, err := j.Floor(ctx)
	if err != nil || floor == 0 {
		return err
	}
	head, err := j.Head(ctx)
	if err != nil {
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
		if m.Final && last <= floor && last < head {
			m.Base = last + 1
		}
		for _, kind := range []string{"position.", "marker."} {
			if err := bus.Purge(ctx, j.NATS, j.log, j.Subject(kind+split), min(floor+1, m.Base)); err != nil {
				return err
			}
		}
	}
	return nil
}
