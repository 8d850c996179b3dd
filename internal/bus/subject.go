package bus

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/nats-io/nats.go"
)

// longestToken lets two tokens fit in a server's control line.
const longestToken = 1500

// Token makes any text one token of a subject. Letters, digits, _ and - stand
// for themselves, any other byte is %XX, and the empty text is %.
func Token(s string) string {
	if s == "" {
		return "%"
	}
	var b strings.Builder
	for len(s) > 0 && b.Len() < longestToken {
		r, size := utf8.DecodeRuneInString(s)
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r == '-' {
			b.WriteRune(r)
		} else {
			size = 1
			fmt.Fprintf(&b, "%%%02X", s[0])
		}
		s = s[size:]
	}
	return b.String()
}

// Heard publishes a message, and reports whether anybody may have received it.
func Heard(nc *nats.Conn, subject string, data []byte) bool {
	replies, err := nc.SubscribeSync(nc.NewInbox())
	if err != nil {
		return true
	}
	defer replies.Unsubscribe() //nolint:errcheck // fails only on a closed connection
	// The server says that nobody listens before it answers the flush.
	if nc.PublishRequest(subject, replies.Subject, data) != nil || nc.FlushTimeout(Timeout) != nil {
		return true
	}
	_, err = replies.NextMsg(0)
	return !errors.Is(err, nats.ErrNoResponders)
}
