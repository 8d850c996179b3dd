package check

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
)

// A node plays the kubelet's part, with processes for containers, folders for
// volumes and free loopback ports for the pods' addresses.
type node struct {
	manifests
	t                     *testing.T
	program, root, secret string
	addresses             map[string]string // by workload and port
}

func (n *node) write(path, content string) {
	check(n.t, os.MkdirAll(filepath.Dir(n.root+path), 0o700))
	check(n.t, os.WriteFile(n.root+path, []byte(content), 0o600))
}

func (n *node) address(workload string, port int32) string {
	key := fmt.Sprint(workload, ":", port)
	if n.addresses[key] == "" {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		check(n.t, err)
		n.addresses[key] = l.Addr().String()
		check(n.t, l.Close())
	}
	return n.addresses[key]
}

// command prepares the program with a container's environment.
func (n *node) command(w workload, args ...string) *exec.Cmd {
	var pairs []string
	for _, mount := range w.container().VolumeMounts {
		pairs = append(pairs, mount.MountPath+"/", n.root+mount.MountPath+"/")
		for _, v := range w.Spec.Volumes {
			if v.Name == mount.Name && v.ConfigMap != nil {
				for name, content := range n.configMaps[v.ConfigMap.Name] {
					if path := mount.MountPath + "/" + name; !exists(n.root + path) {
						n.write(path, content)
					}
				}
			}
		}
	}
	for _, p := range w.container().Ports {
		pairs = append(pairs, fmt.Sprint("0.0.0.0:", p.ContainerPort), n.address(w.name, p.ContainerPort))
	}
	for _, s := range n.services {
		port := s.Spec.Ports[0].Port
		pairs = append(pairs, fmt.Sprint("//", s.Name, ":", port), "//"+n.address(s.Name, port))
	}
	cmd := exec.CommandContext(n.t.Context(), n.program)
	for _, v := range w.container().Env {
		value := strings.NewReplacer(pairs...).Replace(v.Value)
		switch from := v.ValueFrom; {
		case from == nil:
		case from.SecretKeyRef != nil:
			value = n.secret + from.SecretKeyRef.Key
		case from.FieldRef.FieldPath == "spec.nodeName":
			value = "node-1.example"
		}
		cmd.Env, pairs = append(cmd.Env, v.Name+"="+value), append(pairs, "$("+v.Name+")", value)
	}
	for _, arg := range args {
		cmd.Args = append(cmd.Args, strings.NewReplacer(pairs...).Replace(arg))
	}
	return cmd
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (n *node) start(w workload) {
	var log bytes.Buffer
	cmd := n.command(w, w.container().Args...)
	cmd.Stderr = &log
	check(n.t, cmd.Start())
	n.t.Cleanup(func() {
		if _ = cmd.Wait(); cmd.ProcessState.Exited() || n.t.Failed() { // else the test's end has killed it
			n.t.Errorf("%s: %s\n%s", w.name, cmd.ProcessState, &log)
		}
	})
}

func (n *node) passes(w workload, probe *core.Probe) {
	url := "http://" + n.address(w.name, w.port(probe.HTTPGet.Port.StrVal)) + probe.HTTPGet.Path
	client := http.Client{Timeout: 5 * time.Second}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if answer, err := client.Get(url); err == nil {
			if answer.Body.Close(); answer.StatusCode == http.StatusOK {
				return
			}
		}
	}
	n.t.Fatalf("%s never passes its probe of %s", w.name, probe.HTTPGet.Path)
}

func TestTheContainersCountPodLogs(t *testing.T) {
	n := &node{manifests: load(t), t: t, root: t.TempDir(), secret: rand.Text(), addresses: map[string]string{}}
	n.program = filepath.Join(n.root, "tallymill")
	if out, err := exec.Command("go", "-C", "../../..", "build", "-ldflags=-s -w", "-o", n.program, "./cmd/tallymill").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	const at = "2025-03-10T09:00:05.1Z "
	n.write("/var/log/pods/shop_cart-5d9_0a1b/app/0.log", at+"stdout P a long\n"+at+"stdout F line\n"+at+"stderr F ERROR no stock\n")
	n.write("/var/log/pods/shop_cart-5d9_0a1b/proxy/1.log", at+"stdout F ready\n")
	var client workload
	for _, w := range n.workloads {
		n.write("/var/log/pods/tallymill_"+w.name+"-x_2c3d/"+w.container().Name+"/0.log", at+"stderr F ERROR of our own\n")
		if w.name == "counters" {
			client = w
		}
	}
	for _, w := range n.workloads {
		n.start(w)
	}
	for _, w := range n.workloads {
		for _, probe := range []*core.Probe{w.container().StartupProbe, w.container().LivenessProbe, w.container().ReadinessProbe} {
			n.passes(w, probe)
		}
	}
	for line, want := range map[string]string{
		"results pods containers --wait":                   "shop\tapp\t2\nshop\tproxy\t1\n",
		"counters get pods Pods.errors --wait --by-source": "Pods\terrors\tnode-1.example\t1\n",
	} {
		if got, err := n.command(client, strings.Fields(line)...).CombinedOutput(); err != nil || string(got) != want {
			t.Errorf("%s: %v, and printed %q, want %q", line, err, got, want)
		}
	}
}
