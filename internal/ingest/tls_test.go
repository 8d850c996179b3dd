package ingest_test

import (
	"crypto/tls"
	"io"
	"testing"

	"github.com/tallymill/tallymill/internal/ingest"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/send"
	"github.com/tallymill/tallymill/internal/testbed"
)

func TestClientCertificatesGuardSyslog(t *testing.T) {
	b := newBed(t, journal.Layout{}, false)
	s, err := ingest.NewSyslog(":0", nil, testbed.SelfSigned(t))
	check(t, err)
	d := b.open(s, ingest.DefaultLimits)
	for word, certificates := range map[string][]tls.Certificate{"known": s.TLS.Certificates, "stranger": nil} {
		conn := tls.Client(dial(t, "tcp", d.socket, ""), &tls.Config{ServerName: "localhost", RootCAs: s.TLS.ClientCAs, Certificates: certificates})
		if _, err := io.WriteString(conn, word+"\n"); certificates != nil {
			check(t, err)
		}
	}
	dial(t, "tcp", d.socket, "plain text\n")
	if check(t, d.stop()); d.protocols != "TLS" {
		t.Errorf("it listens over %s", d.protocols)
	}
	b.want(map[string]int64{"known": 1})
	b.wantCounter(send.RefusedConnections, 2)
}
