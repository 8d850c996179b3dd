package server

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"

	natsserver "github.com/nats-io/nats-server/v2/server"

	"github.com/tallymill/tallymill/internal/secret"
)

// A door is a port that a server can open.
type door struct {
	name   string
	host   string
	port   int // 0 if it is shut
	locked bool
	advice string
}

// checkDoors refuses every port that strangers could use from another machine.
func checkDoors(o *natsserver.Options) (err error) {
	users := usersLocked(o)
	// Their own settings take the place of those of the client port.
	own := func(anonymous, user, password, token string) bool {
		return anonymous == "" && cmp.Or(password, token) != "" || anonymous == "" && user == "" && users
	}
	const block = "give it an authorization block or tls with verify"
	ws, mqtt, leaf := o.Websocket, o.MQTT, o.LeafNode
	leafLocked := own("", leaf.Username, leaf.Password, leaf.Nkey)
	if len(leaf.Users) > 0 {
		leafLocked = !slices.ContainsFunc(leaf.Users, lacksPassword)
	}
	for _, d := range []door{
		{"NATS", o.Host, cmp.Or(o.Port, natsserver.DEFAULT_PORT), users || verifies(o.TLSConfig) && !o.AllowNonTLS,
			"set --nats-user with TALLYMILL_NATS_PASSWORD, or TALLYMILL_NATS_TOKEN, or --tls-client-ca"},
		{"cluster", o.Cluster.Host, o.Cluster.Port, o.Cluster.Username != "" && o.Cluster.Password != "" || verifies(o.Cluster.TLSConfig), block},
		{"gateway", o.Gateway.Host, o.Gateway.Port, o.Gateway.Username != "" && o.Gateway.Password != "" || verifies(o.Gateway.TLSConfig), block},
		{"leafnode", leaf.Host, leaf.Port, leafLocked || verifies(leaf.TLSConfig), block},
		{"websocket", ws.Host, ws.Port, own(ws.NoAuthUser, ws.Username, ws.Password, ws.Token) || verifies(ws.TLSConfig), block},
		{"MQTT", mqtt.Host, mqtt.Port, own(mqtt.NoAuthUser, mqtt.Username, mqtt.Password, mqtt.Token) || verifies(mqtt.TLSConfig), block},
		{"monitoring", cmp.Or(o.HTTPHost, o.Host), cmp.Or(o.HTTPPort, o.HTTPSPort), false, "it can have none, so keep it on 127.0.0.1"},
		{"profiling", o.Host, o.ProfPort, false, "it can have none, so remove prof_port"},
	} {
		if host := cmp.Or(d.host, natsserver.DEFAULT_HOST); d.port != 0 && !d.locked && !secret.Loopback(host) {
			err = errors.Join(err, fmt.Errorf("the %s port on %s would be open to other machines without credentials; %s, or allow that with --insecure", d.name, host, d.advice))
		}
	}
	return err
}

// usersLocked reports whether every client must know a secret.
func usersLocked(o *natsserver.Options) bool {
	switch {
	case o.NoAuthUser != "", o.DefaultSentinel != "", slices.ContainsFunc(o.Users, lacksPassword):
		return false
	case len(o.Users)+len(o.Nkeys) > 0:
		// If only the system account has users, the server lets anybody into the other.
		return slices.ContainsFunc(o.Users, func(u *natsserver.User) bool { return ordinary(o, u.Account) }) ||
			slices.ContainsFunc(o.Nkeys, func(u *natsserver.NkeyUser) bool { return ordinary(o, u.Account) })
	}
	return o.Username != "" && o.Password != "" || o.Authorization != "" || len(o.TrustedOperators)+len(o.TrustedKeys) > 0
}

func ordinary(o *natsserver.Options, a *natsserver.Account) bool {
	return a == nil || a.Name != cmp.Or(o.SystemAccount, natsserver.DEFAULT_SYSTEM_ACCOUNT)
}

func lacksPassword(u *natsserver.User) bool { return u.Password == "" }

func verifies(c *tls.Config) bool { return c != nil && c.ClientAuth == tls.RequireAndVerifyClientCert }
