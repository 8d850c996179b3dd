package bus

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/mod/semver"
)

// oldestServer is the first release with atomic batches.
const oldestServer = "2.12.0"

// Options returns the settings of every connection, with more added.
func Options(more ...nats.Option) []nats.Option {
	return append([]nats.Option{
		nats.Name("tallymill"),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(longestPause),
		nats.IgnoreAuthErrorAbort(),
		nats.PingInterval(5 * time.Second),
		// Half of a commit must not wait for a server that knows nothing of it.
		nats.ReconnectBufSize(-1),
		nats.NoCallbacksAfterClientClose(),
		// Whoever misses a message notices that, and recovers.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	}, more...)
}

// Connect connects to a server or to one of a comma-separated list. It waits
// for one until ctx ends, and the connection then reconnects for ever.
func Connect(ctx context.Context, urls string) (nc *nats.Conn, err error) {
	err = Retry(ctx, "connect to NATS at "+withoutSecrets(urls), func() error {
		nc, err = nats.Connect(urls, Options()...)
		if errors.As(err, new(*url.Error)) { // its text would show a password
			return Permanent(errors.New("the NATS address is not a URL such as nats://localhost:4222"))
		}
		if errors.Is(err, nats.ErrAuthorization) {
			return Permanent(fmt.Errorf("the NATS server at %s refuses these credentials: %w", withoutSecrets(urls), err))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := checkServer(nc); err != nil {
		nc.Close()
		return nil, fmt.Errorf("the NATS server at %s %w", withoutSecrets(urls), err)
	}
	return nc, nil
}

func checkServer(nc *nats.Conn) error {
	if version := nc.ConnectedServerVersion(); version != "" && semver.Compare("v"+version, "v"+oldestServer) < 0 {
		return fmt.Errorf("is version %s, and Tallymill needs %s or later; upgrade it, or use `tallymill server`", version, oldestServer)
	}
	if enabled, _ := nc.ConnectedServerJetStream(); !enabled && nc.IsConnected() {
		return errors.New("has no JetStream; start it with -js, or use `tallymill server`")
	}
	return nil
}

func withoutSecrets(urls string) string {
	list := strings.Split(urls, ",")
	for i, u := range list {
		list[i] = u[strings.LastIndexByte(u, '@')+1:]
	}
	return strings.Join(list, ",")
}
