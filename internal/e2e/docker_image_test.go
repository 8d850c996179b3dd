//go:build docker && faults

package e2e

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// TestDocker builds deploy/Dockerfile and runs the Compose files on it. It
// pulls nothing, and removes what it made. IMAGE names an image to use instead.
func TestDocker(t *testing.T) {
	image := os.Getenv("IMAGE")
	if image == "" {
		image = checkImages(t)
	}
	t.Run("stack", func(t *testing.T) { testStack(t, image) })
	t.Run("cluster", func(t *testing.T) { testCluster(t, image) })
	t.Run("official", func(t *testing.T) { testOfficialServer(t, image) })
}

func uniqueName() string { return "tallymilltest" + strings.ToLower(rand.Text()[:8]) }

// docker runs a command that may outlast a sandbox's patience, or the test.
func docker(t *testing.T, args ...string) {
	t.Helper()
	if out, err := exec.Command("docker", args...).CombinedOutput(); err != nil {
		t.Fatalf("docker %s: %v\n%s", args, err, out)
	}
}

// checkImages builds the product's image, which it returns, and one of a Go job.
func checkImages(t *testing.T) string {
	s, name := newSandbox(t), uniqueName()
	label := "tallymill.test=" + name
	t.Cleanup(func() { docker(t, "image", "prune", "--all", "--force", "--filter", "label="+label) })
	importToolchain(s, name+":go", label)
	build := func(tag, argument string) {
		docker(t, "build", "--force-rm", "--network", "none", "--file", filepath.Join(root, "deploy/Dockerfile"), "--tag", tag,
			"--label", label, "--build-arg", "GO_IMAGE="+name+":go", "--build-arg", argument, root)
	}
	const run = "docker run --rm --interactive --network none "

	build(name, "VERSION=v1.2.3")
	s.prints(run+name+" --version", "tallymill version v1.2.3\n")
	s.prints("docker inspect --format {{.Config.User}} "+name, "65532:65532\n")
	// The first needs the temporary folder, and the second the volume.
	for _, flags := range []string{"", " --data state"} {
		if got := s.feed("to be to\n", run+name+" run wordcount"+flags).stdout.String(); got != "be\t1\nto\t2\n" {
			t.Errorf("run%s in the image printed %q", flags, got)
		}
	}
	checkContains(t, s.launch(run+name+" run wordcount /etc/ssl/certs/ca-certificates.crt").exits(0).stdout.String(), "-----BEGIN\t")
	s.refuses(run+name+" health", 1, "8080")
	size, err := strconv.Atoi(strings.TrimSpace(s.run("docker", "inspect", "--format", "{{.Size}}", name).stdout.String()))
	if t.Logf("the image has %.1f MB", float64(size)/1e6); err != nil || size >= 50e6 {
		t.Errorf("the image is not under 50 MB: %v", err)
	}

	// One command is enough where there is no image yet. The layers are cached by now.
	t.Run("first up", func(t *testing.T) {
		t.Cleanup(func() { docker(t, "rmi", name+":compose") })
		s := newStack(t, name+":compose", "compose.yaml", "NATS_PORT")
		s.env = append(s.env, "GO_IMAGE="+name+":go", "VERSION=v1.2.3")
		s.compose("up --detach")
		s.signInFromVolume()
		s.seesDemo()
	})

	build(name+":job", "PACKAGE=examples/enum-counters")
	checkContains(t, s.feed("hello tom hello\n", run+name+":job run").stderr.String(), "hello=2")
	return name
}

// importToolchain makes a stand-in for the golang image out of the local Go. It
// holds the modules too, and compiled packages that are kept between tests.
func importToolchain(s *sandbox, tag, label string) {
	cache, err := os.UserCacheDir()
	check(s.t, err)
	script := exec.Command("bash", "-euo", "pipefail", "-c", `
		go mod download
		export GOPROXY=file://$(go env GOMODCACHE)/cache/download GOSUMDB=off CGO_ENABLED=0
		export GOMODCACHE=$1/image-modules GOCACHE=$1/image-build GOFLAGS='-trimpath -modcacherw'
		go mod download
		go list -export -deps ./cmd/tallymill > /dev/null
		goroot=$(realpath "$(go env GOROOT)")
		tar --create --exclude testdata --exclude '*_test.go' --exclude "$goroot/test" \
			"$goroot" "$GOMODCACHE" "$GOCACHE" /etc/ssl/certs/ca-certificates.crt --no-recursion /tmp |
			docker import --change "LABEL $3" --change "ENV PATH=$goroot/bin GOMODCACHE=$GOMODCACHE GOCACHE=$GOCACHE GOPROXY=off" - "$2"`,
		"import", filepath.Join(cache, "tallymill"), tag, label)
	script.Dir = root
	if out, err := script.CombinedOutput(); err != nil {
		s.t.Fatalf("importing the toolchain: %v\n%s", err, out)
	}
}
