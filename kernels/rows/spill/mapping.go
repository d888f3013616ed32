package spill

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"localsgd/internal/sys/fault"
)

// BlockBytes is the unit in which a file is written, shuffled and counted as resident.
// It is long enough for a disk to read at full speed.
const BlockBytes = 256 << 10

// Mapping is a file to read, or change, in place. Readers tell it what they are about to read, and
// whenever that adds up to its window it lets go of all its pages. They stay in the
// kernel's cache while there is room, and reading them is correct at any time.
type Mapping struct {
	// Data is valid while the Mapping is reachable.
	Data []byte

	window int // in blocks
	// reached marks the blocks that may be resident, of which there are count.
	reached []atomic.Bool
	lock    sync.Mutex
	count   int
}

// Map maps all that has been reserved, and will keep about window bytes of it resident.
func (f *File) Map(window int) (*Mapping, error) {
	size := f.size.Load()
	if err := f.file.Truncate(size); err != nil {
		return nil, withoutPath(err)
	}
	data, err := unix.Mmap(int(f.file.Fd()), 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	m := &Mapping{Data: data, window: max(1, window/BlockBytes), reached: make([]atomic.Bool, size/BlockBytes+1)}
	runtime.AddCleanup(m, func(data []byte) { _ = unix.Munmap(data) }, data) // fails only for a region that is not mapped
	return m, nil
}

// Reach announces a read of n bytes.
func (m *Mapping) Reach(offset, n int) {
	for block := offset / BlockBytes; block <= (offset+n)/BlockBytes; block++ {
		if !m.reached[block].Load() {
			m.add(block)
		}
	}
}

func (m *Mapping) add(block int) {
	// A page that cannot be read would crash whoever touches it, and asking for it first gives an error instead.
	start := min(block*BlockBytes, len(m.Data))
	if err := unix.Madvise(m.Data[start:min(start+BlockBytes, len(m.Data))], populate); errors.Is(err, unix.EFAULT) {
		fault.Fatal(errors.New("cannot read back the rows that were spilled to disk; " +
			"give --spill a sound local disk, and continue with --resume"))
	}
	m.lock.Lock()
	defer m.lock.Unlock()
	if m.count >= m.window {
		for i := range m.reached {
			if m.reached[i].Load() {
				m.reached[i].Store(false)
			}
		}
		_ = unix.Madvise(m.Data, unix.MADV_DONTNEED) // pages that stay cost memory, never correctness
		m.count = 0
	}
	if !m.reached[block].Swap(true) {
		m.count++
	}
}

// Rows are one shard's part of a mapping.
type Rows struct {
	*Mapping
	// Start is where the part starts, and ItemBytes the size of a stored value or entry.
	Start, ItemBytes int
	// BlockRows is how many rows a block holds on average.
	BlockRows int
}
