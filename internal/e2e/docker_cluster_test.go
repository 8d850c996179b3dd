//go:build docker && faults

package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// leader waits until each of the job's streams has three replicas in step, and
// returns the node that leads the journal.
func (s *stack) leader() (node string) {
	s.t.Helper()
	js, err := jetstream.New(s.nc)
	check(s.t, err)
	s.settles(func() string {
		ctx, cancel := context.WithTimeout(s.t.Context(), 3*time.Second)
		defer cancel()
		node = ""
		streams, complaint := js.ListStreams(ctx), ""
		for info := range streams.Info() {
			c := info.Cluster
			if c == nil || c.Leader == "" || len(c.Replicas) != 2 || !c.Replicas[0].Current || !c.Replicas[1].Current {
				complaint = fmt.Sprintf("%s does not have three replicas in step: %+v", info.Config.Name, c)
			} else if slices.ContainsFunc(info.Config.Subjects, func(subject string) bool { return strings.Contains(subject, s.name+".marker") }) {
				node = c.Leader
			}
		}
		if complaint == "" && node == "" {
			return fmt.Sprintf("the journal is not listed: %v", streams.Err())
		}
		return complaint
	})
	return node
}

func newCluster(t *testing.T, image string) *stack {
	return newStack(t, image, "compose.cluster.yaml", "NATS_PORT_1", "NATS_PORT_2", "NATS_PORT_3")
}

func (s *stack) startCluster() {
	password := "p" + rand.Text()
	s.env = append(s.env, "JOB=wordcount", "TALLYMILL_NATS_PASSWORD="+password, "NATS_ROUTE_PASSWORD=p"+rand.Text())
	s.compose("up --detach --no-build --scale demo=0")
	s.signIn(password)
}

// testOfficialServer runs the cluster on nats-server's own program, in an image
// that is laid out as the official one is.
func testOfficialServer(t *testing.T, image string) {
	s, tag := newSandbox(t), uniqueName()
	s.env = append(s.env, "CGO_ENABLED=0")
	s.run("go", "-C", root, "build", "-trimpath", "-ldflags=-s -w", "-o", s.path("nats-server"), "github.com/nats-io/nats-server/v2")
	s.run("tar", "-cf", "image.tar", "nats-server")
	s.run("docker", "import", "--change", `ENTRYPOINT ["/nats-server"]`, "image.tar", tag)
	t.Cleanup(func() { docker(t, "rmi", tag) })

	c := newCluster(t, image)
	c.program = append(c.program, "--file", filepath.Join(root, "deploy/compose.official-nats.yaml"))
	c.env = append(c.env, "NATS_IMAGE="+tag)
	c.startCluster()
	c.journal()
	c.leader()
	c.sendAll(1, 10_000)
	c.checkExact()
}

func testCluster(t *testing.T, image string) {
	s := newCluster(t, image)
	s.startCluster()
	watchers, finish := s.audience(), s.pour(1, s.sender("a"), s.sender("b"))
	s.recovers(watchers, "the start", func() {})
	on := func(node string, command ...string) func() {
		return func() { s.run("docker", append(command, s.containers(node)...)...) }
	}

	node := s.leader()
	s.recovers(watchers, "killing the leader", on(node, "kill"))
	on(node, "start")()

	node, network := s.leader(), s.project+"_default"
	s.recovers(watchers, "cutting off the leader", on(node, "network", "disconnect", network))
	s.recovers(watchers, "mending the network", on(node, "network", "connect", "--alias", node, network))

	for _, node := range []string{"nats-1", "nats-2", "nats-3"} {
		s.leader()
		s.recovers(watchers, "stopping "+node, on(node, "stop"))
		on(node, "start")()
	}
	s.leader()
	finish()
	s.checkExact()
	watchers.checkExact()
}
