package testbed

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

// SmallDisk mounts 64 MiB on dir, and returns a function that fills all but some of it.
func SmallDisk(t testing.TB, dir string) (leave func(free int64)) {
	t.Helper()
	Check(t, os.MkdirAll(dir, 0o700))
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=64m"); err != nil {
		t.Fatalf("this test mounts a small tmpfs, which needs root or `unshare -rm`: %v", err)
	}
	t.Cleanup(func() { Check(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	filler, err := os.Create(filepath.Join(dir, "filler"))
	Check(t, err)
	t.Cleanup(func() { filler.Close() })
	return func(free int64) {
		Check(t, filler.Truncate(0))
		var s unix.Statfs_t
		Check(t, unix.Statfs(dir, &s))
		if _, err := filler.WriteAt(make([]byte, max(int64(s.Bavail)*s.Bsize-free, 0)), 0); !errors.Is(err, unix.ENOSPC) {
			Check(t, err)
		}
	}
}
