package testbed

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"testing"
	"time"

	"github.com/tallymill/tallymill/internal/secret"
)

// SelfSigned returns settings in which one certificate is the server's, the
// client's and their authority.
func SelfSigned(t testing.TB) secret.Listeners {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	Check(t, err)
	template := &x509.Certificate{DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(time.Hour)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	Check(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	Check(t, err)
	both := File(t, "both.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}))+
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	return secret.Listeners{Cert: both, Key: both, ClientCA: both}
}
