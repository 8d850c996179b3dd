package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A lab holds what all benchmarks share: the checkout, folders and the peers.
type lab struct {
	options
	root    string // the checkout
	scratch string // binaries and outputs, removed at the end
	found   []peer
}

func openLab(ctx context.Context, opts options) (*lab, error) {
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/tallymill/tallymill").Output()
	if err != nil {
		return nil, fmt.Errorf("finding the source, which needs go and a working directory in the checkout: %w", err)
	}
	l := &lab{options: opts, root: strings.TrimSpace(string(root))}
	if l.dir, err = filepath.Abs(l.dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(l.dir, 0o755); err != nil {
		return nil, err
	}
	for _, name := range l.peers {
		p, err := peerFinders[name](ctx, l)
		if errors.Is(err, errAbsent) {
			log.Printf("skipping %s: %v", name, err)
			continue
		} else if err != nil {
			return nil, err
		}
		l.found = append(l.found, p)
	}
	// Not in the system's temporary folder, which may be memory.
	l.scratch, err = os.MkdirTemp(l.dir, "run-")
	return l, err
}

func (l *lab) close() {
	if err := os.RemoveAll(l.scratch); err != nil {
		log.Print(err)
	}
}

// build compiles a package of the checkout, and returns the binary's path.
func (l *lab) build(ctx context.Context, pkg string) (string, error) {
	binary := filepath.Join(l.scratch, pkg)
	if _, err := os.Stat(binary); err == nil {
		return binary, nil
	}
	return binary, goBuild(ctx, filepath.Join(l.root, pkg), binary)
}

func goBuild(ctx context.Context, dir, binary string) error {
	cmd := exec.CommandContext(ctx, "go", "build", "-C", dir, "-o", binary)
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("building %s: %w", dir, err)
	}
	return nil
}
