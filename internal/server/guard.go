package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/tallymill/tallymill/internal/bus"
)

const (
	troubleSubject = "$TALLYMILL.trouble"
	refusedSubject = "$TALLYMILL.refused"
)

// Trouble returns why the server behind nc refuses writes. It returns "" if
// all is well, or if the server is not one of this package's.
func Trouble(ctx context.Context, nc *nats.Conn) string {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	reply, err := nc.RequestWithContext(ctx, troubleSubject, nil)
	if err != nil {
		return ""
	}
	return string(reply.Data)
}

// A guard makes streams refuse writes while their disk is nearly full.
//
// It diverts their subjects to itself, and answers as a full stream does.
// Changing the streams' limits instead would write to that very disk.
type guard struct {
	instance *instance
	path     string
	nc       *nats.Conn
	diverted map[string]bool
	trouble  atomic.Value // a string
	warnAt   time.Time
}

func newGuard(in *instance, path string) (g *guard, err error) {
	g = &guard{instance: in, path: path}
	g.trouble.Store("")
	if g.nc, err = nats.Connect("", bus.Options(nats.InProcessServer(in.Server))...); err != nil {
		return nil, err
	}
	for subject, answer := range map[string]nats.MsgHandler{troubleSubject: g.explain, refusedSubject: g.refuse, refusedSubject + ".>": g.refuse} {
		if _, err := g.nc.Subscribe(subject, answer); err != nil {
			return g, err
		}
	}
	return g, errors.Join(g.nc.Flush(), g.adjust(measure(path)))
}

func (g *guard) close() {
	if g != nil {
		g.nc.Close()
	}
}

func (g *guard) explain(m *nats.Msg) { _ = m.Respond([]byte(g.trouble.Load().(string))) }

func (g *guard) refuse(m *nats.Msg) {
	if m.Reply != "" {
		refusal := natsserver.NewJSStreamStoreFailedError(errors.New(g.trouble.Load().(string)))
		answer, _ := json.Marshal(natsserver.JSPubAckResponse{Error: refusal})
		_ = m.Respond(answer)
	}
}

// adjust diverts the subjects of just those streams that lack room.
func (g *guard) adjust(d disk) error {
	trouble, failure := "", g.instance.log.failure()
	if failure != nil {
		trouble = fmt.Sprintf("the NATS server could not write, and starts again once its disk has room (%s is free): %v", humanize.IBytes(d.free), failure)
	} else if d.free < d.plenty() {
		trouble = fmt.Sprintf("the NATS server's disk is nearly full: %s is free for %s, and input waits until %s is", humanize.IBytes(d.free), g.path, humanize.IBytes(d.plenty()))
	}
	if trouble == "" {
		defer g.trouble.Store("")
		return g.divert(nil)
	}
	g.trouble.Store(trouble)
	if failure == nil && time.Now().After(g.warnAt) {
		slog.Warn(trouble)
		g.warnAt = time.Now().Add(time.Minute)
	}
	report, err := g.instance.Jsz(&natsserver.JSzOptions{Accounts: true, Streams: true, Config: true})
	if err != nil {
		return err
	}
	subjects := map[string]bool{}
	for _, account := range report.AccountDetails {
		for _, s := range account.Streams {
			if s.Config.Storage == natsserver.FileStorage && (failure != nil || d.free < d.reserve(s.Name)) {
				for _, subject := range s.Config.Subjects {
					subjects[subject] = true
				}
			}
		}
	}
	return g.divert(subjects)
}

func (g *guard) divert(subjects map[string]bool) (err error) {
	account := g.instance.GlobalAccount()
	for subject := range g.diverted {
		if !subjects[subject] {
			account.RemoveMapping(subject)
		}
	}
	for subject := range subjects {
		to := refusedSubject
		if strings.HasSuffix(subject, ">") {
			to += ".>"
		}
		if !g.diverted[subject] {
			err = errors.Join(err, account.AddMapping(subject, to))
		}
	}
	g.diverted = subjects
	return err
}

// run guards until ctx ends, or a write has failed and there is room again.
func (g *guard) run(ctx context.Context) {
	defer g.close()
	const restartPause = time.Second // lest a broken disk cause a storm of restarts
	began, failed := time.Now(), g.instance.log.failed
	for {
		d := measure(g.path)
		if err := g.adjust(d); err != nil {
			slog.Error("cannot guard the disk of "+g.path, "error", err)
		}
		if failed == nil && d.checkStart() == nil && time.Since(began) > restartPause {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-failed:
			slog.Error("the NATS server could not write, and starts again once its disk has room", "error", g.instance.log.failure())
			failed = nil
		case <-time.After(d.safeFor()):
		}
	}
}

// watch guards the disk, and restarts the server after a failed write: a stream
// that has had one refuses all others, and even purges, until it is opened again.
func (s *Server) watch(ctx context.Context, g *guard) {
	for g.run(ctx); ctx.Err() == nil; g.run(ctx) {
		g.instance.shutDown()
		err := bus.Retry(ctx, "start the NATS server again", func() (err error) {
			g, err = s.launch()
			return err
		})
		if err != nil {
			return
		}
		slog.Info("the NATS server has started again")
	}
}
