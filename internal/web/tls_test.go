package web_test

import (
	"crypto/tls"
	"net/http"
	"testing"

	"github.com/tallymill/tallymill/internal/secret"
	"github.com/tallymill/tallymill/internal/testbed"
	"github.com/tallymill/tallymill/internal/web"
)

func TestClientCertificates(t *testing.T) {
	listeners := testbed.SelfSigned(t)
	known, err := listeners.TLS()
	testbed.Check(t, err)
	stranger, err := testbed.SelfSigned(t).TLS()
	testbed.Check(t, err)
	s, withToken := listen(t, web.Config{Listeners: listeners}), listen(t, web.Config{Listeners: listeners, Token: secret.New("sesame")})

	const noAnswer = 0
	for name, tc := range map[string]struct {
		server      *web.Server
		certificate *tls.Certificate
		want        int
	}{
		"known":                    {s, &known.Certificates[0], 200},
		"none":                     {s, new(tls.Certificate), 403},
		"of another authority":     {s, &stranger.Certificates[0], noAnswer},
		"known, without the token": {withToken, &known.Certificates[0], 401},
	} {
		client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{
			ServerName: "localhost", RootCAs: known.ClientCAs,
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return tc.certificate, nil },
		}}}
		got := noAnswer
		if response, err := client.Get(tc.server.URL() + "/page"); err == nil {
			got = response.StatusCode
			response.Body.Close()
		}
		if got != tc.want {
			t.Errorf("%s: status %d, want %d", name, got, tc.want)
		}
	}
	checkAnswer(t, s, get("/page"), 400) // in plain text

	testbed.Check(t, web.Probe(t.Context(), address(s), true, "/healthz"))
	if web.Probe(t.Context(), address(s), true, "/readyz") == nil {
		t.Error("a server that is starting passes for ready")
	}
}
