// Package spread says which part of a vector of weights each rank holds, and moves the parts between ranks.
package spread

import (
	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/solver/newton/tuning"
	"localsgd/internal/sys/pages"
	"localsgd/kernels/matrix"
	"localsgd/kernels/simd"
)

// Layout says which part of a vector a rank owns. A wide vector is split among the ranks, which shares
// its memory and its arithmetic: by a [Numbering] if the rows are sparse, and otherwise in even blocks. Every
// rank owns the whole of a narrow one, since an Allreduce then takes fewer steps than an exchange between all pairs.
//
// A whole vector is that of the matrix, with a place for every feature that this rank's rows use.
type Layout struct {
	// Numbering is nil if the rows have the model's own.
	Numbering *Numbering

	comm       collective.Comm
	matrix     *matrix.Matrix
	threads    int
	split      splitting
	first, end int
	// singles holds what is sent in single precision, and received the other ranks' blocks.
	singles  []float32
	received [][]byte
	// exchanged has the bytes for a feature in each exchange of ghosts, until they are taken.
	exchanged []int
	// pooled has the bytes of each exchange with a [Pool], likewise.
	pooled []float64
	work   [][]float64 // a chunk for each thread
}

type splitting int

const (
	unsplit splitting = iota
	inBlocks
	byUse
)

// New lays out the vectors of a matrix, whose rows may have a numbering. A narrow one is never split.
func New(comm collective.Comm, m *matrix.Matrix, numbering *Numbering, threads int, narrow bool) *Layout {
	l := &Layout{Numbering: numbering, comm: comm, matrix: m, threads: max(1, threads), end: m.Len}
	switch {
	case narrow:
	case numbering != nil:
		l.split, l.end = byUse, numbering.firstGhost*m.FeatureStep
		if comm.Rank() > 0 {
			l.first = numbering.Common * m.FeatureStep
		}
	case comm.Size() > 1 && m.Len >= tuning.FewestToSpread*comm.Size():
		l.split = inBlocks
		l.first, l.end = l.block(comm.Rank())
	}
	for range l.threads {
		l.work = append(l.work, pages.Make[float64](matrix.Chunk))
	}
	return l
}

// ByUse reports whether the ranks own features by a [Numbering].
func (l *Layout) ByUse() bool { return l.split == byUse }

// Len is the length of this rank's part.
func (l *Layout) Len() int { return l.end - l.first }

// Own is this rank's part of a vector.
func Own[T simd.Float](l *Layout, whole []T) []T { return whole[l.first:l.end] }

// EachRowless visits the places in this rank's part of the weights whose features no row has, and so no worker.
func (l *Layout) EachRowless(visit func(place int)) {
	if l.split != byUse {
		return
	}
	for _, feature := range l.Numbering.Rowless {
		for output := range l.matrix.Outputs {
			visit(l.matrix.Index(int(feature), output) - l.first)
		}
	}
}

// Sum adds up all ranks' vectors, and returns this rank's part of the sum, in place. If
// the values are known to fit single precision, they travel in it.
func (l *Layout) Sum(whole []float64, single bool) []float64 {
	switch l.split {
	case unsplit:
		l.comm.Allreduce(whole, collective.Sum)
	case inBlocks:
		l.addBlocks(whole, single)
	case byUse:
		l.addGhosts(whole, single)
	}
	return Own(l, whole)
}

// Gather fills in what other ranks own of a vector.
func Gather[T simd.Float](l *Layout, whole []T) {
	switch l.split {
	case unsplit:
	case inBlocks:
		gatherBlocks(l, whole)
	case byUse:
		readGhosts(l, whole)
	}
}

// Whole is a vector from every rank's part. It is that part itself if there is no other.
func (l *Layout) Whole(own []float64) []float64 {
	if l.split == unsplit || l.comm.Size() == 1 && len(own) == l.matrix.Len {
		return own
	}
	whole := make([]float64, l.matrix.Len)
	copy(Own(l, whole), own)
	Gather(l, whole)
	return whole
}

// Widen sets a whole vector from every rank's part in single precision.
func (l *Layout) Widen(whole []float64, own []float32) {
	singles := own
	if len(own) < len(whole) || l.comm.Size() > 1 && l.split != unsplit {
		singles = l.singlesFor(len(whole))
		clear(singles[l.end:]) // the padding
		copy(Own(l, singles), own)
	}
	Gather(l, singles)
	l.matrix.OverVector(len(whole), l.threads, func(_, first, end int) { simd.Convert(whole[first:end], singles[first:end]) })
}

func (l *Layout) singlesFor(n int) []float32 {
	if l.singles == nil {
		l.singles = pages.Make[float32](l.matrix.Len)
	}
	return l.singles[:n]
}

// Agree gives every rank the first one's copy of a vector that each has computed, since
// unlike processors round differently.
func (l *Layout) Agree(whole []float64) {
	if l.split == unsplit {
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
	if l.split == unsplit && l.comm.Rank() > 0 {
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
	if l.split != unsplit {
		l.comm.Allreduce(figures, op)
	} else {
		l.Share(figures)
	}
}
