package e2e

import (
	"io"
	"os"
	"syscall"
	"testing"
)

func TestSignalWhileReading(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		s := newSandbox(t)
		p := s.command("wordcount", "run", "--out", "out", "--counters", "c.tsv")
		stdin, err := p.StdinPipe()
		check(t, err)
		p.start()
		// This is more than a pipe holds, so the job is under way when it has gone.
		input, _ := manyWords()
		_, err = io.WriteString(stdin, input)
		check(t, err)
		check(t, p.Process.Signal(signal))
		if got, want := p.exits(1).stderr.String(), "wordcount: interrupted\n"; got != want {
			t.Errorf("%s: got %q, want %q", signal, got, want)
		}
		checkHolds(t, s.dir)
	}
}

// stuckWriting returns a run that has begun to write more than its pipe holds.
func stuckWriting(t *testing.T) (*process, io.Closer) {
	s := newSandbox(t)
	input, _ := manyWords()
	s.write("in.txt", input)
	p := s.command("wordcount", "run", "in.txt")
	p.Stdout = nil
	stdout, err := p.StdoutPipe()
	check(t, err)
	p.start()
	_, err = stdout.Read(make([]byte, 1))
	check(t, err)
	return p, stdout
}

func TestInterruptWhileWriting(t *testing.T) {
	t.Parallel()
	p, _ := stuckWriting(t)
	check(t, p.Process.Signal(os.Interrupt))
	checkContains(t, p.exits(1).stderr.String(), "interrupted")
}

func TestClosedPipe(t *testing.T) {
	t.Parallel()
	p, stdout := stuckWriting(t)
	check(t, stdout.Close())
	if got := p.exits(0).stderr.String(); got != "" {
		t.Errorf("got %q on standard error, want nothing", got)
	}
}
