package raw

import "golang.org/x/sys/unix"

// adviseHuge asks for huge pages from now on, and in place of the small ones
// that recycled memory already has. It is only advice, so it cannot fail.
func adviseHuge(start, end uintptr) {
	for _, advice := range []uintptr{unix.MADV_HUGEPAGE, unix.MADV_COLLAPSE} {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, advice)
	}
}
