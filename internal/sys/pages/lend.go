package pages

import (
	"os"
	"runtime"
	"slices"
	"sort"
	"sync"
	"unsafe"
	"weak"
)

// smallestLoan is the size in bytes below which an array is not worth pages of its own.
const smallestLoan = 32 << 10

var pageSize = os.Getpagesize()

// block is the whole pages of an array from [Make].
type block struct {
	start, end uintptr
	// allocation is the first byte of the heap object that holds the pages. It is nil once
	// that is garbage, and the addresses may then belong to anything.
	allocation weak.Pointer[byte]
	lent       bool
}

// blocks are in order of address, and never overlap.
var blocks struct {
	sync.Mutex
	list []block
}

// firstEndingAfter needs the lock.
func firstEndingAfter(address uintptr) int {
	return sort.Search(len(blocks.list), func(i int) bool { return blocks.list[i].end > address })
}

// register notes a new block, in place of the dead ones whose addresses it has taken.
func register(allocation *byte, skip, bytes int) {
	start := uintptr(unsafe.Pointer(allocation)) + uintptr(skip)
	b := block{start: start, end: start + uintptr(bytes), allocation: weak.Make(allocation)}
	blocks.Lock()
	defer blocks.Unlock()
	first := firstEndingAfter(b.start)
	end := first
	for end < len(blocks.list) && blocks.list[end].start < b.end {
		end++
	}
	blocks.list = slices.Replace(blocks.list, first, end, b)
}

// Lend reports whether data is a large part of an array from [Make]. If so, the array's pages
// stay in place until it is garbage, and are then passed to drop, once, before Go's
// runtime can reuse them or return them to the kernel.
func Lend(data []byte, drop func(region []byte)) bool {
	if len(data) < smallestLoan {
		return false
	}
	defer runtime.KeepAlive(data)
	start := uintptr(unsafe.Pointer(&data[0]))
	blocks.Lock()
	defer blocks.Unlock()
	i := firstEndingAfter(start)
	if i == len(blocks.list) {
		return false
	}
	b := &blocks.list[i]
	if start < b.start || start+uintptr(len(data)) > b.end {
		return false
	}
	allocation := b.allocation.Value()
	if allocation != nil && !b.lent {
		b.lent = true
		skip, bytes := b.start-uintptr(unsafe.Pointer(allocation)), b.end-b.start
		// Unlike a cleanup, a finalizer runs while the memory is still allocated.
		runtime.SetFinalizer(allocation, func(dying *byte) { drop(unsafe.Slice(dying, skip+bytes)[skip:]) })
	}
	return allocation != nil
}
