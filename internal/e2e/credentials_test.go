package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"github.com/tallymill/tallymill/internal/testbed"
)

// keepsQuiet checks that a command is refused, and gives away no secret.
func (s *sandbox) keepsQuiet(line string, status int, message string) {
	s.t.Helper()
	p := s.launch(line).exits(status)
	if said := p.stdout.String() + p.stderr.String(); !strings.Contains(said, message) || strings.Contains(said, "hush") {
		s.t.Errorf("%s said %q, want %q", line, said, message)
	}
}

// writeOperator writes operator.conf, and a creds file for a user that it knows.
func writeOperator(s *sandbox) {
	pair := func(create func() (nkeys.KeyPair, error)) (nkeys.KeyPair, string) {
		key, err := create()
		check(s.t, err)
		public, err := key.PublicKey()
		check(s.t, err)
		return key, public
	}
	signed := func(claims jwt.Claims, by nkeys.KeyPair) string {
		token, err := claims.Encode(by)
		check(s.t, err)
		return token
	}
	operator, operatorID := pair(nkeys.CreateOperator)
	account, accountID := pair(nkeys.CreateAccount)
	_, systemID := pair(nkeys.CreateAccount)
	user, userID := pair(nkeys.CreateUser)
	claims := jwt.NewAccountClaims(accountID)
	claims.Limits.DiskStorage = -1
	s.write("operator.conf", fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload {%[2]s: %q, %s: %q}",
		signed(jwt.NewOperatorClaims(operatorID), operator), systemID, signed(jwt.NewAccountClaims(systemID), operator), accountID, signed(claims, operator)))
	seed, err := user.Seed()
	check(s.t, err)
	creds, err := jwt.FormatUserConfig(signed(jwt.NewUserClaims(userID), account), seed)
	check(s.t, err)
	s.write("user.creds", string(creds))
}

func TestCredentials(t *testing.T) {
	t.Parallel()
	pem, other := testbed.SelfSigned(t).Cert, testbed.SelfSigned(t).Cert
	const refused = "refuses these credentials"
	for name, tc := range map[string]struct {
		server, right string
		wrong         map[string]string
	}{
		"password": {"server --data data --nats-user ann --nats-password-file right", "--nats-user ann --nats-password-file right",
			map[string]string{"": refused, "--nats-user ann --nats-password-file wrong": refused, "--nats-token-file right": refused}},
		"token": {"run wordcount -f --data data right --nats-token-file right", "--nats-token-file right",
			map[string]string{"": refused, "--nats-token-file wrong": refused}},
		"creds": {"server --data data --config operator.conf", "--nats-creds user.creds",
			map[string]string{"": refused, "--nats-creds hush": "cannot load --nats-creds", "--nats-creds wrong": "cannot load --nats-creds"}},
		"mutual TLS": {fmt.Sprintf("server --data data --tls-cert %s --tls-key %[1]s --tls-client-ca %[1]s", pem), fmt.Sprintf("--nats-ca %s --nats-cert %[1]s --nats-key %[1]s", pem),
			map[string]string{"": "cannot be trusted", "--nats-ca " + pem: "refuses this certificate", fmt.Sprintf("--nats-ca %s --nats-cert %s --nats-key %[2]s", pem, other): "refuses this certificate"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			s.write("right", "hush-right\n")
			s.write("wrong", "hush-wrong\n")
			writeOperator(s)
			server := s.launch("tallymill " + tc.server + " --listen :0")
			s.env = append(s.env, "TALLYMILL_NATS="+strings.Replace(server.address(), "127.0.0.1", "localhost", 1))
			s.launch("tallymill counters serve wordcount " + tc.right)
			s.prints("tallymill counters get wordcount Lines.failed "+tc.right, "Lines\tfailed\t0\n")
			s.prints("tallymill backup wordcount b "+tc.right, "")
			for flags, message := range tc.wrong {
				s.keepsQuiet("tallymill status "+flags, 1, message)
			}
			for _, command := range []string{"mapper wordcount", "reducer wordcount", "counters serve wordcount", "counters watch wordcount", "counters get wordcount",
				"results wordcount --watch", "send wordcount", "run wordcount", "query --agg count", "jobs list", "backup wordcount c", "restore b"} {
				s.keepsQuiet("tallymill "+command, 1, tc.wrong[""])
			}
			if said := server.stderr.String(); strings.Contains(said, "hush") {
				t.Errorf("the server said:\n%s", said)
			}
		})
	}
}

func TestSecretsInAddresses(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("token", "right")
	host := strings.TrimPrefix(s.launch("tallymill server --data data --listen :0 --nats-token-file token").address(), "nats://")
	s.prints("tallymill jobs list --nats nats://right@"+host, "")
	for _, user := range []string{"nats://hush", "nats://ann:hush", "ann:hush"} {
		s.keepsQuiet("tallymill status --nats "+user+"@"+host, 1, host+" refuses")
	}
	for _, user := range []string{"ann:hush%", "ann:hush/x", "hush/x", "hush,x", "hush#x"} {
		s.keepsQuiet("tallymill status --nats nats://"+user+"@"+host, 1, "is not a URL")
	}
	s.keepsQuiet("tallymill status wordcount nats://ann:hush@"+host, 2, "unexpected argument")
	s.env = append(s.env, "TALLYMILL_NATS=nats://ann:hush@"+host, "TALLYMILL_NATS_PASSWORD=hush")
	s.keepsQuiet("tallymill status --help", 0, "--nats-user")
	s.keepsQuiet("tallymill status", 2, "needs --nats-user")
}
