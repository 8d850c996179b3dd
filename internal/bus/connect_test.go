package bus_test

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/tallymill/tallymill/internal/bus"
	"github.com/tallymill/tallymill/internal/testbed"
)

// introduce starts a server that only says what it is, and returns its address.
func introduce(t *testing.T, version string, jetStream bool) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testbed.Check(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		fmt.Fprintf(conn, "INFO {\"version\":%q,\"jetstream\":%t,\"proto\":1,\"headers\":true,\"max_payload\":1048576}\r\n", version, jetStream)
		for lines := bufio.NewScanner(conn); lines.Scan(); {
			if lines.Text() == "PING" {
				fmt.Fprint(conn, "PONG\r\n")
			}
		}
	}()
	return listener.Addr().String()
}

func TestConnectSaysWhatAServerLacks(t *testing.T) {
	for _, tc := range []struct {
		version   string
		jetStream bool
		want      string
	}{
		{"2.12.0", true, "<nil>"},
		{"2.100.1", true, "<nil>"},
		{"2.9.25", true, "is version 2.9.25, and Tallymill needs 2.12.0 or later"},
		{"2.11.9", true, "is version 2.11.9"},
		{"2.15.3", false, "has no JetStream; start it with -js"},
	} {
		nc, err := bus.Connect(testbed.Context(t), "nats://user:secret@"+introduce(t, tc.version, tc.jetStream))
		if nc != nil {
			nc.Close()
		}
		if got := fmt.Sprint(err); !strings.Contains(got, tc.want) || strings.Contains(got, "secret") {
			t.Errorf("%+v: got %s", tc, got)
		}
	}
}
