package spread

import (
	"localsgd/internal/sys/cluster"
	"localsgd/kernels/simd"
)

// Owned is the features that one rank answers for outside the solver, in the result and in a checkpoint.
// They follow each other in the matrix.
type Owned struct {
	layout *Layout
	first  int
	// Features are their indices in the model, which has Whole features.
	Features []uint32
	Whole    int
}

// Owned divides the features among the ranks.
func (l *Layout) Owned() Owned {
	n := l.Numbering
	if l.split == byUse {
		first := l.first / l.matrix.FeatureStep
		return Owned{l, first, n.Features[first:n.ownEnd], n.whole}
	}
	first, end := cluster.Share(l.matrix.Features, l.comm.Rank(), l.comm.Size())
	return l.span(first, end)
}

// Needed is the features that this rank's part of a vector may have.
func (l *Layout) Needed() Owned {
	if l.split == byUse {
		return l.Owned()
	}
	return l.span(0, l.matrix.Features)
}

func (l *Layout) span(first, end int) Owned {
	if n := l.Numbering; n != nil {
		return Owned{l, first, n.Features[first:end], n.whole}
	}
	features := make([]uint32, end-first)
	for i := range features {
		features[i] = uint32(first + i)
	}
	return Owned{l, first, features, l.matrix.Features}
}

// Export lists the features' numbers, output by output for one after another, given this rank's part
// of a vector. All ranks call it together.
func Export[T simd.Float](o Owned, own []T) []T {
	l, m, offset := o.layout, o.layout.matrix, o.layout.first
	if l.split == inBlocks {
		whole := make([]T, m.Len)
		copy(Own(l, whole), own)
		gatherBlocks(l, whole)
		own, offset = whole, 0
	}
	values := make([]T, len(o.Features)*m.Outputs)
	for i := range o.Features {
		for output := range m.Outputs {
			values[i*m.Outputs+output] = own[m.Index(o.first+i, output)-offset]
		}
	}
	return values
}

// Import is the inverse of [Export], for the features that are [Layout.Needed]. It sends no message.
func Import[T simd.Float](o Owned, own, values []T) {
	l, m := o.layout, o.layout.matrix
	for i := range o.Features {
		for output := range m.Outputs {
			if place := m.Index(o.first+i, output); place >= l.first && place < l.end {
				own[place-l.first] = values[i*m.Outputs+output]
			}
		}
	}
}
