//go:build docker && faults

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tallymill/tallymill/counters"
	"github.com/tallymill/tallymill/internal/bus"
)

// A stack is a fleet whose services are the containers of a Compose file. Its
// senders and subscribers are outside, and come in by the published ports.
type stack struct {
	*fleet
	project string
	program []string // that runs Compose on the file
	urls    []string
}

// newStack prepares a file. Each of ports is a variable that gets a free port.
func newStack(t *testing.T, image, file string, ports ...string) *stack {
	s := &stack{fleet: newFleet(t, wordScenario(3000)), project: uniqueName(), program: []string{"docker-compose"}}
	if exec.Command("docker", "compose", "version").Run() == nil {
		s.program = []string{"docker", "compose"}
	}
	s.program = append(s.program, "--project-name", s.project, "--file", filepath.Join(root, "deploy", file))
	for _, variable := range ports {
		address := steadyAddress(t)
		_, port, _ := net.SplitHostPort(address)
		s.env, s.urls = append(s.env, variable+"="+port), append(s.urls, "nats://"+address)
	}
	s.env = append(s.env, "IMAGE="+image, "COMPOSE_HTTP_TIMEOUT=180", "TALLYMILL_NATS="+strings.Join(s.urls, ","))
	t.Cleanup(func() {
		last := func(args ...string) ([]byte, error) { // the test's context has ended
			cmd := exec.Command(s.program[0], slices.Concat(s.program[1:], args)...)
			cmd.Env = s.env
			return cmd.CombinedOutput()
		}
		if t.Failed() {
			logs, _ := last("logs", "--no-color", "--timestamps", "--tail", "30")
			t.Logf("%s", logs)
		}
		if out, err := last("down", "--volumes", "--timeout", "1"); err != nil {
			t.Errorf("removing the stack: %v\n%s", err, out)
		}
	})
	return s
}

func (s *stack) compose(line string) {
	s.t.Helper()
	s.run(s.program[0], slices.Concat(s.program[1:], strings.Fields(line))...)
}

// containers lists a service's containers, or with "" all, that pass some filters of docker ps.
func (s *stack) containers(service string, filters ...string) []string {
	line := "docker ps --all --quiet --filter label=com.docker.compose.project=" + s.project
	if service != "" {
		filters = append(filters, "label=com.docker.compose.service="+service)
	}
	for _, filter := range filters {
		line += " --filter " + filter
	}
	return strings.Fields(s.typed(line).start().exits(0).stdout.String())
}

// signIn checks that the ports refuse a wrong password, and then uses the right one.
func (s *stack) signIn(password string) {
	for _, url := range s.urls {
		s.settles(func() string {
			if _, err := nats.Connect(url, nats.UserInfo("tallymill", "wrong")); !strings.Contains(fmt.Sprint(err), "Authorization") {
				return fmt.Sprintf("%s with a wrong password: %v", url, err)
			}
			return ""
		})
	}
	var err error
	s.nc, err = nats.Connect(strings.Join(s.urls, ","), bus.Options(nats.UserInfo("tallymill", password))...)
	check(s.t, err)
	s.t.Cleanup(s.nc.Close)
	s.env = append(s.env, "TALLYMILL_NATS_USER=tallymill", "TALLYMILL_NATS_PASSWORD="+password)
}

func (s *stack) signInFromVolume() {
	s.run("docker", "cp", s.containers("server")[0]+":/secrets/nats-password", "password")
	s.signIn(strings.TrimSpace(read(s.t, s.path("password"))))
}

// seesDemo waits for the demo's lines to show in the live counters.
func (s *stack) seesDemo() {
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	first := int64(0)
	for update, err := range counters.Subscribe(ctx, s.nc, "web", "HTTP.errors") {
		check(s.t, err)
		for _, c := range update.Counters {
			if first = cmp.Or(first, c.Total); c.Total > first {
				return
			}
		}
	}
	s.t.Fatal("the demo's counters do not rise")
}

// recovers runs a fault, and logs how long it is from its end until a line that
// is sent afterwards shows in the counters, and then until every partition answers.
func (s *stack) recovers(watchers *audience, from string, fault func()) {
	s.t.Helper()
	fault()
	began := time.Now()
	s.mu.Lock()
	before := s.model.counters()["Lines\tread"]
	s.mu.Unlock()
	v := watchers.views[0]
	s.settles(func() string {
		v.mu.Lock()
		defer v.mu.Unlock()
		if v.totals["Lines\tread"] <= before {
			return "nothing new is counted after " + from
		}
		return ""
	})
	counting := time.Since(began)
	s.settles(func() string {
		if p := s.command("tallymill", "results", s.name); p.Run() != nil {
			return fmt.Sprintf("after %s: %s", from, &p.stderr)
		}
		return ""
	})
	s.t.Logf("%s: counting after %.1f s, results after %.1f s", from, counting.Seconds(), time.Since(began).Seconds())
}

func (s *stack) healthy(n int) {
	s.t.Helper()
	s.settles(func() string {
		if got := len(s.containers("", "health=healthy")); got != n {
			return fmt.Sprintf("%d containers are healthy, want %d", got, n)
		}
		return ""
	})
}

func testStack(t *testing.T, image string) {
	s := newStack(t, image, "compose.yaml", "NATS_PORT")
	s.env = append(s.env, "JOB=wordcount")
	up := func(mappers, reducers int) {
		s.compose(fmt.Sprintf("up --detach --no-build --scale demo=0 --scale mapper=%d --scale reducer=%d", mappers, reducers))
	}
	scale := func(mappers, reducers int) {
		up(mappers, reducers)
		s.holds("mapper", shares(4, mappers)...)
		s.holds("reducer", shares(16, reducers)...)
	}
	remove := func(service string) func() {
		return func() { s.run("docker", "rm", "--force", "--volumes", s.containers(service)[0]) }
	}
	up(1, 2)
	s.signInFromVolume()
	scale(1, 2)
	watchers, finish := s.audience(), s.pour(1, s.sender("a"), s.sender("b"))
	s.recovers(watchers, "killing one of two reducers", remove("reducer"))
	scale(3, 5)
	s.recovers(watchers, "killing one of three mappers", remove("mapper"))
	remove("counters")()
	remove("server")()
	s.recovers(watchers, "recreating the server and the aggregator", func() { up(3, 1) })
	scale(3, 1)
	finish()
	s.checkExact()
	watchers.checkExact()
	s.healthy(6)
	mounts := s.run("docker", append([]string{"inspect", "--format", "{{range .Mounts}}{{.Name}} {{end}}"}, s.containers("")...)...)
	for volume := range strings.FieldsSeq(mounts.stdout.String()) {
		if !strings.HasPrefix(volume, s.project) {
			t.Errorf("the volume %s has no name, and would be left behind", volume)
		}
	}

	// The volumes are all that has to last.
	s.compose("down")
	s.compose("up --detach --no-build --scale demo=0")
	s.checkExact()
}

// shares splits units evenly, the smallest share first.
func shares(units, replicas int) (each []int) {
	for i := range replicas {
		each = append(each, (units+i)/replicas)
	}
	return each
}
