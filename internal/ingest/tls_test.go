package ingest_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"testing"
	"time"

	"github.com/tallymill/tallymill/internal/ingest"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/secret"
	"github.com/tallymill/tallymill/internal/send"
	"github.com/tallymill/tallymill/internal/testbed"
)

// selfSigned returns settings in which one certificate is the server's, the
// client's and their authority.
func selfSigned(t *testing.T) secret.Listeners {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	check(t, err)
	template := &x509.Certificate{DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(time.Hour)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	check(t, err)
	both := testbed.File(t, "both.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}))+
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	return secret.Listeners{Cert: both, Key: both, ClientCA: both}
}

func TestClientCertificatesGuardSyslog(t *testing.T) {
	b := newBed(t, journal.Layout{}, false)
	s, err := ingest.NewSyslog(":0", nil, selfSigned(t))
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
