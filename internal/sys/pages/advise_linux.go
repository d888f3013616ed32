package pages

import "golang.org/x/sys/unix"

// Advice that the kernel refuses costs speed, never correctness.
func adviseHuge(data []byte) { _ = unix.Madvise(data, unix.MADV_HUGEPAGE) }

// dropPages discards zeros. Memory that the heap has used before has small pages, which advice alone would not change.
func dropPages(zeros []byte) { _ = unix.Madvise(zeros, unix.MADV_DONTNEED) }
