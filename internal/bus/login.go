package bus

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/tallymill/tallymill/internal/secret"
)

// A Login is what a client presents to a server. The zero Login is anonymous.
type Login struct {
	User            string
	Password, Token secret.Text
	Creds           string // a file with a user's JWT and seed
	Cert, Key       string // PEM files, for mutual TLS
	CA              string // a PEM file of the authorities that vouch for the server
}

// Check returns an error if l has half of something, or two ways to log in.
func (l Login) Check() error {
	switch {
	case l.Password.IsSet() && l.User == "":
		return errors.New("a NATS password needs --nats-user")
	case l.Token.IsSet() && l.User != "":
		return errors.New("give a NATS user or a NATS token, not both")
	case (l.Cert == "") != (l.Key == ""):
		return errors.New("--nats-cert and --nats-key go together")
	}
	return nil
}

// Options returns the settings that present l.
func (l Login) Options() (options []nats.Option) {
	if l.User != "" {
		options = append(options, nats.UserInfo(l.User, l.Password.Reveal()), inboxOf(l.User))
	}
	if l.Token.IsSet() {
		options = append(options, nats.Token(l.Token.Reveal()))
	}
	if l.Creds != "" {
		options = append(options, described("--nats-creds", l.Creds, nats.UserCredentials(l.Creds)))
	}
	if l.Cert != "" {
		options = append(options, described("--nats-cert and --nats-key", l.Key, nats.ClientCert(l.Cert, l.Key)))
	}
	if l.CA != "" {
		options = append(options, described("--nats-ca", l.CA, nats.RootCAs(l.CA)))
	}
	return options
}

// inboxOf keeps a user's replies apart, so that permissions can hide the others'.
func inboxOf(user string) nats.Option { return nats.CustomInboxPrefix(nats.InboxPrefix + Token(user)) }

// described makes the failure of an option final. It leaves out the name of a
// file that is missing, in case the secret itself was given for it.
func described(flag, file string, option nats.Option) nats.Option {
	return func(o *nats.Options) error {
		_, err := os.Stat(file)
		if err = errors.Unwrap(err); err == nil {
			err = option(o)
		}
		if err == nil && o.UserJWT != nil {
			_, err = o.SignatureCB(nil)
		}
		if err != nil {
			return Permanent(fmt.Errorf("cannot load %s: %w", flag, err))
		}
		return nil
	}
}

var errAddress = errors.New("the NATS address is not a URL such as nats://localhost:4222; in a password, write any of , / ? # % as %XX")

// parseAddresses returns the hosts in a list of URLs, and the first user. It
// refuses a list in which part of a secret would be taken for a host.
func parseAddresses(urls string) (hosts, user string, err error) {
	var list []string
	for i, address := range strings.Split(urls, ",") {
		address = strings.TrimSpace(address)
		private := strings.Contains(address, "@")
		if !strings.Contains(address, "://") {
			if private && i > 0 {
				return "", "", errAddress
			}
			address = "nats://" + address
		}
		u, err := url.Parse(address)
		if err != nil || private && (u.User == nil || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@")) {
			return "", "", errAddress
		}
		if _, named := u.User.Password(); named && user == "" { // a name alone is a token
			user = u.User.Username()
		}
		list = append(list, u.Host)
	}
	return strings.Join(list, ","), user, nil
}

var userInfo = regexp.MustCompile(`\b((?:nats[a-z-]*|tls|wss?)://)\S*@`)

// Redact hides the credentials of any NATS URL in a text.
func Redact(text string) string { return userInfo.ReplaceAllString(text, "${1}[hidden]@") }

// refusal explains a failure to connect that lies with the credentials, and
// returns nil for any other.
func refusal(err error) error {
	is := func(targets ...error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
	}
	alert, _ := errors.AsType[*net.OpError](err)
	switch {
	case is(nats.ErrAuthorization, nats.ErrAuthExpired, nats.ErrAuthRevoked, nats.ErrAccountAuthExpired):
		return errors.New("refuses these credentials, or the lack of any; give --nats-user with TALLYMILL_NATS_PASSWORD, or TALLYMILL_NATS_TOKEN, or --nats-creds")
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return fmt.Errorf("cannot be trusted (%w); name its authority with --nats-ca", err)
	case alert != nil && alert.Op == "remote error":
		return fmt.Errorf("refuses this certificate, or the lack of one (%w); give --nats-cert and --nats-key", alert.Err)
	case is(nats.ErrSecureConnWanted):
		return errors.New("has no TLS, which tls://, --nats-ca and --nats-cert ask for")
	}
	return nil
}

// Denied returns a function that returns a permanent error if the server has
// meanwhile refused something for want of permission. It tells that apart from
// any request, which therefore just times out.
func Denied(nc *nats.Conn) func() error {
	before := nc.LastError()
	return func() error {
		if err := nc.LastError(); errors.Is(err, nats.ErrPermissionViolation) && !errors.Is(err, before) {
			return Permanent(fmt.Errorf("this NATS user may not do that: %w", err))
		}
		return nil
	}
}
