package ingest_test

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tallymill/tallymill/counters/event"
	"github.com/tallymill/tallymill/internal/ingest"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/secret"
	"github.com/tallymill/tallymill/internal/send"
	"github.com/tallymill/tallymill/internal/testbed"
)

var loopback = ingest.Syslog{Address: "127.0.0.1:0"}

func (b *bed) wantCounter(c send.Counter, want int64) {
	b.t.Helper()
	if got := b.counter(string(c)); got != want {
		b.t.Errorf("%s is %d, want %d", c, got, want)
	}
}

func TestStoppingStoresWhatWasReceived(t *testing.T) {
	b := newBed(t, journal.Layout{}, false)
	d := b.open(loopback, ingest.DefaultLimits)
	dial(t, "tcp", d.socket, strings.Repeat("<1>many\n", 10_000)+"6 <1>a\nb"+strings.Repeat("x", 2*ingest.MaxFrame)+"\n<1>after\n<1>hal")
	dial(t, "udp", d.socket, "<1>c\nd\n")
	check(t, d.stop())
	b.want(map[string]int64{"<1>many": 10_000, "<1>a#012b": 1, "<1>after": 1, "<1>c#012d": 1})
	b.wantCounter(send.BrokenMessages, 1)
	if n := b.Results().Counters.Get(event.Lines, "oversized"); n != 1 || b.stored() > 100 {
		t.Errorf("%d oversized lines, and %d messages stored", n, b.stored())
	}
}

// flood writes until the sender is held back, and returns what it has yet to write.
func flood(t *testing.T, conn net.Conn) (lines int64, rest string) {
	var text strings.Builder
	for padding := range slices.Chunk([]byte(noise(100_000)), 1000) {
		text.WriteString("tcp" + string(padding) + "\n")
	}
	for chunk := text.String(); lines < 200_000; {
		check(t, conn.SetWriteDeadline(time.Now().Add(500*time.Millisecond)))
		n, err := io.WriteString(conn, chunk)
		if lines += 100; errors.Is(err, os.ErrDeadlineExceeded) {
			check(t, conn.SetWriteDeadline(time.Time{}))
			return lines, chunk[n:]
		}
		check(t, err)
	}
	t.Fatal("the sender was never held back")
	return 0, ""
}

func TestAFullInputHoldsTCPBackAndCountsUDP(t *testing.T) {
	b, limits := newBed(t, journal.Layout{InputBytes: journal.MinBytes}, false), ingest.DefaultLimits
	limits.Backlog, limits.DrainTime, limits.StopTime = 1<<20, time.Minute, time.Minute
	d, padding := b.open(loopback, limits), strings.Repeat(" ", 1000)
	tcp, udp := dial(t, "tcp", d.socket, ""), dial(t, "udp", d.socket, "")
	lines, rest := flood(t, tcp)
	const datagrams = 10_000
	for range datagrams {
		_, err := io.WriteString(udp, "udp"+padding)
		check(t, err)
	}
	stop := b.startMapper()
	_, err := io.WriteString(tcp, rest)
	check(t, errors.Join(err, tcp.Close(), d.stop()))
	stop()
	b.drain()
	counts, dropped := b.Counts(), b.counter(string(send.DroppedMessages))
	if counts["tcp"] != lines || dropped == 0 || runtime.GOOS == "linux" && counts["udp"]+dropped != datagrams {
		t.Errorf("counted %v and dropped %d, of %d over TCP and %d over UDP", counts, dropped, lines, datagrams)
	}
}

func TestStoppingFailsIfLinesAreLost(t *testing.T) {
	b, limits := newBed(t, journal.Layout{InputBytes: journal.MinBytes}, false), ingest.DefaultLimits
	limits.Backlog, limits.DrainTime, limits.StopTime = 1<<20, 10*time.Millisecond, 50*time.Millisecond
	d := b.open(loopback, limits)
	flood(t, dial(t, "tcp", d.socket, ""))
	if err := d.stop(); err == nil || !strings.Contains(err.Error(), "syslog messages are lost") {
		t.Errorf("got %v", err)
	}
}

func TestStrangersAreCounted(t *testing.T) {
	b, s := newBed(t, journal.Layout{}, false), loopback
	s.Allow = []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}
	d := b.open(s, ingest.DefaultLimits)
	dial(t, "tcp", d.socket, "a\n")
	dial(t, "udp", d.socket, "a\n")
	check(t, d.stop())
	b.want(nil)
	b.wantCounter(send.RefusedConnections, 1)
	b.wantCounter(send.RefusedMessages, 1)
}

func TestConnectionsAreLimitedAndIdleOnesClosed(t *testing.T) {
	b, limits := newBed(t, journal.Layout{}, false), ingest.DefaultLimits
	limits.Connections, limits.IdleTime = 1, time.Second
	d := b.open(loopback, limits)
	idle, surplus := dial(t, "tcp", d.socket, "first\n"), dial(t, "tcp", d.socket, "")
	for _, conn := range []net.Conn{surplus, idle} {
		check(t, conn.SetReadDeadline(time.Now().Add(time.Minute)))
		_, err := io.ReadAll(conn)
		check(t, err)
	}
	dial(t, "tcp", d.socket, "third\n")
	check(t, d.stop())
	b.want(map[string]int64{"first": 1, "third": 1})
	b.wantCounter(send.RefusedConnections, 1)
}

func TestSyslogOutlastsAnOutage(t *testing.T) {
	b := newBed(t, journal.Layout{}, false)
	d := b.open(loopback, ingest.DefaultLimits)
	conn, written := dial(t, "tcp", d.socket, ""), make(chan error, 1)
	go func() {
		var err error
		for n := 0; n < 500 && err == nil; n++ {
			_, err = io.WriteString(conn, "a\n")
			time.Sleep(time.Millisecond)
		}
		written <- err
	}()
	testbed.Eventually(t, "lines are stored", func() bool { return b.stored() > 0 })
	b.Restart(100 * time.Millisecond)
	check(t, errors.Join(testbed.Receive(t, written), d.stop()))
	b.want(map[string]int64{"a": 500})
}

func TestSettings(t *testing.T) {
	for _, tc := range []struct {
		address, allow string
		insecure       bool
		fault          string
	}{
		{":514", "", false, ""},
		{"0.0.0.0:514", "", false, "from anyone"},
		{"0.0.0.0:514", "", true, ""},
		{"[::]:514", "10.0.0.0/8 fd00::1", false, ""},
		{":514", "10.0.0.0/33", false, "takes networks"},
		{"514", "", false, "HOST:PORT"},
		{"", "10.0.0.0/8", false, "needs --syslog"},
	} {
		_, err := ingest.NewSyslog(tc.address, strings.Fields(tc.allow), secret.Listeners{Insecure: tc.insecure})
		if (err == nil) != (tc.fault == "") || err != nil && !strings.Contains(err.Error(), tc.fault) {
			t.Errorf("%+v: got %v", tc, err)
		}
	}
}
