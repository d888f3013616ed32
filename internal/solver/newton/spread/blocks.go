package spread

import (
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/pages"
	"localsgd/kernels/matrix"
	"localsgd/kernels/simd"
)

// What follows moves vectors that are split in even blocks, which every rank's rows use.

func (l *Layout) block(rank int) (first, end int) {
	first, end = cluster.Share(l.matrix.Len/matrix.Alignment, rank, l.comm.Size())
	return first * matrix.Alignment, end * matrix.Alignment
}

// blocksOf views each rank's block of a vector as bytes. This rank's is left empty.
func blocksOf[T simd.Float](l *Layout, whole []T) [][]byte {
	views := make([][]byte, l.comm.Size())
	for rank := range views {
		if first, end := l.block(rank); rank != l.comm.Rank() {
			views[rank] = pages.Bytes(whole[first:end])
		}
	}
	return views
}

func (l *Layout) addBlocks(whole []float64, single bool) {
	if !single {
		addBlocks(l, Own(l, whole), whole)
		return
	}
	singles := l.singlesFor(len(whole))
	simd.Convert(singles[:l.first], whole[:l.first])
	simd.Convert(singles[l.end:], whole[l.end:])
	addBlocks(l, Own(l, whole), singles)
}

func addBlocks[T simd.Float](l *Layout, own []float64, whole []T) {
	if l.received == nil {
		l.received = make([][]byte, l.comm.Size())
	}
	l.comm.Alltoall(blocksOf(l, whole), l.received)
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

func gatherBlocks[T simd.Float](l *Layout, whole []T) {
	send, receive := make([][]byte, l.comm.Size()), blocksOf(l, whole)
	for rank := range send {
		if rank != l.comm.Rank() {
			send[rank] = pages.Bytes(Own(l, whole))
		}
	}
	l.comm.Alltoall(send, receive)
	for rank, place := range blocksOf(l, whole) {
		if len(place) > 0 && &place[0] != &receive[rank][0] { // a Comm need not reuse the memory
			copy(place, receive[rank])
		}
	}
}
