package newton

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/pages"
	"localsgd/kernels/matrix"
	"localsgd/kernels/simd"
)

// partition says which part of a vector a rank holds. A wide vector is split among
// the ranks, which shares its memory and its arithmetic, and lets most of its messages
// be in single precision. Every rank holds the whole of a narrow one, since an
// Allreduce then takes fewer steps than an exchange between all pairs.
type partition struct {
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

// fewestEach values a rank make a message's latency negligible.
const fewestEach = 1 << 13

func newPartition(comm collective.Comm, m *matrix.Matrix, threads int, whole bool) *partition {
	p := &partition{comm: comm, matrix: m, threads: max(1, threads), received: make([][]byte, comm.Size())}
	p.split = !whole && comm.Size() > 1 && m.Len >= fewestEach*comm.Size() && hessianSize(m) > widestHessian
	p.first, p.end = p.bounds(comm.Rank())
	if p.split && len(cluster.Locate(comm).Hosts()) > 1 {
		p.packed = make([][]byte, comm.Size())
	}
	for range p.threads {
		p.work = append(p.work, pages.Make[float64](matrix.Chunk))
	}
	return p
}

func (p *partition) bounds(rank int) (first, end int) {
	if !p.split {
		return 0, p.matrix.Len
	}
	first, end = cluster.Share(p.matrix.Len/matrix.Alignment, rank, p.comm.Size())
	return first * matrix.Alignment, end * matrix.Alignment
}

func (p *partition) len() int { return p.end - p.first }

func ownPart[T simd.Float](p *partition, whole []T) []T { return whole[p.first:p.end] }

// parts views each rank's part of a vector as bytes. This rank's is left empty.
func parts[T simd.Float](p *partition, whole []T) [][]byte {
	views := make([][]byte, p.comm.Size())
	for rank := range views {
		if first, end := p.bounds(rank); rank != p.comm.Rank() {
			views[rank] = pages.Bytes(whole[first:end])
		}
	}
	return views
}

// sum adds up all ranks' vectors, and returns this rank's part of the sum, in place. If
// the values are known to fit single precision, they travel in it.
func (p *partition) sum(whole []float64, single bool) []float64 {
	switch {
	case !p.split:
		p.comm.Allreduce(whole, collective.Sum)
	case single:
		if p.singles == nil {
			p.singles = pages.Make[float32](len(whole))
		}
		simd.Convert(p.singles[:p.first], whole[:p.first])
		simd.Convert(p.singles[p.end:], whole[p.end:])
		addParts(p, ownPart(p, whole), p.singles)
	default:
		addParts(p, ownPart(p, whole), whole)
	}
	return ownPart(p, whole)
}

func addParts[T simd.Float](p *partition, own []float64, whole []T) {
	if p.packed != nil {
		addPackedParts(p, own, whole)
		return
	}
	p.comm.Alltoall(parts(p, whole), p.received)
	p.matrix.OverVector(len(own), p.threads, func(_, first, end int) {
		for rank, data := range p.received {
			if rank != p.comm.Rank() {
				sums := own[first:end]
				for i, value := range pages.View[T](data)[first:end] {
					sums[i] += float64(value)
				}
			}
		}
	})
}

// gather fills in the other ranks' parts of a vector.
func gather[T simd.Float](p *partition, whole []T) {
	if !p.split {
		return
	}
	if p.packed != nil {
		gatherPacked(p, whole)
		return
	}
	receive := parts(p, whole)
	p.comm.Alltoall(p.toOthers(pages.Bytes(ownPart(p, whole))), receive)
	for rank, place := range parts(p, whole) {
		if len(place) > 0 && &place[0] != &receive[rank][0] { // a Comm need not reuse the memory
			copy(place, receive[rank])
		}
	}
}

func (p *partition) toOthers(data []byte) [][]byte {
	send := slices.Repeat([][]byte{data}, p.comm.Size())
	send[p.comm.Rank()] = nil
	return send
}

// agree gives every rank the first one's copy of a vector that each has computed, since
// unlike processors round differently.
func (p *partition) agree(whole []float64) {
	if !p.split {
		p.share(whole)
	}
}

// share gives every rank the first one's numbers.
func (p *partition) share(numbers []float64) {
	if p.comm.Size() > 1 {
		copy(pages.Bytes(numbers), p.comm.Broadcast(pages.Bytes(numbers), 0))
	}
}

// each visits this rank's part in chunks, with room for one in work.
func (p *partition) each(visit func(first, end int, work []float64)) {
	p.matrix.OverVector(p.len(), p.threads, func(thread, first, end int) { visit(first, end, p.work[thread][:end-first]) })
}

// sumOver is each with n sums. Added over the ranks, they count every value once.
func (p *partition) sumOver(n int, visit func(first, end int, sums, work []float64)) []float64 {
	sums := make([][]float64, p.threads)
	for thread := range sums {
		sums[thread] = pages.Make[float64](n)
	}
	p.matrix.OverVector(p.len(), p.threads, func(thread, first, end int) { visit(first, end, sums[thread], p.work[thread][:end-first]) })
	for _, part := range sums[1:] {
		floats.Add(sums[0], part)
	}
	if !p.split && p.comm.Rank() > 0 {
		clear(sums[0])
	}
	return sums[0]
}

// narrow sets this rank's part of a vector to a multiple of another, in single precision.
func (p *partition) narrow(dst []float32, own []float64, factor float64) {
	p.each(func(first, end int, work []float64) {
		simd.Convert(dst[first:end], floats.ScaleTo(work, factor, own[first:end]))
	})
}
