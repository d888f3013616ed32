// Package spread says which part of a vector of weights each rank holds, and moves the parts between ranks.
package spread

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/solver/newton/tuning"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/pages"
	"localsgd/kernels/matrix"
	"localsgd/kernels/simd"
)

// Layout says which part of a vector a rank holds. A wide vector is split among
// the ranks, which shares its memory and its arithmetic, and lets most of its messages
// be in single precision. Every rank holds the whole of a narrow one, since an
// Allreduce then takes fewer steps than an exchange between all pairs.
type Layout struct {
	comm       collective.Comm
	matrix     *matrix.Matrix
	threads    int
	split      bool
	first, end int
	// received holds what the other ranks sent, and singles what is sent in single precision.
	received [][]byte
	singles  []float32
	// packed is set if the ranks are on several hosts, where bytes cost more than packing does.
	packed [][]byte
	work   [][]float64 // a chunk for each thread
}

// New lays out the vectors of a matrix. With whole, every rank holds all of them.
func New(comm collective.Comm, m *matrix.Matrix, threads int, whole bool) *Layout {
	l := &Layout{comm: comm, matrix: m, threads: max(1, threads), received: make([][]byte, comm.Size())}
	l.split = !whole && comm.Size() > 1 && m.Len >= tuning.FewestToSpread*comm.Size()
	l.first, l.end = l.bounds(comm.Rank())
	if l.split && len(cluster.Locate(comm).Hosts()) > 1 {
		l.packed = make([][]byte, comm.Size())
	}
	for range l.threads {
		l.work = append(l.work, pages.Make[float64](matrix.Chunk))
	}
	return l
}

func (l *Layout) bounds(rank int) (first, end int) {
	if !l.split {
		return 0, l.matrix.Len
	}
	first, end = cluster.Share(l.matrix.Len/matrix.Alignment, rank, l.comm.Size())
	return first * matrix.Alignment, end * matrix.Alignment
}

// Len is the length of this rank's part.
func (l *Layout) Len() int { return l.end - l.first }

// Own is this rank's part of a vector.
func Own[T simd.Float](l *Layout, whole []T) []T { return whole[l.first:l.end] }

// parts views each rank's part of a vector as bytes. This rank's is left empty.
func parts[T simd.Float](l *Layout, whole []T) [][]byte {
	views := make([][]byte, l.comm.Size())
	for rank := range views {
		if first, end := l.bounds(rank); rank != l.comm.Rank() {
			views[rank] = pages.Bytes(whole[first:end])
		}
	}
	return views
}

// Sum adds up all ranks' vectors, and returns this rank's part of the sum, in place. If
// the values are known to fit single precision, they travel in it.
func (l *Layout) Sum(whole []float64, single bool) []float64 {
	switch {
	case !l.split:
		l.comm.Allreduce(whole, collective.Sum)
	case single:
		if l.singles == nil {
			l.singles = pages.Make[float32](len(whole))
		}
		simd.Convert(l.singles[:l.first], whole[:l.first])
		simd.Convert(l.singles[l.end:], whole[l.end:])
		addParts(l, Own(l, whole), l.singles)
	default:
		addParts(l, Own(l, whole), whole)
	}
	return Own(l, whole)
}

func addParts[T simd.Float](l *Layout, own []float64, whole []T) {
	if l.packed != nil {
		addPackedParts(l, own, whole)
		return
	}
	l.comm.Alltoall(parts(l, whole), l.received)
	l.matrix.OverVector(len(own), l.threads, func(_, first, end int) {
		for rank, data := range l.received {
			if rank != l.comm.Rank() {
				sums := own[first:end]
				for i, value := range pages.View[T](data)[first:end] {
					sums[i] += float64(value)
				}
			}
		}
	})
}

// Gather fills in the other ranks' parts of a vector.
func Gather[T simd.Float](l *Layout, whole []T) {
	if !l.split {
		return
	}
	if l.packed != nil {
		gatherPacked(l, whole)
		return
	}
	receive := parts(l, whole)
	l.comm.Alltoall(l.toOthers(pages.Bytes(Own(l, whole))), receive)
	for rank, place := range parts(l, whole) {
		if len(place) > 0 && &place[0] != &receive[rank][0] { // a Comm need not reuse the memory
			copy(place, receive[rank])
		}
	}
}

func (l *Layout) toOthers(data []byte) [][]byte {
	send := slices.Repeat([][]byte{data}, l.comm.Size())
	send[l.comm.Rank()] = nil
	return send
}

// Agree gives every rank the first one's copy of a vector that each has computed, since
// unlike processors round differently.
func (l *Layout) Agree(whole []float64) {
	if !l.split {
		l.Share(whole)
	}
}

// Share gives every rank the first one's numbers.
func (l *Layout) Share(numbers []float64) {
	if l.comm.Size() > 1 {
		copy(pages.Bytes(numbers), l.comm.Broadcast(pages.Bytes(numbers), 0))
	}
}

// Each visits this rank's part in chunks, with room for one in work.
func (l *Layout) Each(visit func(first, end int, work []float64)) {
	l.matrix.OverVector(l.Len(), l.threads, func(thread, first, end int) { visit(first, end, l.work[thread][:end-first]) })
}

// Terms is [Layout.Each] with n sums. Added over the ranks, they count every value once.
func (l *Layout) Terms(n int, visit func(first, end int, sums, work []float64)) []float64 {
	sums := make([][]float64, l.threads)
	for thread := range sums {
		sums[thread] = pages.Make[float64](n)
	}
	l.matrix.OverVector(l.Len(), l.threads, func(thread, first, end int) { visit(first, end, sums[thread], l.work[thread][:end-first]) })
	for _, part := range sums[1:] {
		floats.Add(sums[0], part)
	}
	if !l.split && l.comm.Rank() > 0 {
		clear(sums[0])
	}
	return sums[0]
}

// ToFloat32 sets this rank's part of a vector to a multiple of another, in single precision.
func (l *Layout) ToFloat32(dst []float32, own []float64, factor float64) {
	l.Each(func(first, end int, work []float64) {
		simd.Convert(dst[first:end], floats.ScaleTo(work, factor, own[first:end]))
	})
}

// Total adds up the [Layout.Terms] of all ranks.
func (l *Layout) Total(n int, visit func(first, end int, sums, work []float64)) []float64 {
	sums := l.Terms(n, visit)
	l.comm.Allreduce(sums, collective.Sum)
	return sums
}

// Combine turns figures of this rank's part into those of the whole vector, which are the same on all ranks.
func (l *Layout) Combine(figures []float64, op collective.Op) {
	if l.split {
		l.comm.Allreduce(figures, op)
	} else {
		l.Share(figures)
	}
}
