package pages

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Mapping is zeroed memory outside Go's heap. Its pages become resident only
// when written, it can be given back at once, and it does not raise the amount
// of garbage that the collector tolerates.
//
// Data is valid while the Mapping is reachable and not released.
type Mapping struct {
	Data    []byte
	region  []byte
	cleanup runtime.Cleanup
}

// Map returns n bytes that start on a cache line. Less than a huge page comes
// from the heap, since a process may hold only so many mappings.
func Map(n int) *Mapping {
	if n < HugeSize {
		return &Mapping{Data: Make[byte](n)}
	}
	region, err := unix.Mmap(-1, 0, n+HugeSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		panic(fmt.Sprintf("out of memory: cannot map %d bytes: %v", n, err))
	}
	skip := int(-uintptr(unsafe.Pointer(&region[0])) & (HugeSize - 1))
	m := &Mapping{Data: region[skip : skip+n : skip+n], region: region}
	adviseHuge(m.Data)
	m.cleanup = runtime.AddCleanup(m, unmap, region)
	return m
}

// Release gives the memory back without waiting for the collector.
func (m *Mapping) Release() {
	if m.region != nil {
		m.cleanup.Stop()
		unmap(m.region)
	}
	m.Data, m.region = nil, nil
}

func unmap(region []byte) { _ = unix.Munmap(region) } // fails only for a region that is not mapped
