package ingest

import (
	"errors"
	"net"
	"os"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"

	"github.com/tallymill/tallymill/internal/send"
)

// socketBuffer is asked for to ride out bursts. The system may grant less.
const socketBuffer = 8 << 20

var errBacklog = errors.New("the backlog is full, as NATS is away or behind")

// receive takes each datagram as one message. It never waits for the outbox.
func (r *receiver) receive(conn *net.UDPConn) {
	_ = conn.SetReadBuffer(socketBuffer)
	defer r.hurry(conn.SetReadDeadline)()
	backlog, datagram := semaphore.NewWeighted(r.limits.Backlog), make([]byte, maxFrame)
	for r.shorten(conn.SetReadDeadline) {
		n, address, err := conn.ReadFromUDPAddrPort(datagram)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
		if err != nil {
			r.losses.warn("cannot read a syslog datagram", "error", err)
			continue
		}
		signal(r.losses.changed) // the socket may have overflowed
		from := plain(address)
		if !r.allows(from) {
			r.losses.count(send.RefusedMessages, from, errNotAllowed)
			continue
		}
		line := appendLine(make([]byte, 0, n+1), datagram[:n])
		switch size := int64(cap(line) + entryOverhead); {
		case len(line) == 0:
		case backlog.TryAcquire(size):
			r.out.keep(send.Part{Origin: from.String(), Text: line}, func() { backlog.Release(size) })
		default:
			r.losses.count(send.DroppedMessages, from, errBacklog)
		}
	}
}

// overflowOf returns a function that tells how many datagrams the system has
// dropped for a socket since the last call. Only Linux says.
func overflowOf(conn *net.UDPConn) func() int64 {
	var socket unix.Stat_t
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.Fstat(int(fd), &socket) })
	}
	table := procfs.FS.NetUDP6
	if conn.LocalAddr().(*net.UDPAddr).IP.To4() != nil {
		table = procfs.FS.NetUDP
	}
	var known uint64
	return func() (dropped int64) {
		proc, err := procfs.NewDefaultFS()
		if err != nil {
			return 0
		}
		sockets, _ := table(proc) // the next look makes up for a failed one
		for _, s := range sockets {
			if s.Inode == socket.Ino && s.Drops != nil && *s.Drops > known {
				dropped, known = int64(*s.Drops-known), *s.Drops
			}
		}
		return dropped
	}
}
