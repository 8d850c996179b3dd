package cli

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/tallymill/tallymill/internal/bus"
	"github.com/tallymill/tallymill/internal/secret"
	"github.com/tallymill/tallymill/internal/server"
)

// credentials are the flags that a client presents to NATS, or a server demands.
type credentials struct {
	given                   bus.Login
	passwordFile, tokenFile string
}

func (c *credentials) addServerFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&c.given.User, "nats-user", "", "the NATS user's `NAME`; the password is TALLYMILL_NATS_PASSWORD")
	flags.StringVar(&c.passwordFile, "nats-password-file", "", "read that password from `FILE`")
	flags.StringVar(&c.tokenFile, "nats-token-file", "", "read a NATS token from `FILE`, not from TALLYMILL_NATS_TOKEN")
}

func (c *credentials) addClientFlags(cmd *cobra.Command) {
	c.addServerFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&c.given.Creds, "nats-creds", "", "log in to NATS with the JWT and seed in `FILE`")
	flags.StringVar(&c.given.Cert, "nats-cert", "", "show NATS the certificate in `FILE`")
	flags.StringVar(&c.given.Key, "nats-key", "", "read the key of --nats-cert from `FILE`")
	flags.StringVar(&c.given.CA, "nats-ca", "", "trust a NATS server that an authority in `FILE` has signed")
}

// login reads the secrets.
func (c *credentials) login() (bus.Login, error) {
	l := c.given
	var noPassword, noToken error
	l.Password, noPassword = secret.Load("TALLYMILL_NATS_PASSWORD", c.passwordFile)
	l.Token, noToken = secret.Load("TALLYMILL_NATS_TOKEN", c.tokenFile)
	err := errors.Join(noPassword, noToken)
	if err == nil {
		err = l.Check()
	}
	if err != nil {
		return l, usageError{err}
	}
	return l, nil
}

// An endpoint is a NATS server, and how to log in to it.
type endpoint struct {
	credentials
	url string
}

func addNATSFlags(cmd *cobra.Command, e *endpoint) {
	cmd.Flags().StringVar(&e.url, "nats", nats.DefaultURL, "the NATS server's `URL`, or several with commas between")
	e.addClientFlags(cmd)
}

func (e *endpoint) dial(ctx context.Context) (*nats.Conn, error) {
	l, err := e.login()
	if err != nil {
		return nil, err
	}
	return bus.Connect(ctx, e.url, l.Options()...)
}

// secure gives a server's configuration the credentials and the listeners' flags.
func (a *app) secure(c *server.Config, from *credentials) (err error) {
	c.Listeners = a.listeners
	c.Login, err = from.login()
	return err
}
