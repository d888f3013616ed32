package objective

import (
	"localsgd/kernels/matrix"
	"localsgd/kernels/simd"
)

// LeadingProduct is [Scores.HessianProduct] on the leading features alone, with a change whose scores are known.
// It returns their vector, followed by the intercepts' part.
func (s *Scores) LeadingProduct(leading matrix.Leading, change Column) []float64 {
	n := leading.Shape().Len
	return s.sum(n+s.Outputs, func(t *scoreThread, b *scoreBlock, sums []float64) {
		factors := t.work[:b.end-b.at]
		simd.Convert(factors, change[b.at:b.end])
		s.applyCurvature(factors, b)
		leading.AddTransposed(sums[:n], b.Block, factors)
		addByOutput(sums[n:], factors)
	})
}

// LeadingGradient is [Scores.Gradient] on the leading features alone, in the same form. It leaves the curvatures as they were.
func (s *Scores) LeadingGradient(leading matrix.Leading, intercepts []float64) []float64 {
	n := leading.Shape().Len
	return s.sum(n+s.Outputs, func(t *scoreThread, b *scoreBlock, sums []float64) {
		s.load(t, b, intercepts)
		s.loss.Derivatives(&t.Batch)
		leading.AddTransposed(sums[:n], b.Block, t.Slope)
		addByOutput(sums[n:], t.Slope)
	})
}

// AddLeading adds to a column the scores of a vector of the leading features.
func (s *Scores) AddLeading(leading matrix.Leading, column Column, v []float64) {
	s.sum(0, func(t *scoreThread, b *scoreBlock, _ []float64) {
		own := column[b.at:b.end]
		scores := t.work[:len(own)]
		leading.Multiply(scores, b.Block, v)
		for i, score := range scores {
			own[i] = float32(float64(own[i]) + score)
		}
	})
}
