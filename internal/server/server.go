// Package server runs a nats-server inside the process.
package server

import (
	"errors"
	"fmt"
	"os"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/tallymill/tallymill/internal/bus"
)

// A Server is a running nats-server with JetStream.
type Server struct {
	nats    *natsserver.Server
	scratch string
}

// unlimited lifts the server's own storage limits, because hitting one can
// tear a commit. Each stream has its limit instead.
const unlimited = 1 << 50

// Start starts a server that keeps everything in memory and opens no port.
func Start() (*Server, error) {
	// JetStream insists on a folder, though nothing is written to it.
	scratch, err := os.MkdirTemp("", "tallymill-")
	if err != nil {
		return nil, fmt.Errorf("%w; set TMPDIR to a folder that can be written", err)
	}
	s := &Server{scratch: scratch}
	s.nats, err = natsserver.NewServer(&natsserver.Options{
		DontListen:         true,
		NoSigs:             true,
		NoLog:              true,
		JetStream:          true,
		StoreDir:           scratch,
		JetStreamMaxMemory: unlimited,
		JetStreamMaxStore:  unlimited,
		WriteDeadline:      time.Hour, // a suspended process is not a slow client
		MaxPending:         1 << 30,
	})
	if err == nil {
		s.nats.Start()
		if !s.nats.ReadyForConnections(time.Minute) {
			s.nats.Shutdown()
			err = errors.New("it did not become ready")
		}
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting the embedded NATS server: %w", err), os.RemoveAll(scratch))
	}
	return s, nil
}

// Connect connects from within the process.
func (s *Server) Connect() (*nats.Conn, error) {
	return nats.Connect("", bus.Options(nats.InProcessServer(s.nats))...)
}

// Close stops the server.
func (s *Server) Close() error {
	// Shutdown would sleep for 50 ms after telling consumers, which have all gone.
	_ = s.nats.ShutdownJetStream()
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
	return os.RemoveAll(s.scratch)
}
