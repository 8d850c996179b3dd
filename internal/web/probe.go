package web

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/tallymill/tallymill/internal/secret"
)

// probeTime is under the time that Docker gives a health check.
const probeTime = 3 * time.Second

// Probe asks for /healthz or /readyz at the address that a server was told to
// listen on, and returns an error unless all is well.
func Probe(ctx context.Context, addr string, secure bool, path string) error {
	ctx, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	addr = secret.Address(addr)
	if host, port, _ := net.SplitHostPort(addr); net.ParseIP(host).IsUnspecified() {
		addr = net.JoinHostPort("127.0.0.1", port)
	}
	url := "http://" + addr + path
	if secure {
		url = "https://" + addr + path
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	// A certificate seldom names loopback, and nothing secret goes either way.
	direct := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	response, err := direct.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("%s does not answer: %w", url, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %d %s", url, response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}
