// Package server runs a nats-server inside the process, with settings under
// which what it has acknowledged is not lost.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/tallymill/tallymill/internal/bus"
)

// A Config says where a server keeps its data and whom it serves.
type Config struct {
	// Data is the folder for durable streams. Without one, nothing outlasts Close.
	Data string
	// Listen is HOST:PORT. No host means loopback, and port 0 any free one.
	// Without it, only this process can connect.
	Listen string
}

// Check returns an error if c's address is malformed.
func (c Config) Check() error {
	_, err := parseAddress(c.Listen)
	return err
}

// A Server is a running nats-server with JetStream.
type Server struct {
	folder  *folder
	address *address // nil if there is no port
	url     string
	current atomic.Pointer[instance]
	stop    context.CancelFunc
	guard   sync.WaitGroup
}

type address struct {
	host string
	port int
}

// An instance is one run of nats-server. After a failed write, another takes its place.
type instance struct {
	*natsserver.Server
	log *logger
}

const (
	// unlimited lifts the server's own storage limits, because hitting one can
	// tear a commit. Each stream has its limit instead.
	unlimited = 1 << 50
	// compactEvery is how soon purged messages give their disk space back.
	compactEvery = 2 * time.Second
	// frozenAfter is how long another process may leave a write waiting. It is
	// then cut off, long before its backlog would slow publishers down.
	frozenAfter = 5 * time.Second
	// A stream drops publishes past these, which wait for it in memory.
	queueMessages, queueBytes = 4_000_000, 1 << 30
)

// Start starts a server.
func Start(c Config) (_ *Server, err error) {
	s := &Server{}
	if s.address, err = parseAddress(c.Listen); err != nil {
		return nil, err
	}
	if s.folder, err = openFolder(c.Data); err != nil {
		return nil, err
	}
	g, err := s.launch()
	if err != nil {
		return nil, errors.Join(err, s.folder.close())
	}
	if a := s.address; a != nil {
		a.port = s.current.Load().Addr().(*net.TCPAddr).Port // a restart keeps it
		s.url = "nats://" + net.JoinHostPort(a.host, strconv.Itoa(a.port))
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	if g != nil {
		s.guard.Go(func() { s.watch(ctx, g) })
	}
	return s, nil
}

func parseAddress(listen string) (*address, error) {
	if listen == "" {
		return nil, nil
	}
	host, digits, err := net.SplitHostPort(listen)
	port, portErr := strconv.ParseUint(digits, 10, 16)
	if err != nil || portErr != nil {
		return nil, fmt.Errorf("cannot listen on %q; give HOST:PORT, such as 127.0.0.1:4222, with a port up to 65535", listen)
	}
	return &address{cmp.Or(host, "127.0.0.1"), int(port)}, nil
}

func (s *Server) options() *natsserver.Options {
	o := &natsserver.Options{
		DontListen:            true, // not until the streams are known to be whole
		NoSigs:                true,
		JetStream:             true,
		StoreDir:              s.folder.path,
		JetStreamMaxMemory:    unlimited,
		JetStreamMaxStore:     unlimited,
		SyncAlways:            s.folder.durable(),
		SyncInterval:          compactEvery,
		StreamMaxBufferedMsgs: queueMessages,
		StreamMaxBufferedSize: queueBytes,
		WriteDeadline:         time.Hour, // a suspended process is not a slow client
		MaxPending:            1 << 30,
	}
	if s.address != nil {
		o.Host, o.Port = s.address.host, cmp.Or(s.address.port, natsserver.RANDOM_PORT)
		o.WriteDeadline = frozenAfter
	}
	return o
}

// launch starts an instance, and returns its guard if it keeps data.
func (s *Server) launch() (g *guard, err error) {
	if s.folder.durable() {
		if err := measure(s.folder.path).checkStart(); err != nil {
			return nil, fmt.Errorf("data folder %s: %w", s.folder.path, err)
		}
	}
	in := &instance{log: newLogger()}
	if in.Server, err = natsserver.NewServer(s.options()); err != nil {
		return nil, fmt.Errorf("starting the embedded NATS server: %w", err)
	}
	defer func() {
		if err != nil {
			g.close()
			in.shutDown()
		}
	}()
	in.SetLogger(in.log, false, false)
	in.Start()
	if err := in.log.failure(); err != nil {
		return nil, fmt.Errorf("starting the embedded NATS server in %s: %w", s.folder.path, err)
	}
	if s.folder.durable() {
		if g, err = newGuard(in, s.folder.path); err != nil {
			return g, fmt.Errorf("guarding the disk of %s: %w", s.folder.path, err)
		}
	}
	if s.address != nil {
		if in.AcceptLoop(make(chan struct{})); in.Addr() == nil {
			return g, fmt.Errorf("%w; stop what uses that port, or listen on another address", in.log.failure())
		}
	}
	s.current.Store(in)
	return g, nil
}

func (in *instance) shutDown() {
	in.log.silence()
	in.Shutdown()
	in.WaitForShutdown()
}

// Connect connects from within the process.
func (s *Server) Connect() (*nats.Conn, error) {
	return nats.Connect("", bus.Options(nats.InProcessServer(inProcess{s}))...)
}

// inProcess leads each reconnection to the instance that is running then.
type inProcess struct{ server *Server }

func (p inProcess) InProcessConn() (net.Conn, error) { return p.server.current.Load().InProcessConn() }

// URL returns the address for other processes, or "" if there is none.
func (s *Server) URL() string { return s.url }

// Close stops the server.
func (s *Server) Close() error {
	s.stop()
	s.guard.Wait()
	in := s.current.Load()
	if s.address == nil {
		// Shutdown would sleep for 50 ms after telling consumers, which have all
		// gone. Other processes must not find a server without its streams.
		in.log.silence()
		_ = in.ShutdownJetStream()
	}
	in.shutDown()
	return s.folder.close()
}
