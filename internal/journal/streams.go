package journal

import "github.com/nats-io/nats.go/jetstream"

type stream struct {
	handle *jetstream.Stream
	config jetstream.StreamConfig
}

func streamName(job, kind string) string { return "TALLYMILL_" + job + "_" + kind }

// streams describes the job's streams. A full stream refuses even tiny writes,
// so what frees space lives apart from what fills it. Each has a limit of its
// own, because only that limit refuses a commit whole. None allows direct
// gets, which can be stale.
func (j *Journal) streams() []stream {
	config := func(kind string, limit int64, subjects ...string) jetstream.StreamConfig {
		c := jetstream.StreamConfig{
			Name:     streamName(j.Spec.Name, kind),
			MaxBytes: limit,
			Discard:  jetstream.DiscardNew,
			Storage:  jetstream.MemoryStorage,
		}
		for _, s := range subjects {
			c.Subjects = append(c.Subjects, j.Subject(s))
		}
		if j.Durable {
			c.Storage = jetstream.FileStorage
		}
		return c
	}
	control := config("CONTROL", 32<<20, "control.>")
	control.MaxMsgsPerSubject = 1
	log := config("JOURNAL", j.JournalBytes, "shuffle.*", Aggregator.Subject, "position.*", "marker.*")
	log.AllowAtomicPublish = true

	streams := []stream{{&j.control, control}, {&j.log, log}}
	if j.Durable {
		streams = append(streams, stream{&j.snapshots, config("STATE", j.StateBytes, "snapshot.*.*")})
	}
	return streams
}
