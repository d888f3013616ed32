package objective

import (
	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/sys/cluster"
	"localsgd/kernels/matrix"
)

// SumHessians has some threads each add rows to a Hessian, and returns the upper triangle of the sum over them and the ranks.
func SumHessians(comm collective.Comm, m *matrix.Matrix, threads int, add func(h *matrix.Hessian, thread int)) []float64 {
	parts := make([][]float64, threads)
	cluster.OnThreads(threads, func(thread int) {
		h := m.NewHessian()
		add(h, thread)
		parts[thread] = h.Sums()
	})
	for _, part := range parts[1:] {
		floats.Add(parts[0], part)
	}
	sumTriangles(comm, parts[0], m.Unknowns())
	return parts[0]
}

// sumTriangles adds up the ranks' upper triangles, which it packs in place for the message.
func sumTriangles(comm collective.Comm, square []float64, size int) {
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
