package ingest

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tallymill/tallymill/internal/bus"
	"github.com/tallymill/tallymill/internal/send"
)

var (
	errNotAllowed = errors.New("it is not in --syslog-allow")
	errNotDrained = errors.New("it was still sending when the time to stop ran out")
)

// accept serves connections, and returns when all have ended.
func (r *receiver) accept(l *net.TCPListener) {
	var connections sync.WaitGroup
	defer connections.Wait()
	defer l.Close()
	// The deadline is not renewed: senders that reconnect must find the port shut.
	defer r.hurry(l.SetDeadline)()
	places := semaphore.NewWeighted(r.limits.Connections)
	for {
		conn, err := l.AcceptTCP()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
		if err != nil { // such as too many open files, which passes
			r.losses.warn("cannot accept a syslog connection", "error", err)
			bus.Sleep(r.draining, quietTime)
			continue
		}
		from := peer(conn.RemoteAddr().String())
		switch {
		case !r.allows(from):
			err = errNotAllowed
		case !places.TryAcquire(1):
			err = fmt.Errorf("%d connections are open, which is the most", r.limits.Connections)
		default:
			connections.Go(func() {
				defer conn.Close()
				defer places.Release(1)
				if counter, err := r.converse(conn, from.String()); err != nil {
					r.losses.count(counter, from, err)
				}
			})
			continue
		}
		r.losses.count(send.RefusedConnections, from, err)
		conn.Close()
	}
}

type halfCloser interface {
	net.Conn
	CloseWrite() error
}

// converse reads a connection to its end. An error comes with its counter.
func (r *receiver) converse(conn halfCloser, origin string) (send.Counter, error) {
	if r.TLS != nil {
		secured := tls.Server(conn, r.TLS)
		ctx, cancel := context.WithTimeout(r.draining, r.limits.StallTime)
		defer cancel()
		if err := secured.HandshakeContext(ctx); errors.Is(err, io.EOF) {
			return "", nil // a probe of the port
		} else if err != nil {
			return send.RefusedConnections, err
		}
		conn = secured
	}
	// A sender that sees our end closed keeps the rest for its next connection.
	defer context.AfterFunc(r.open, func() { _ = conn.CloseWrite() })()
	defer r.hurry(conn.SetReadDeadline)()

	s := &session{receiver: r, conn: conn, origin: origin}
	defer s.flush()
	for frames := newFramer(s); ; {
		message, length, err := frames.next()
		switch {
		case errors.Is(s.err, errNotDrained) && err != nil:
			return send.BrokenMessages, errNotDrained
		case errors.Is(err, errCutShort):
			return send.BrokenMessages, err
		case err != nil:
			return "", nil
		case length > len(message):
			s.flush()
			r.keep(send.Part{Origin: origin, Text: message, Oversized: int64(length)})
		default:
			s.text = appendLine(s.text, message)
		}
	}
}

// A session reads a connection, and hands its lines on before each wait for more.
type session struct {
	*receiver
	conn   net.Conn
	origin string
	text   []byte
	err    error
}

func (s *session) flush() {
	if len(s.text) > 0 {
		s.keep(send.Part{Origin: s.origin, Text: slices.Clone(s.text)})
		s.text = s.text[:0]
	}
}

func (s *session) Read(data []byte) (n int, _ error) {
	if s.flush(); s.err == nil {
		s.err = s.conn.SetReadDeadline(time.Now().Add(s.limits.IdleTime))
	}
	if s.err == nil && !s.shorten(s.conn.SetReadDeadline) {
		s.err = errNotDrained
	}
	if s.err == nil {
		n, s.err = s.conn.Read(data)
	}
	return n, s.err
}
