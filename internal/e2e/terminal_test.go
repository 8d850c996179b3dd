package e2e

import (
	"regexp"
	"strings"
	"testing"
	"time"
)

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
