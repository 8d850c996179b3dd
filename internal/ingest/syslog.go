package ingest

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tallymill/tallymill/internal/bus"
	"github.com/tallymill/tallymill/internal/secret"
	"github.com/tallymill/tallymill/internal/send"
)

// quietTime is how long a socket must be silent to count as drained.
const quietTime = 200 * time.Millisecond

// Syslog says where syslog is taken, and from whom. The zero value takes none.
type Syslog struct {
	Address string
	Allow   []netip.Prefix // any, if there are none
	TLS     *tls.Config
	// Listening is told when the port is open.
	Listening func(address net.Addr, protocols string)
}

// NewSyslog checks the settings that a user gave.
func NewSyslog(address string, allow []string, l secret.Listeners) (s Syslog, err error) {
	if address == "" {
		if len(allow) > 0 {
			err = errors.New("--syslog-allow needs --syslog")
		}
		return s, err
	}
	s.Address = secret.Address(address)
	if _, _, err := net.SplitHostPort(s.Address); err != nil {
		return s, fmt.Errorf("--syslog takes HOST:PORT or :PORT, not %q", address)
	}
	for _, text := range allow {
		text = strings.TrimSpace(text)
		network, err := netip.ParsePrefix(text)
		if single, notSingle := netip.ParseAddr(text); notSingle == nil {
			network, err = single.Prefix(single.BitLen())
		}
		if err != nil || network.Addr().Is4In6() {
			return s, fmt.Errorf("--syslog-allow takes networks such as 10.0.0.0/8, with commas between, not %q", text)
		}
		s.Allow = append(s.Allow, network)
	}
	if !secret.Loopback(s.Address) && s.Allow == nil && l.ClientCA == "" && !l.Insecure {
		return s, fmt.Errorf("--syslog %s would take lines from anyone; give --syslog-allow, or --tls-client-ca with --tls-cert and --tls-key, or else --insecure", address)
	}
	s.TLS, err = l.TLS()
	return s, err
}

func (s Syslog) allows(a netip.Addr) bool {
	return s.Allow == nil || slices.ContainsFunc(s.Allow, func(network netip.Prefix) bool { return network.Contains(a) })
}

// takesUDP is false where certificates are the only guard, since a datagram has none.
func (s Syslog) takesUDP() bool { return s.TLS == nil || s.TLS.ClientCAs == nil || s.Allow != nil }

// listen opens one port for both protocols.
func (s Syslog) listen() (tcp *net.TCPListener, udp *net.UDPConn, err error) {
	address, err := net.ResolveTCPAddr("tcp", s.Address)
	if err != nil {
		return nil, nil, err
	}
	for range 20 { // a port that is chosen for TCP can be taken for UDP
		if tcp, err = net.ListenTCP("tcp", address); err != nil || !s.takesUDP() {
			break
		}
		port := tcp.Addr().(*net.TCPAddr).Port
		if udp, err = net.ListenUDP("udp", &net.UDPAddr{IP: address.IP, Port: port, Zone: address.Zone}); err == nil {
			break
		}
		if tcp.Close(); address.Port != 0 || !errors.Is(err, syscall.EADDRINUSE) {
			break
		}
	}
	return tcp, udp, err
}

// A receiver is the syslog door while it is open.
type receiver struct {
	Syslog
	limits Limits
	out    *outbox
	// These end one after the other: the process is to stop, reading ends, storing ends.
	open, draining, storing context.Context

	backlog *semaphore.Weighted // of all but datagrams
	losses  *losses
}

func serveSyslog(ctx, storing context.Context, s Syslog, limits Limits, out *outbox) error {
	tcp, udp, err := s.listen()
	if err != nil {
		return fmt.Errorf("cannot take syslog on %s: %w", s.Address, err)
	}
	draining, cancel := bus.Linger(ctx, limits.DrainTime)
	defer cancel()
	r := &receiver{s, limits, out, ctx, draining, storing, semaphore.NewWeighted(limits.Backlog), newLosses()}

	var readers sync.WaitGroup
	protocols := "TCP"
	if s.TLS != nil {
		protocols = "TLS"
	}
	readers.Go(func() { r.accept(tcp) })
	if udp != nil {
		defer udp.Close()
		protocols, r.losses.overflow = protocols+" and UDP", overflowOf(udp)
		readers.Go(func() { r.receive(udp) })
	}
	s.Listening(tcp.Addr(), protocols)
	for r.losses.await(ctx) {
		r.losses.report(r.keep)
		bus.Sleep(ctx, time.Second)
	}
	readers.Wait()
	r.losses.report(r.keep)
	return nil
}

// keep waits for room in the backlog, which holds a TCP sender back.
func (r *receiver) keep(p send.Part) {
	size := int64(cap(p.Text) + entryOverhead)
	if r.backlog.Acquire(r.storing, size) != nil {
		r.out.lose(p)
		return
	}
	r.out.keep(p, func() { r.backlog.Release(size) })
}

// hurry makes a socket's present wait a short one, when the process is to stop.
func (r *receiver) hurry(setDeadline func(time.Time) error) (cancel func() bool) {
	return context.AfterFunc(r.open, func() { r.shorten(setDeadline) })
}

// shorten does the same for the next wait, and reports whether there is time for one.
func (r *receiver) shorten(setDeadline func(time.Time) error) bool {
	if r.open.Err() != nil {
		_ = setDeadline(time.Now().Add(quietTime)) // fails only on a closed socket
	}
	return r.draining.Err() == nil
}
