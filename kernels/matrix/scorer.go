package matrix

import (
	"runtime"

	"localsgd/internal/sys/pages"
	"localsgd/kernels"
	"localsgd/kernels/blas"
	"localsgd/kernels/rows"

	"localsgd/kernels/simd"
)

// scoreBlockBytes of widened rows stay in the second-level cache for BLAS.
const scoreBlockBytes = 256 << 10

// Scorer computes the scores <x, w> + b of rows. It is not safe for concurrent use.
type Scorer struct {
	layout  rows.Layout
	outputs int
	model   []float64
	// With a SIMD tier, one-output dense rows are scored where they lie, against
	// a padded copy of the weights. Otherwise they are widened into block for BLAS.
	dot           func(v *float64, x, later *byte, n int) float64
	padded, block []float64
}

// NewScorer returns a scorer for rows of one layout. An empty tier means [Fastest].
func NewScorer(layout rows.Layout, outputs int, tier kernels.Tier) *Scorer {
	if tier == "" {
		tier = kernels.Fastest()
	}
	s := &Scorer{layout: layout, outputs: outputs}
	switch stride := layout.Stride(); {
	case layout.Sparse:
	case outputs == 1 && tier != kernels.BLAS && tier != kernels.Portable:
		s.dot, s.padded = layout.Routines(tier.Set()).Dot, pages.Make[float64](stride)
	default:
		s.block = make([]float64, max(1, scoreBlockBytes/8/stride)*stride)
	}
	return s
}

// SetModel chooses the model, which must not change while it is in use.
func (s *Scorer) SetModel(model []float64) {
	if len(model) != (s.layout.Features+1)*s.outputs {
		panic("matrix: a model must hold (features+1)*outputs numbers")
	}
	s.model = model
	copy(s.padded, model[:s.layout.Features])
}

// Score writes the outputs of each picked row to scores, row after row.
func (s *Scorer) Score(scores []float64, shard *rows.Shard, picks []uint32) {
	if shard.Layout() != s.layout || len(scores) != len(picks)*s.outputs {
		panic("matrix: Score needs rows of the scorer's layout, and room for each pick's outputs")
	}
	defer runtime.KeepAlive(shard)
	for i := 0; shard.Spilled != nil && i < len(picks); i++ {
		shard.Reach(int(picks[i]))
	}
	intercept := s.model[s.layout.Features*s.outputs:]
	for i := range picks {
		copy(scores[i*s.outputs:], intercept)
	}
	if s.block != nil {
		s.scoreBlocks(scores, shard, picks)
		return
	}
	ahead := shard.Lookahead()
	for i, pick := range picks {
		row, later := &shard.Info[pick], &shard.Info[picks[min(i+ahead, len(picks)-1)]]
		if s.layout.Sparse {
			simd.Prefetch(shard.Address(later), int(later.Items)*s.layout.ItemBytes())
			shard.Gather(scores[i*s.outputs:][:s.outputs], row, s.model, s.outputs)
		} else {
			scores[i] += s.dot(&s.padded[0], shard.Address(row), shard.Address(later), len(s.padded))
		}
	}
}

func (s *Scorer) scoreBlocks(scores []float64, shard *rows.Shard, picks []uint32) {
	stride, features, outputs := s.layout.Stride(), s.layout.Features, s.outputs
	for len(picks) > 0 {
		n := min(len(picks), len(s.block)/stride)
		for i, pick := range picks[:n] {
			shard.Widen(s.block[i*stride:][:stride], &shard.Info[pick])
		}
		if outputs == 1 {
			blas.Dgemv(blas.NoTrans, n, features, 1, s.block, stride, s.model, 1, 1, scores, 1)
		} else {
			blas.Dgemm(blas.NoTrans, blas.NoTrans, n, outputs, features, 1, s.block, stride, s.model, outputs, 1, scores, outputs)
		}
		picks, scores = picks[n:], scores[n*outputs:]
	}
}
