package server_test

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/tallymill/tallymill/internal/bus"
	"github.com/tallymill/tallymill/internal/server"
	"github.com/tallymill/tallymill/internal/testbed"
)

func TestAFrozenSubscriberIsCutOffAndHoldsNobodyUp(t *testing.T) {
	t.Parallel()
	s, js := start(t, server.Config{Listen: ":0"})
	frozen, err := net.Dial("tcp", strings.TrimPrefix(s.URL(), "nats://"))
	check(t, err)
	defer frozen.Close()
	fmt.Fprint(frozen, "CONNECT {\"verbose\":false}\r\nSUB live 1\r\nSUB frozen 2\r\nPING\r\n")
	for r, line := bufio.NewReader(frozen), ""; line != "PONG\r\n"; {
		line, err = r.ReadString('\n')
		check(t, err)
	}

	nc := js.Conn()
	live, err := nc.SubscribeSync("live")
	check(t, err)
	update := make([]byte, 512<<10)
	for range 140 { // more than a server allows one client by default
		check(t, nc.Publish("live", update))
		_, err := live.NextMsg(time.Minute)
		check(t, err)
	}
	testbed.Eventually(t, "the server lets go of it", func() bool { return !bus.Heard(nc, "frozen", nil) })
}
