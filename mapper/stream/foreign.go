package stream

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallymill/tallymill/counters/event"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/mapper/lines"
	"github.com/tallymill/tallymill/mapper/source"
)

// Expired is the counter, in group [event.Framework], of the messages that a
// foreign stream lost before they were read.
const Expired = "EXPIRED_MESSAGES"

// Foreign returns the source of a stream that the user already has, which it
// never alters. The subject may have wildcards; an empty one selects everything.
//
// A stream does not say which subjects it has lost. So if it has others than
// ours, [Expired] counts only the messages that were seen waiting.
func Foreign(j *journal.Journal, streamName, subject string, format lines.Format) source.Source {
	return &reader{js: j.JetStream, name: streamName, subject: cmp.Or(subject, ">"), format: format, foreign: true}
}

// adopt checks a foreign stream that is about to be read from the cursor.
func (r *reader) adopt(info *jetstream.StreamInfo) error {
	if !natsserver.IsValidSubject(r.subject) {
		return fmt.Errorf("%q is not a NATS subject; give one such as logs.web or logs.>", r.subject)
	}
	if err := r.inspect(info.Config); err != nil {
		return err
	}
	if first := info.State.FirstSeq; !r.sole && first > r.at.Seq+1 {
		slog.Info(fmt.Sprintf("stream %s has dropped %d messages since the last one read, and does not say whether any were on %s", r.name, first-r.at.Seq-1, r.subject))
	}
	return nil
}

// inspect checks a foreign stream's settings, which can change at any time.
func (r *reader) inspect(c jetstream.StreamConfig) error {
	if c.Retention != jetstream.LimitsPolicy {
		return fmt.Errorf("stream %s has %s retention, so reading it would remove its messages; read a stream with Limits retention", r.name, c.Retention)
	}
	// Otherwise, what is stored can have subjects that the settings do not list.
	listed := c.Mirror == nil && c.Sources == nil && c.SubjectTransform == nil
	if listed && !slices.ContainsFunc(c.Subjects, func(s string) bool { return natsserver.SubjectsCollide(s, r.subject) }) {
		return fmt.Errorf("stream %s has nothing on %s; its subjects are %q", r.name, r.subject, c.Subjects)
	}
	other := func(s string) bool { return !natsserver.SubjectMatchesFilter(s, r.subject) }
	// A filtered mirror skips sequences that it never held.
	r.sole = r.subject == ">" && (c.Mirror == nil || c.Mirror.FilterSubject == "" && c.Mirror.SubjectTransforms == nil) ||
		listed && !slices.ContainsFunc(c.Subjects, other)
	return nil
}

// A due says how many messages must have been taken by a sequence, because
// they were seen in the stream.
type due struct {
	Taken uint64 `msgpack:"taken"`
	By    uint64 `msgpack:"by"`
}

// reckon tells the feed where the cursor is, and notes what is due.
func (r *reader) reckon() {
	if d := r.feed.report(r.at, false, false); r.foreign && !r.sole && r.at.Due.Taken <= r.at.Taken && d.Taken > r.at.Taken {
		r.at.Due = d
	}
}

// pass notes that a foreign stream has nothing more to read up to seq.
func (r *reader) pass(seq uint64) {
	var lost uint64
	if r.sole {
		lost = seq - min(seq, r.at.Seq)
	} else if d := r.at.Due; seq >= d.By {
		lost = d.Taken - min(d.Taken, r.at.Taken)
	}
	if lost > 0 {
		r.at.Seq = max(r.at.Seq, seq)
		r.at.Taken += lost
		r.expired += int64(lost)
	}
}

func (r *reader) countExpired(tally *event.Tally) {
	if r.expired == 0 {
		return
	}
	tally.Add(tally.Slot(event.Framework, Expired), r.expired)
	if time.Now().After(r.warnAt) {
		slog.Warn(fmt.Sprintf("stream %s lost %d messages before they were read; raise its limits, and see the counter %s", r.name, r.expired, Expired))
		r.warnAt = time.Now().Add(time.Minute)
	}
	r.expired = 0
}
