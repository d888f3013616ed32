package objective

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/sys/pages"
	"localsgd/kernels/matrix"
	"localsgd/kernels/simd"
)

// HessianProduct multiplies the losses' Hessian at the last gradient with a change of the
// weights and intercepts. It returns the weights' part in the vector of [Scores.Accumulate].
func (s *Scores) HessianProduct(weights, intercepts []float64) (onWeights, onIntercepts []float64) {
	return s.addRows(s.AddTransposed, func(change []float64, b *scoreBlock) {
		s.Matrix.Multiply(change, b.Block, weights)
		width := b.Width()
		for output, intercept := range intercepts {
			floats.AddConst(intercept, change[output*width:][:b.End-b.First])
		}
		s.applyCurvature(change, b)
	})
}

// applyCurvature multiplies a change of a block's scores by its rows' second derivatives.
func (s *Scores) applyCurvature(change []float64, b *scoreBlock) {
	width := b.Width()
	c := &s.Curvatures[b.shard]
	for i := 0; s.Outputs == 1 && i < b.End-b.First; i++ {
		change[i] *= float64(c.Largest[b.First+i])
	}
	for i := 0; s.Outputs > 1 && i < b.End-b.First; i++ {
		p, mean, total := c.Probabilities[(b.First+i)*s.Outputs:][:s.Outputs], 0.0, 0.0
		for k, share := range p {
			mean, total = mean+float64(share)*change[k*width+i], total+float64(share)
		}
		for k, share := range p {
			change[k*width+i] = b.weight[i] * float64(share) * (change[k*width+i] - mean/total)
		}
	}
}

// HessianDiagonal is the diagonal of the same Hessian, in the same form.
func (s *Scores) HessianDiagonal() (onWeights, onIntercepts []float64) {
	return s.addRows(s.AddSquares, func(second []float64, b *scoreBlock) {
		clear(second)
		c := &s.Curvatures[b.shard]
		if s.Outputs == 1 {
			simd.Convert(second, c.Largest[b.First:b.End])
			return
		}
		for i := range b.End - b.First {
			for k, share := range c.Probabilities[(b.First+i)*s.Outputs:][:s.Outputs] {
				second[k*b.Width()+i] = b.weight[i] * float64(share) * (1 - float64(share))
			}
		}
	})
}

// ColumnSquares is each feature's weighted sum of squares, for every output, in the same vector.
func (s *Scores) ColumnSquares() []float64 {
	squares, _ := s.addRows(s.AddSquares, func(weights []float64, b *scoreBlock) {
		for part := range slices.Chunk(weights, b.Width()) {
			copy(part, b.weight)
		}
	})
	return squares
}

// addRows sums the rows, each with the factors that a function gives its block.
func (s *Scores) addRows(add func(v []float64, b matrix.Block, factors []float64), find func(factors []float64, b *scoreBlock)) (onWeights, onIntercepts []float64) {
	parts := make([][]float64, len(s.threads))
	onWeights = s.Accumulate(len(s.threads), func(thread int, vector []float64) {
		t, sums := s.threads[thread], pages.Make[float64](s.Outputs)
		for i := range t.blocks {
			b := &t.blocks[i]
			factors := t.work[:b.end-b.at]
			find(factors, b)
			add(vector, b.Block, factors)
			addByOutput(sums, factors)
		}
		parts[thread] = sums
	})
	for _, part := range parts[1:] {
		floats.Add(parts[0], part)
	}
	return onWeights, parts[0]
}
