package metrics

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallymill/tallymill/internal/health"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/server"
)

// figures are those of a board that add up over a role's units.
var figures = map[health.Figure]string{
	health.Keys:            "Keys that are held in memory.",
	health.Files:           "Files that are followed.",
	health.BacklogBytes:    "Bytes of input that are not yet read.",
	health.BacklogMessages: "Messages of input that are not yet read.",
	health.DeletedBytes:    "Bytes of files that are deleted but held open.",
}

var totals = map[health.Total]string{
	health.Commits:     "Commits that this process made.",
	health.CommitBytes: "Bytes that those commits put in the journal.",
	health.Leases:      "Leases that this process took up.",
}

func (p *Page) collectBoards(out sink) {
	leases, sums, problems := map[string]int{}, map[string]map[health.Figure]int64{}, 0
	for board, at := range p.process.Boards() {
		report := board.Report()
		problems += len(report.Problems)
		if at.Role == "" {
			continue
		}
		if sums[at.Role] == nil {
			sums[at.Role] = map[health.Figure]int64{}
		}
		if at.Unit != "" {
			leases[at.Role]++
		}
		for figure, n := range report.Figures {
			sums[at.Role][figure] += n
		}
	}
	out.gauge("problems", "Things that this process cannot do just now; the status command names them.", float64(problems))
	for total, help := range totals {
		out.counter(string(total)+"_total", help, float64(p.process.Total(total)))
	}
	for role, sum := range sums {
		out.gauge("leases", "Partitions, shards or other units that are held; 0 on a standby.", float64(leases[role]), "role", role)
		for figure, help := range figures {
			if n, ok := sum[figure]; ok {
				out.gauge(string(figure), help, float64(n), "role", role)
			}
		}
	}
}

// A link is the process's connection to NATS, once it has one.
type link struct{ atomic.Pointer[nats.Conn] }

func (l *link) up() bool { return l.Load() != nil && l.Load().IsConnected() }

func (l *link) collect(out sink) {
	var reconnects uint64
	if nc := l.Load(); nc != nil {
		reconnects = nc.Stats().Reconnects
	}
	out.flag("nats_connected", "Whether the process is connected to NATS, with its job open.", l.up())
	out.counter("nats_reconnects_total", "Times that the connection to NATS was made anew.", float64(reconnects))
}

// asking returns a cache of a question that is dropped after some patience.
func asking[T any](ctx context.Context, patience time.Duration, ask func(context.Context) (T, error)) *cache[T] {
	return &cache[T]{ask: func() (T, error) {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		return ask(ctx)
	}}
}

// natsPatience is how long the server has to answer.
const natsPatience = 1500 * time.Millisecond

// Job adds how far the process is behind its journal, and how full that is.
func (p *Page) Job(ctx context.Context, j *journal.Journal) {
	p.linked.Store(j.NATS)
	type state struct {
		head    uint64
		storage journal.Storage
	}
	stored := asking(ctx, natsPatience, func(ctx context.Context) (s state, err error) {
		if s.storage, err = j.Storage(ctx); err == nil {
			s.head, err = j.Head(ctx)
		}
		return s, err
	})
	p.add(func(out sink) {
		out.gauge("partitions", "Partitions that the job has.", float64(j.Partitions))
		s, known := stored.get()
		if !known {
			return
		}
		out.gauge("journal_position", "The sequence of the job's last commit.", float64(s.head))
		for role, lag := range p.lags(int64(s.head)) {
			out.gauge("lag_messages", "The most journal messages that a reader in this process is behind.", float64(lag), "role", role)
		}
		for stream, u := range map[string]journal.Usage{"input": s.storage.Input, "journal": s.storage.Journal, "state": s.storage.State} {
			if u.Limit > 0 {
				out.gauge("storage_bytes", "Bytes in a stream of the job.", float64(u.Bytes), "stream", stream)
				out.gauge("storage_limit_bytes", "The most bytes that the stream takes.", float64(u.Limit), "stream", stream)
				out.gauge("storage_messages", "Messages in a stream of the job.", float64(u.Messages), "stream", stream)
			}
		}
	})
}

func (p *Page) lags(head int64) map[string]int64 {
	lags := map[string]int64{}
	for board, at := range p.process.Boards() {
		if position, reads := board.Report().Figures[health.Position]; reads {
			lags[at.Role] = max(lags[at.Role], head-position)
		}
	}
	return lags
}

// Server adds the state of the NATS server behind nc. It returns a test of
// whether that serves streams, which one in a cluster without a leader does not.
func (p *Page) Server(ctx context.Context, nc *nats.Conn) (serving func() bool, err error) {
	js, err := jetstream.New(nc)
	if err != nil {
		return nil, err
	}
	p.linked.Store(nc)
	account := asking(ctx, natsPatience, js.AccountInfo)
	trouble := asking(ctx, natsPatience, func(ctx context.Context) (string, error) { return server.Trouble(ctx, nc), ctx.Err() })
	p.add(func(out sink) {
		if info, known := account.get(); known {
			out.gauge("server_stored_bytes", "Bytes in all streams on disk.", float64(info.Store))
		}
		if why, known := trouble.get(); known {
			out.flag("server_refusing_writes", "Whether the server refuses writes, as it does when its disk is nearly full.", why != "")
		}
	})
	return func() bool {
		_, known := account.get()
		return known
	}, nil
}
