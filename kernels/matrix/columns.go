package matrix

import (
	"sync"
	"unsafe"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/sys/cluster"
	"localsgd/kernels/simd"
)

// blocks are reused because the routines' argument escapes to the heap. A search makes so many
// calls that their garbage would double a rank's memory between collections.
var blocks = sync.Pool{New: func() any { return new(simd.Block) }}

func borrowBlock() *simd.Block { return blocks.Get().(*simd.Block) }

func returnBlock(four *simd.Block) {
	*four = simd.Block{} // or it would keep the columns alive
	blocks.Put(four)
}

// ColumnDots adds to dots[j] the product of v with columns[j][first:]. The length
// of v is a multiple of 8.
func (m *Matrix) ColumnDots(dots []float64, columns [][]float32, first int, v []float64) {
	four := borrowBlock()
	defer returnBlock(four)
	for j := 0; j < len(columns); j += simd.BlockRows {
		pointAt(four, columns[j:], first, len(v))
		m.Elementwise.ColumnDots(&v[0], len(v), four)
		for k := range min(simd.BlockRows, len(columns)-j) {
			dots[j+k] += four.Dots[k]
		}
	}
}

// AddColumns adds factors[j] times columns[j][first:] to v, whose length is a multiple of 8.
func (m *Matrix) AddColumns(v []float64, columns [][]float32, first int, factors []float64) {
	four := borrowBlock()
	defer returnBlock(four)
	for j := 0; j < len(columns); j += simd.BlockRows {
		pointAt(four, columns[j:], first, len(v))
		four.OnV = [simd.BlockRows]float64{}
		copy(four.OnV[:], factors[j:len(columns)])
		m.Elementwise.AddColumns(&v[0], len(v), four)
	}
}

// pointAt makes n values of four columns the block's rows, and prefetches the n
// that follow. Where the columns end the last repeats.
func pointAt(four *simd.Block, columns [][]float32, first, n int) {
	for k := range simd.BlockRows {
		column := columns[min(k, len(columns)-1)]
		four.Now[k] = (*byte)(unsafe.Pointer(&column[first : first+n][0]))
		four.Later[k] = (*byte)(unsafe.Pointer(&column[min(first+n, len(column)-1)]))
	}
	four.Next = four.Now
}

// Combine adds a combination of the columns' values from first on to v, and stores it
// in the first column. work must have room for v.
func (m *Matrix) Combine(v []float64, columns [][]float32, first int, factors, work []float64) {
	work = work[:len(v)]
	clear(work)
	m.AddColumns(work, columns, first, factors)
	floats.Add(v, work)
	simd.Convert(columns[0][first:], work)
}

// Chunk is the most values that [Matrix.OverVector] visits at once. A few arrays of
// that length fit in the first-level cache.
const Chunk = 512

// OverVector visits the range [0, n) in chunks, on as many of the threads as pay.
// n is a multiple of [Alignment].
func (m *Matrix) OverVector(n, threads int, visit func(thread, first, end int)) {
	const chunksWorthAThread = 128
	chunks := (n + Chunk - 1) / Chunk
	threads = max(1, min(threads, chunks/chunksWorthAThread))
	cluster.OnThreads(threads, func(thread int) {
		first, end := cluster.Share(chunks, thread, threads)
		for chunk := first; chunk < end; chunk++ {
			visit(thread, chunk*Chunk, min(n, (chunk+1)*Chunk))
		}
	})
}
