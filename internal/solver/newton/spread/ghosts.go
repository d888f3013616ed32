package spread

import (
	"unsafe"

	"localsgd/collective"
	"localsgd/internal/sys/pages"
	"localsgd/kernels/simd"
)

// What follows moves the vectors of a [Numbering]. All ranks use the common features, so those go by Allreduce and broadcast.

func ghostsOf[T simd.Float](l *Layout, whole []T) []T {
	n, width := l.Numbering, l.matrix.FeatureStep
	return whole[n.firstGhost*width : len(n.Features)*width]
}

func commonOf[T simd.Float](l *Layout, whole []T) []T {
	return whole[:l.Numbering.Common*l.matrix.FeatureStep]
}

func (l *Layout) addGhosts(whole []float64, single bool) {
	l.comm.Allreduce(commonOf(l, whole), collective.Sum)
	ghosts, width := ghostsOf(l, whole), l.matrix.FeatureStep
	if single {
		singles := l.singlesFor(len(ghosts))
		simd.Convert(singles, ghosts)
		collective.Add(l.Numbering.exchange, whole, singles, width)
		l.note(4)
	} else {
		collective.Add(l.Numbering.exchange, whole, ghosts, width)
		l.note(8)
	}
}

func readGhosts[T simd.Float](l *Layout, whole []T) {
	common := pages.Bytes(commonOf(l, whole))
	copy(common, l.comm.Broadcast(common, 0))
	collective.Read(l.Numbering.exchange, ghostsOf(l, whole), whole, l.matrix.FeatureStep)
	l.note(int(unsafe.Sizeof(T(0))))
}

func (l *Layout) note(valueBytes int) {
	l.exchanged = append(l.exchanged, valueBytes*l.matrix.FeatureStep)
}

// TakeExchanges returns the bytes that a mean worker with a host of its own would have sent in each exchange of ghosts
// since the last call, and those of each exchange with a [Pool].
func (l *Layout) TakeExchanges() (bytes []float64) {
	for _, each := range l.exchanged {
		bytes = append(bytes, float64(each)*l.Numbering.meanGhosts)
	}
	bytes = append(bytes, l.pooled...)
	l.exchanged, l.pooled = l.exchanged[:0], l.pooled[:0]
	return bytes
}
