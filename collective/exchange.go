package collective

import (
	"slices"
	"unsafe"

	"localsgd/internal/sys/pages"
)

// Exchange moves a sparse set of entries between the ranks that own them and those that hold
// copies, called ghosts. It follows a plan that is made once, as PETSc's PetscSF does, so that
// [Read] and [Add] are each one MPI_Alltoallv that carries nothing but values.
//
// An entry is a run of numbers, of the same width in one call. All ranks make each call together.
type Exchange struct {
	comm Comm
	// ghosts counts this rank's ghosts by their owner, and served its entries by the rank that has a ghost of them.
	ghosts, served []int
	// places says where each served entry lies among the owned ones.
	places []uint32
	buffer []byte
}

// NewExchange plans for ghosts that are named by keys: first counts[0] of rank 0's entries, then counts[1] of
// rank 1's, and so on. A rank may name its own. place is asked where among this rank's entries a key lies.
func NewExchange(comm Comm, keys []uint32, counts []int, place func(key uint32) uint32) *Exchange {
	x := &Exchange{comm: comm, ghosts: slices.Clone(counts)}
	x.places, x.served = Deliver(comm, keys, counts)
	for i, key := range x.places {
		x.places[i] = place(key)
	}
	return x
}

// Deliver sends counts[r] of the items to each rank r in turn. It returns what arrived, in the same form.
func Deliver[T any](comm Comm, items []T, counts []int) (arrived []T, arrivedCounts []int) {
	ones := slices.Repeat([]int{1}, comm.Size())
	arrivedCounts = make([]int, comm.Size())
	comm.Alltoallv(rawBytes(counts), ones, rawBytes(arrivedCounts), ones, int(unsafe.Sizeof(0)))
	arrived = make([]T, total(arrivedCounts))
	comm.Alltoallv(rawBytes(items), counts, rawBytes(arrived), arrivedCounts, int(unsafe.Sizeof(*new(T))))
	return arrived, arrivedCounts
}

// Read sets the ghosts to their owners' values.
func Read[T float32 | float64](x *Exchange, ghosts, owned []T, width int) {
	packed := room[T](x, width)
	if width == 1 {
		for i, place := range x.places {
			packed[i] = owned[place]
		}
	} else {
		for i, place := range x.places {
			copy(packed[i*width:][:width], owned[int(place)*width:])
		}
	}
	x.comm.Alltoallv(rawBytes(packed), x.served, rawBytes(ghosts), x.ghosts, width*int(unsafe.Sizeof(T(0))))
}

// Add adds every ghost's value to its owner's, in the order of the ranks.
func Add[T, Ghost float32 | float64](x *Exchange, owned []T, ghosts []Ghost, width int) {
	packed := room[Ghost](x, width)
	x.comm.Alltoallv(rawBytes(ghosts), x.ghosts, rawBytes(packed), x.served, width*int(unsafe.Sizeof(Ghost(0))))
	if width == 1 {
		for i, place := range x.places {
			owned[place] += T(packed[i])
		}
		return
	}
	for i, place := range x.places {
		sums := owned[int(place)*width:][:width]
		for k, value := range packed[i*width:][:width] {
			sums[k] += T(value)
		}
	}
}

// room is a buffer for the served entries.
func room[T float32 | float64](x *Exchange, width int) []T {
	n := len(x.places) * width
	if bytes := n * int(unsafe.Sizeof(T(0))); len(x.buffer) < bytes {
		x.buffer = pages.Make[byte](bytes)
	}
	return pages.View[T](x.buffer)[:n]
}

func rawBytes[T any](items []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(items))), len(items)*int(unsafe.Sizeof(*new(T))))
}

func total(counts []int) (sum int) {
	for _, count := range counts {
		sum += count
	}
	return sum
}
