package kernels

import (
	"runtime"

	"gonum.org/v1/gonum/blas"

	"localsgd/kernels/blaslink"
	"localsgd/kernels/simd"
)

// scoreBlockBytes of widened rows stay in the second-level cache for BLAS.
const scoreBlockBytes = 256 << 10

// Scorer computes the scores <x, w> + b of rows. It is not safe for concurrent use.
type Scorer struct {
	layout  Layout
	outputs int
	model   []float64
	// With a SIMD tier, one-output dense rows are scored where they lie, against
	// a padded copy of the weights. Otherwise they are widened into block for BLAS.
	dot           func(v *float64, x, later *byte, n int) float64
	padded, block []float64
}

// NewScorer returns a scorer for rows of one layout. An empty tier means [Fastest].
func NewScorer(layout Layout, outputs int, tier Tier) *Scorer {
	if tier == "" {
		tier = Fastest()
	}
	s := &Scorer{layout: layout, outputs: outputs}
	switch stride := layout.stride(); {
	case layout.Sparse:
	case outputs == 1 && tier != BLAS && tier != Portable:
		s.dot, s.padded = tier.routines(layout.Precision).Dot, ownLines(stride)
	default:
		s.block = make([]float64, max(1, scoreBlockBytes/8/stride)*stride)
	}
	return s
}

// SetModel chooses the model, which must not change while it is in use.
func (s *Scorer) SetModel(model []float64) {
	if len(model) != (s.layout.Features+1)*s.outputs {
		panic("kernels: a model must hold (features+1)*outputs numbers")
	}
	s.model = model
	copy(s.padded, model[:s.layout.Features])
}

// Score writes the outputs of each picked row to scores, row after row.
func (s *Scorer) Score(scores []float64, rows *Rows, picks []uint32) {
	if rows.layout != s.layout || len(scores) != len(picks)*s.outputs {
		panic("kernels: Score needs rows of the scorer's layout, and room for each pick's outputs")
	}
	defer runtime.KeepAlive(rows)
	for i := 0; rows.spilled() && i < len(picks); i++ {
		rows.reach(int(picks[i]))
	}
	intercept := s.model[s.layout.Features*s.outputs:]
	for i := range picks {
		copy(scores[i*s.outputs:], intercept)
	}
	if s.block != nil {
		s.scoreBlocks(scores, rows, picks)
		return
	}
	ahead := rows.lookahead()
	for i, pick := range picks {
		row, later := &rows.info[pick], &rows.info[picks[min(i+ahead, len(picks)-1)]]
		if s.layout.Sparse {
			simd.Prefetch(rows.address(later), int(later.Items)*s.layout.itemBytes())
			rows.gatherSparse(scores[i*s.outputs:][:s.outputs], row, s.model, s.outputs)
		} else {
			scores[i] += s.dot(&s.padded[0], rows.address(row), rows.address(later), len(s.padded))
		}
	}
}

func (s *Scorer) scoreBlocks(scores []float64, rows *Rows, picks []uint32) {
	stride, features, outputs := s.layout.stride(), s.layout.Features, s.outputs
	for len(picks) > 0 {
		n := min(len(picks), len(s.block)/stride)
		for i, pick := range picks[:n] {
			rows.widen(s.block[i*stride:], &rows.info[pick])
		}
		if outputs == 1 {
			blaslink.BLAS.Dgemv(blas.NoTrans, n, features, 1, s.block, stride, s.model, 1, 1, scores, 1)
		} else {
			blaslink.BLAS.Dgemm(blas.NoTrans, blas.NoTrans, n, outputs, features, 1, s.block, stride, s.model, outputs, 1, scores, outputs)
		}
		picks, scores = picks[n:], scores[n*outputs:]
	}
}
