// Package ingest takes lines over HTTP and syslog, and stores them in a job's input.
//
// What arrives while one message is being stored shares the next, whatever its
// origin. A request is never divided, so it is stored whole or not at all.
package ingest

import (
	"context"
	"net/netip"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/tallymill/tallymill/internal/bus"
	"github.com/tallymill/tallymill/internal/journal"
)

// Limits bound what clients can take.
type Limits struct {
	Body        int           // of a request, before and after decompression
	Memory      int64         // for all requests together
	BodyTime    time.Duration // for a body to arrive
	StallTime   time.Duration // without a byte of a body, or for a TLS handshake
	QueueTime   time.Duration // for a request to get its turn
	DoubtTime   time.Duration // after that, to learn whether it is stored
	Connections int64         // for syslog
	Backlog     int64         // bytes of syslog that wait to be stored, for each of TCP and UDP
	IdleTime    time.Duration // of a syslog connection
	DrainTime   time.Duration // to read what syslog senders have sent, once stopped
	StopTime    time.Duration // to store all, once stopped
}

// DefaultLimits are those of the manual.
var DefaultLimits = Limits{
	Body: 16 << 20, Memory: 64 << 20,
	BodyTime: 30 * time.Second, StallTime: 5 * time.Second, QueueTime: 5 * time.Second, DoubtTime: 20 * time.Second,
	Connections: 1024, Backlog: 16 << 20, IdleTime: 10 * time.Minute,
	DrainTime: 3 * time.Second, StopTime: 8 * time.Second,
}

// Doors are a process's ways in. As an HTTP handler they refuse every request
// before [Doors.Open], and after [Doors.Serve].
type Doors struct {
	limits Limits
	syslog Syslog
	memory *semaphore.Weighted
	outbox atomic.Pointer[outbox]
}

// New returns doors that are still shut.
func New(syslog Syslog, limits Limits) *Doors {
	return &Doors{limits: limits, syslog: syslog, memory: semaphore.NewWeighted(limits.Memory)}
}

// Open lets requests for a job queue up for [Doors.Serve], so that none is
// refused between the two. It does nothing if the doors are open.
func (d *Doors) Open(j *journal.Journal) error {
	if d.outbox.Load() != nil {
		return nil
	}
	out, err := newOutbox(j)
	d.outbox.Store(out)
	return err
}

// Serve takes lines for a job until ctx ends. It then stores what it has
// received, and fails if it cannot.
func (d *Doors) Serve(ctx context.Context, j *journal.Journal) error {
	if err := d.Open(j); err != nil {
		return err
	}
	out := d.outbox.Load()
	group, ctx := errgroup.WithContext(ctx)
	storing, cancel := bus.Linger(ctx, d.limits.StopTime)
	defer cancel()
	for _, q := range out.queues {
		group.Go(func() error { return q.run(storing) })
	}
	group.Go(func() error {
		defer out.close()
		if d.syslog.Address != "" {
			return serveSyslog(ctx, storing, d.syslog, d.limits, out)
		}
		<-ctx.Done()
		return nil
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return out.loss()
}

// peer returns the address in HOST:PORT, as networks and origins spell it.
func peer(hostPort string) netip.Addr {
	parsed, _ := netip.ParseAddrPort(hostPort) // a socket's address always parses
	return plain(parsed)
}

func plain(a netip.AddrPort) netip.Addr { return a.Addr().Unmap().WithZone("") }
