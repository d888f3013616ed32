package matrix

import "localsgd/collective"

// SumTriangles adds up the ranks' upper triangles, which it packs in place for the message.
func SumTriangles(comm collective.Comm, square []float64, size int) {
	if comm.Size() == 1 {
		return
	}
	packed := 0
	for j := range size {
		packed += copy(square[packed:], square[j*size+j:(j+1)*size])
	}
	comm.Allreduce(square[:packed], collective.Sum)
	for j := size - 1; j >= 0; j-- {
		packed -= size - j
		copy(square[j*size+j:(j+1)*size], square[packed:])
	}
}
