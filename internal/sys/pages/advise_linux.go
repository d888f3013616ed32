package pages

import "golang.org/x/sys/unix"

// Advice that the kernel refuses costs speed, never correctness.
func adviseHuge(data []byte) { _ = unix.Madvise(data, unix.MADV_HUGEPAGE) }
