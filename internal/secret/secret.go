// Package secret holds passwords and tokens so that they cannot be printed by
// mistake, and says which listeners need one.
package secret

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"io"
	"os"
	"strings"
)

const hidden = "[hidden]"

// A Text is a secret, which prints and marshals as [hidden]. The zero Text is none.
type Text struct {
	value *string // a pointer, which fmt does not follow even in an unexported field
}

// New hides a value. An empty one is no secret.
func New(value string) Text {
	if value == "" {
		return Text{}
	}
	return Text{&value}
}

// Load reads a secret from a file, if one is named, and else from an
// environment variable. Space and a byte-order mark around it are dropped.
func Load(variable, file string) (Text, error) {
	value := os.Getenv(variable)
	if file != "" {
		content, err := os.ReadFile(file)
		if err != nil {
			// The name is left out, in case the secret itself was given for it.
			return Text{}, fmt.Errorf("cannot read the file for %s: %w", variable, cause(err))
		}
		value = string(content)
	}
	trimmed := strings.TrimSpace(strings.TrimPrefix(value, "\ufeff"))
	switch {
	case trimmed == "" && file != "":
		return Text{}, fmt.Errorf("%s is empty; put the secret for %s in it", file, variable)
	case trimmed == "" && value != "":
		return Text{}, fmt.Errorf("%s holds only space; put the secret in it", variable)
	case strings.ContainsAny(trimmed, "\r\n\x00"):
		return Text{}, fmt.Errorf("the secret for %s must be one line of UTF-8", variable)
	}
	return New(trimmed), nil
}

func cause(err error) error {
	if path, ok := err.(*os.PathError); ok { //nolint:errorlint // ReadFile does not wrap it
		return path.Err
	}
	return err
}

// IsSet reports whether there is a secret.
func (t Text) IsSet() bool { return t.value != nil }

// Reveal returns the secret, or "" if there is none.
func (t Text) Reveal() string {
	if t.value == nil {
		return ""
	}
	return *t.value
}

// Matches reports whether there is a secret and offered is it, in a time that
// does not tell how near it came.
func (t Text) Matches(offered string) bool {
	want, got := sha256.Sum256([]byte(t.Reveal())), sha256.Sum256([]byte(offered))
	return subtle.ConstantTimeCompare(want[:], got[:]) == 1 && t.IsSet()
}

// Format hides the secret from every verb.
func (Text) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, hidden) }

// MarshalText hides the secret from encoders and log handlers.
func (Text) MarshalText() ([]byte, error) { return []byte(hidden), nil }
