package secret

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTextIsNeverPrinted(t *testing.T) {
	s := New("sesame")
	holder := struct{ Open, closed Text }{s, s}
	var out bytes.Buffer
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
		fmt.Fprintf(&out, verb+verb, s, holder)
	}
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "secret", s, "holder", holder)
	if got := out.String(); strings.Contains(got, "sesame") || !strings.Contains(got, hidden) {
		t.Errorf("printed %s", got)
	}
}

func TestMatches(t *testing.T) {
	if s := New("sesame"); !s.Matches("sesame") || s.Matches("sesam") || s.Matches("") || New("").Matches("") {
		t.Error("only the secret itself may match")
	}
}

func TestLoad(t *testing.T) {
	t.Setenv("WORD", "from the variable")
	if got, err := Load("WORD", ""); err != nil || got.Reveal() != "from the variable" {
		t.Errorf("got %q, %v", got.Reveal(), err)
	}
	file := filepath.Join(t.TempDir(), "word")
	for content, want := range map[string]string{"sesame": "sesame", "\ufeffsesame\r\n": "sesame", "\n": "", "open\nsesame": ""} {
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := Load("WORD", file); got.Reveal() != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v; want %q", content, got.Reveal(), err, want)
		}
	}
	if _, err := Load("WORD", "sesame"); err == nil || strings.Contains(err.Error(), "sesame") {
		t.Errorf("a secret in the place of its file: %v", err)
	}
}

func TestLoopback(t *testing.T) {
	for addr, want := range map[string]bool{
		":80": true, "127.0.0.1:80": true, "[::1]:80": true, "LocalHost:80": true, "localhost": true, "[::1]": true,
		"": false, "0.0.0.0:80": false, "[::]:80": false, "192.0.2.1:80": false, "localhost.example:80": false, "127.0.0.1.example": false,
	} {
		if Loopback(addr) != want {
			t.Errorf("Loopback(%q) is not %v", addr, want)
		}
	}
}
