package e2e

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// patience is how long anything may take before it is taken to hang.
const patience = 3 * time.Minute

// A sandbox is an empty directory to run programs in. The test fails if they
// leave anything in their TMPDIR.
type sandbox struct {
	t        *testing.T
	dir, tmp string
	env      []string
}

func newSandbox(t *testing.T) *sandbox {
	s := &sandbox{t: t, dir: t.TempDir(), tmp: t.TempDir()}
	s.env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "TALLYMILL_") })
	s.env = append(s.env, "PATH="+searchPath(), "TMPDIR="+s.tmp)
	t.Cleanup(func() {
		if left := list(t, s.tmp); len(left) > 0 {
			t.Errorf("temporary files were left: %q", left)
		}
	})
	return s
}

func (s *sandbox) path(name string) string { return filepath.Join(s.dir, name) }

// A process is a program in a sandbox. It and its children end with the test.
type process struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr transcript
}

// command prepares one of our programs, or else one on the PATH.
func (s *sandbox) command(program string, args ...string) *process {
	if ours, err := exec.LookPath(filepath.Join(bin, program)); err == nil {
		program = ours
	}
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	p := &process{Cmd: exec.CommandContext(ctx, program, args...), t: s.t}
	p.Dir, p.Env, p.Stdout, p.Stderr = s.dir, s.env, &p.stdout, &p.stderr
	p.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p.Cancel = func() error { return syscall.Kill(-p.Process.Pid, syscall.SIGKILL) }
	s.t.Cleanup(func() {
		cancel()
		_ = p.Wait() // only to reap it, if the test has not
	})
	return p
}

// run runs a program that must succeed.
func (s *sandbox) run(program string, args ...string) *process {
	s.t.Helper()
	return s.command(program, args...).start().exits(0)
}

func (p *process) start() *process {
	p.t.Helper()
	check(p.t, p.Start())
	return p
}

// exits waits for the process, which must end with the given status.
func (p *process) exits(status int) *process {
	p.t.Helper()
	if err := p.Wait(); !errors.As(err, new(*exec.ExitError)) {
		check(p.t, err)
	}
	if p.ProcessState.ExitCode() != status {
		p.t.Fatalf("%s: %s, want exit status %d\n%.2000s\n%s", p.Cmd, p.ProcessState, status, &p.stdout, &p.stderr)
	}
	return p
}

// A transcript is output that can be read while it is being written.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	check(t, err)
	return string(data)
}

// list returns the names in a directory, sorted.
func list(t *testing.T, dir string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	check(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}
