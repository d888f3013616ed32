package matrix

import (
	"math"
	"runtime"
	"unsafe"

	"localsgd/internal/sys/pages"
	"localsgd/kernels/blas"
	"localsgd/kernels/rows"

	"gonum.org/v1/gonum/floats"

	"localsgd/kernels/simd"
)

// Hessian sums the rows' second derivatives in the weights and the intercepts. Its
// order is output by output, each with its intercept last. It is not safe for
// concurrent use.
type Hessian struct {
	m *Matrix
	// Size is the number of rows and columns, and sums their upper triangle, row by row.
	Size int
	sums []float64

	// Dense rows wait in batch, each x times the root of its weight, until BLAS takes them.
	batch, scaled []float64
	probabilities []float32
	waiting       int
	index         []uint32
	values        []float64
}

const batchRows = 128

// NewHessian returns a sum of no rows.
func (m *Matrix) NewHessian() *Hessian {
	h := &Hessian{m: m, Size: (m.Features + 1) * m.Outputs}
	h.sums = pages.Make[float64](h.Size * h.Size)
	if !m.Sparse {
		h.batch = make([]float64, batchRows*(m.Features+1))
	}
	if !m.Sparse && m.Outputs > 1 {
		h.scaled, h.probabilities = make([]float64, batchRows*h.Size), make([]float32, batchRows*m.Outputs)
	}
	return h
}

// A Pick is a row, and a factor on its second derivative.
type Pick struct {
	Row    int
	Factor float64
}

// Add adds each picked row's second derivative times x*x'. With several outputs that is
// a Kronecker product with diag(p) - pp'.
func (h *Hessian) Add(shard *rows.Shard, picks []Pick, curvature Curvature) {
	const ahead = 8
	outputs := h.m.Outputs
	for i, pick := range picks {
		shard.Reach(pick.Row)
		simd.Prefetch((*byte)(unsafe.Pointer(&shard.Info[picks[min(i+2*ahead, len(picks)-1)].Row])), 1)
		shard.Prefetch(&shard.Info[picks[min(i+ahead, len(picks)-1)].Row])
		if outputs == 1 {
			h.AddRow(shard, pick.Row, pick.Factor*float64(curvature.Largest[pick.Row]), nil)
		} else {
			h.AddRow(shard, pick.Row, pick.Factor*shard.Info[pick.Row].Weight, curvature.Probabilities[pick.Row*outputs:][:outputs])
		}
	}
	runtime.KeepAlive(shard)
}

// AddRow adds weight*x*x' for one row, whose probabilities are p if there are several outputs.
func (h *Hessian) AddRow(shard *rows.Shard, row int, weight float64, p []float32) {
	if h.m.Sparse {
		h.addSparse(shard, row, weight, p)
		return
	}
	x, root := h.batch[h.waiting*(h.m.Features+1):][:h.m.Features+1], math.Sqrt(weight)
	shard.Widen(x[:h.m.Features], &shard.Info[row])
	floats.Scale(root, x[:h.m.Features])
	x[h.m.Features] = root
	if h.m.Outputs > 1 {
		copy(h.probabilities[h.waiting*h.m.Outputs:], p)
	}
	h.waiting++
	if h.waiting == batchRows {
		h.flush()
	}
}

// Sums returns the upper triangle. The rest of the square is zero.
func (h *Hessian) Sums() []float64 {
	h.flush()
	for j := 0; h.m.Sparse && j < h.Size; j++ {
		for i := range j {
			h.sums[i*h.Size+j], h.sums[j*h.Size+i] = h.sums[i*h.Size+j]+h.sums[j*h.Size+i], 0
		}
	}
	return h.sums
}

func (h *Hessian) flush() {
	n, width, outputs := h.waiting, h.m.Features+1, h.m.Outputs
	h.waiting = 0
	if n == 0 {
		return
	}
	if outputs == 1 {
		blas.Dsyrk(blas.Upper, blas.Trans, width, n, 1, h.batch, width, 1, h.sums, width)
		return
	}
	scale := func(factor func(p float64) float64) {
		for i := range n {
			p := h.probabilities[i*outputs:][:outputs]
			total := sum(p)
			for k := range p {
				floats.ScaleTo(h.scaled[i*h.Size+k*width:][:width], factor(float64(p[k])/total), h.batch[i*width:][:width])
			}
		}
	}
	scale(func(p float64) float64 { return p })
	blas.Dsyrk(blas.Upper, blas.Trans, h.Size, n, -1, h.scaled, h.Size, 1, h.sums, h.Size)
	scale(math.Sqrt)
	for k := range outputs {
		blas.Dsyrk(blas.Upper, blas.Trans, width, n, 1, h.scaled[k*width:], h.Size, 1, h.sums[k*width*(h.Size+1):], h.Size)
	}
}

// sum is what probabilities must be divided by, since diag(p) - pp' has a negative
// eigenvalue if their rounding takes it past 1.
func sum(p []float32) (total float64) {
	for _, share := range p {
		total += float64(share)
	}
	return total
}

func (h *Hessian) addSparse(shard *rows.Shard, row int, weight float64, p []float32) {
	width := h.m.Features + 1
	info := shard.Info[row]
	if h.m.leading {
		info.Items = uint32(shard.Leading[row])
	}
	shard.Reach(row)
	h.index, h.values = shard.Unpack(&info, h.index[:0], h.values[:0])
	h.index, h.values = append(h.index, uint32(h.m.Features)), append(h.values, 1)
	if h.m.Outputs == 1 {
		h.addSymmetric(h.sums, weight)
		return
	}
	total := sum(p)
	for k := range p {
		share := float64(p[k]) / total
		h.addSymmetric(h.sums[k*width*(h.Size+1):], weight*share*(1-share))
		for l := k + 1; l < len(p); l++ {
			factor, block := -weight*share*float64(p[l])/total, h.sums[k*width*h.Size+l*width:]
			for a, feature := range h.index {
				line, x := block[int(feature)*h.Size:], factor*h.values[a]
				for b, other := range h.index {
					line[other] += x * h.values[b]
				}
			}
		}
	}
}

// addSymmetric adds factor*x*x' to a block on the diagonal: each product once, to either triangle. [Hessian.Sums] joins them.
func (h *Hessian) addSymmetric(block []float64, factor float64) {
	for a, feature := range h.index {
		line, x, others := block[int(feature)*h.Size:], factor*h.values[a], h.index[a:]
		for b, value := range h.values[a:][:len(others)] {
			line[others[b]] += x * value
		}
	}
}

// Curvature is the second derivative of the weighted loss of each of a shard's rows, in its scores.
type Curvature struct {
	// Largest is the derivative itself, or for softmax a bound on its eigenvalues.
	Largest []float32
	// Probabilities are set for softmax only, row after row.
	Probabilities []float32
}
