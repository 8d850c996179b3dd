package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestWarningsStayAboveARedrawnTable(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("a.log", "one\n")
	p := s.command("tallymill", "run", "wordcount", "-q", "--follow", "--max-line", "5", "a.log")
	go func() {
		p.stdout.shows(t.Context(), "one  ")
		s.extend("a.log", "too long\ntwo\n")
		p.stdout.shows(t.Context(), "two  ")
		_ = p.Process.Signal(os.Interrupt) // a failure shows in the exit status
	}()
	got := shown(p.onTerminal().exits(0).stdout.String())
	if want := "tallymill: warning: ...: counted as oversized\nword  value\none       1\ntwo       1\n"; !matches(want, got) {
		t.Errorf("the terminal shows %q, want %q", got, want)
	}
}

func TestProgressAndTableOnATerminal(t *testing.T) {
	t.Parallel()
	p := newSandbox(t).command("tallymill", "run", "wordcount")
	stdin, err := p.StdinPipe()
	check(t, err)
	rate := regexp.MustCompile(`\d+ B  \d+ B/s`)
	go func() {
		defer stdin.Close()
		_, _ = stdin.Write([]byte("b a b\n")) // a failure shows in the rows
		for t.Context().Err() == nil && !rate.MatchString(p.stdout.String()) {
			time.Sleep(5 * time.Millisecond)
		}
	}()
	got := shown(p.onTerminal().exits(0).stdout.String())
	if want := "word  value\na         1\nb         2\nCounters: "; !strings.HasPrefix(got, want) {
		t.Errorf("the terminal shows %q, want the progress gone and then %q", got, want)
	}
}
