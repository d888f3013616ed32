//go:build !nompi

package collective

// #include <stdlib.h>
// #include <sys/mman.h>
import "C"

import (
	"math/bits"
	"unsafe"

	"localsgd/internal/sys/pages"
)

// staging is memory from malloc, which MPI is given in place of a slice.
//
// On an RDMA network, MPI registers a buffer's pages with the card and caches that by
// address. It learns that pages are gone by hooking libc's munmap and madvise. Go returns
// free heap to the kernel by raw system calls, after which the card would use the old
// pages, with no error. So MPI sees only this buffer, and the arrays that package pages
// lends, whose pages are dropped through libc before Go has them back.
type staging []byte

// standIn returns the memory to give MPI for data, which is data itself if that is safe.
// It holds until the next call.
func (s *staging) standIn(data []byte) []byte {
	if pages.Lend(data, dropThroughLibc) {
		return data
	}
	if len(data) > len(*s) {
		s.free()
		size := 1 << bits.Len(uint(len(data)-1))
		*s = unsafe.Slice((*byte)(C.malloc(C.size_t(size))), size)
	}
	return (*s)[:len(data)]
}

// load is standIn for data that MPI is to read.
func (s *staging) load(data []byte) []byte {
	given := s.standIn(data)
	copyUnlessSame(given, data)
	return given
}

func (s *staging) free() {
	C.free(address(*s))
	*s = nil
}

func copyUnlessSame(to, from []byte) {
	if address(to) != address(from) {
		copy(to, from)
	}
}

// The hooks act before the system call, so its result does not matter.
func dropThroughLibc(region []byte) {
	C.madvise(address(region), C.size_t(len(region)), C.MADV_DONTNEED)
}
