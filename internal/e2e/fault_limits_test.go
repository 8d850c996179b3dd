//go:build faults

package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/tallymill/tallymill/internal/status"
)

// startAllBut starts a server and one of each service, except for some.
func (f *fleet) startAllBut(absent ...string) {
	f.launch(f.serverArgs())
	for _, args := range [][]string{{"mapper", f.job}, {"reducer", f.job}, {"counters", "serve", f.job}} {
		if !slices.Contains(absent, args[0]) {
			f.launch(args)
		}
	}
	f.journal()
}

// sendAll sends n events, and returns once they are stored.
func (f *fleet) sendAll(seed uint64, n int) {
	f.t.Helper()
	f.write("sent", f.events(rand.New(rand.NewPCG(seed, 0)), n))
	f.run("tallymill", "send", f.name, "sent")
}

func (f *fleet) status() (r status.Report) {
	f.t.Helper()
	check(f.t, json.Unmarshal([]byte(f.run("tallymill", "status", f.name, "--format", "json").stdout.String()), &r))
	return r
}

// holds waits until the replicas of a role hold so many partitions or shards each.
func (f *fleet) holds(role string, want ...int) {
	f.t.Helper()
	f.settles(func() string {
		var r status.Report
		p := f.command("tallymill", "status", f.name, "--format", "json")
		if p.Run() != nil { // the server may be starting
			return p.stderr.String()
		}
		check(f.t, json.Unmarshal([]byte(p.stdout.String()), &r))
		var got []int
		for _, s := range r.Services {
			if s.Role == role {
				got = append(got, len(s.Holds))
			}
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			return fmt.Sprintf("the %ss hold %d, want %d", role, got, want)
		}
		return ""
	})
}

func TestRescalingUnderLoad(t *testing.T) {
	t.Parallel()
	f := newFleet(t, wordScenario(3000), "PARTITIONS=10")
	f.startAllBut("reducer")
	var reducers []*daemon
	add := func(n int) {
		for range n {
			reducers = append(reducers, f.launch([]string{"reducer", f.job}))
		}
	}
	add(2)
	watchers, finish := f.audience(), f.pour(1, f.sender("a"), f.sender("b"))
	f.holds("reducer", 5, 5)
	add(3)
	f.holds("reducer", 2, 2, 2, 2, 2)
	reducers[0].signal(syscall.SIGSTOP)
	f.holds("reducer", 2, 2, 3, 3)
	time.Sleep(time.Second) // in which the journal is trimmed past it
	reducers[0].signal(syscall.SIGCONT)
	f.holds("reducer", 2, 2, 2, 2, 2)
	for _, r := range reducers[1:] {
		r.stop()
	}
	f.holds("reducer", 10)
	finish()
	f.checkExact()
	watchers.checkExact()
}

func TestAFullJournalWaitsForAnAbsentReader(t *testing.T) {
	t.Parallel()
	f := newFleet(t, wordScenario(1_000_000))
	f.startAllBut("reducer")
	f.sendAll(1, 250_000)
	f.statusSays("the journal is full", "no reducer holds partitions p0..p3")
	if r := f.status(); r.Ledger["read"] >= 250_000 || r.Storage.Input.Messages == 0 {
		t.Errorf("the mappers have not waited:\n%s", r)
	}
	f.launch([]string{"reducer", f.job})
	f.sendAll(2, 10)
	f.checkExact()
}

func TestAFullStateStreamWaitsForAHigherLimit(t *testing.T) {
	t.Parallel()
	f := newFleet(t, wordScenario(100_000_000), "STATE_SIZE=4MiB")
	f.startAllBut()
	f.sendAll(1, 300_000)
	f.statusSays("the journal is full", "higher --state-size")
	f.launch([]string{"counters", "serve", f.job, "--state-size", "64MiB"})
	f.checkExact()
}

func TestStorageStaysBounded(t *testing.T) {
	t.Parallel()
	f := newFleet(t, wordScenario(50_000), "INPUT_SIZE=4MiB", "STATE_SIZE=4MiB")
	f.startAllBut()
	const rounds, limits = 20, 12 << 20
	for seed := range uint64(rounds) {
		f.sendAll(seed, 100_000)
	}
	f.checkExact()
	if totals := f.counters(); min(totals["Framework\tMAP_INPUT_BYTES"], totals["Framework\tSHUFFLE_BYTES"]) < 2*limits {
		t.Errorf("too little has gone through to prove anything: %v", totals)
	}
	f.settles(func() string {
		if used := diskUsed(f.path("disk")); used > limits {
			return fmt.Sprintf("the data folder takes %d bytes, and its streams may hold %d", used, limits)
		}
		return ""
	})
}

func diskUsed(dir string) (bytes int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil { // files come and go
			bytes += info.Size()
		}
		return nil
	})
	return bytes
}
