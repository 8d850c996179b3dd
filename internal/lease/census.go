package lease

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tallymill/tallymill/internal/health"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/wire"
)

// A Member describes one replica.
type Member struct {
	Role     string   `msgpack:"role"`
	Group    string   `msgpack:"group"`
	Host     string   `msgpack:"host"`
	PID      int      `msgpack:"pid"`
	Units    []Unit   `msgpack:"units"`
	Problems []string `msgpack:"problems"`
}

// A Unit describes something that a member holds.
type Unit struct {
	Name   string        `msgpack:"name"`
	Report health.Report `msgpack:"report"`
}

func (m *member) describe() Member {
	host, _ := os.Hostname()
	d := Member{Role: m.Role, Group: m.Name, Host: host, PID: os.Getpid(), Problems: m.board.Report().Problems}
	for _, unit := range slices.Sorted(maps.Keys(m.held)) {
		d.Units = append(d.Units, Unit{m.Units[unit], m.held[unit].board.Report()})
	}
	return d
}

// censusTime is how long members have to answer.
const censusTime = 300 * time.Millisecond

// Census returns the members of all of a job's groups that answer promptly.
func Census(ctx context.Context, j *journal.Journal) (members []Member, err error) {
	sub, err := j.NATS.SubscribeSync(j.NATS.NewInbox())
	if err != nil {
		return nil, err
	}
	defer sub.Unsubscribe() //nolint:errcheck // fails only on a closed connection
	if err := j.NATS.PublishRequest(j.CensusSubject(), sub.Subject, nil); err != nil {
		return nil, err
	}
	counting, cancel := context.WithTimeout(ctx, censusTime)
	defer cancel()
	for {
		msg, err := sub.NextMsgWithContext(counting)
		if errors.Is(err, nats.ErrNoResponders) || counting.Err() != nil {
			return members, context.Cause(ctx)
		}
		if err != nil {
			return nil, err
		}
		if m, err := wire.Unmarshal[Member](msg.Data); err == nil {
			members = append(members, m)
		}
	}
}
