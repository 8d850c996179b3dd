//go:build linux || darwin || freebsd

package server

import "golang.org/x/sys/unix"

func measure(path string) disk {
	var s unix.Statfs_t
	if unix.Statfs(path, &s) != nil {
		return disk{}
	}
	return disk{uint64(max(s.Bavail, 0)) * uint64(s.Bsize), s.Blocks * uint64(s.Bsize)} //nolint:unconvert // the types differ by system
}
