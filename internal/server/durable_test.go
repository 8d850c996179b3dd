package server

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
)

const holdVariable = "TALLYMILL_TEST_HOLD"

// TestMain holds a data folder instead of testing, if a test asks for that.
func TestMain(m *testing.M) {
	data := os.Getenv(holdVariable)
	if data == "" {
		os.Exit(m.Run())
	}
	_, err := Start(Config{Data: data})
	fmt.Println(err)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func TestFolderIsLockedUntilItsHolderDies(t *testing.T) {
	t.Parallel()
	c := Config{Data: t.TempDir()}
	holder := exec.Command(os.Args[0])
	holder.Env = append(os.Environ(), holdVariable+"="+c.Data)
	stdin, _ := holder.StdinPipe()
	defer stdin.Close()
	stdout, _ := holder.StdoutPipe()
	if err := holder.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = holder.Wait() })
	if said, _ := bufio.NewReader(stdout).ReadString('\n'); said != "<nil>\n" {
		t.Fatalf("the first server says %q", said)
	}
	if _, err := Start(c); err == nil || !strings.Contains(err.Error(), "another Tallymill process is using it") {
		t.Fatalf("a second server: %v", err)
	}
	if err := holder.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	s, err := Start(c)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	if js := s.current.Load().JetStreamConfig(); !js.SyncAlways || js.SyncInterval != compactEvery {
		t.Errorf("the server runs with %+v", js)
	}
}

func TestWhatFreesSpaceStopsLast(t *testing.T) {
	for _, total := range []uint64{32 << 20, 1 << 40} {
		d, above := disk{total: total}, total/2
		for _, kind := range []string{"INPUT", "JOURNAL", "STATE", "CONTROL"} {
			reserve := d.reserve("TALLYMILL_job_" + kind)
			if reserve >= above {
				t.Errorf("of %d bytes, %s keeps %d free, and the stream before it %d", total, kind, reserve, above)
			}
			above = reserve
		}
	}
}
