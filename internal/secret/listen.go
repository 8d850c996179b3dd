package secret

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
)

// Address returns HOST:PORT with 127.0.0.1 in the place of a missing host.
func Address(addr string) string {
	if strings.HasPrefix(addr, ":") {
		return "127.0.0.1" + addr
	}
	return addr
}

// Loopback reports whether HOST:PORT, or a HOST alone, can be reached only from
// this machine. A missing host counts, so listen on [Address] of it. No name but
// localhost does, since a name can come to mean another address.
func Loopback(addr string) bool {
	host, _, err := net.SplitHostPort(Address(addr))
	if err != nil {
		host = strings.Trim(addr, "[]")
	}
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

// Listeners is what all the listeners of a process share.
type Listeners struct {
	Insecure  bool   // any address may be opened without credentials
	Cert, Key string // PEM files to serve TLS with
	ClientCA  string // a PEM file of the authorities whose certificates let a client in
}

// TLS returns a new configuration for a listener, or nil for one without TLS.
// With ClientCA, it demands a certificate of every client.
func (l Listeners) TLS() (*tls.Config, error) {
	switch {
	case l.Cert == "" && l.Key == "" && l.ClientCA == "":
		return nil, nil
	case l.Cert == "" || l.Key == "":
		return nil, errors.New("TLS needs both --tls-cert and --tls-key")
	}
	pair, err := tls.LoadX509KeyPair(l.Cert, l.Key)
	if err != nil {
		return nil, fmt.Errorf("cannot load --tls-cert and --tls-key: %w", cause(err))
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	if l.ClientCA == "" {
		return config, nil
	}
	authorities, err := os.ReadFile(l.ClientCA)
	if err != nil {
		return nil, fmt.Errorf("cannot load --tls-client-ca: %w", err)
	}
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
	if !config.ClientCAs.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("--tls-client-ca: %s holds no certificate in PEM form", l.ClientCA)
	}
	return config, nil
}
