package loss

import "localsgd/kernels/simd"

// Batch is the loss of a block of rows. Its arrays are laid out as the scores of
// package matrix, Width for each output, and rows of weight 0 pad it.
type Batch struct {
	*simd.Elementwise
	Width                 int
	Label, Weight, Scores []float64
	// Unweighted says that every weight is 0 or 1.
	Unweighted bool
	// Exact forbids a loss to add curvature where it has none.
	Exact bool
	// Multiplier, if not nil, and Smoothing round off a [Kink].
	Multiplier []float64
	Smoothing  Smoothing

	// Slope and Curvature are the weighted loss's derivatives. For softmax, Curvature is the weight times the Probability.
	Slope, Curvature, Probability []float64
	// Top and Sum are room for a number a row.
	Top, Sum []float64
}

// Scalar is a loss with one output: its value and its two derivatives at a score z, for a label y.
// It may also have a faster form of [Function.Derivatives].
type Scalar interface {
	Value(z, y float64) float64
	Slope(z, y float64) float64
	Curvature(z, y float64) float64
}

// scalar makes a [Function] of a Scalar.
type scalar struct{ Scalar }

func (scalar) Outputs() int                                { return 1 }
func (s scalar) Value(scores []float64, y float64) float64 { return s.Scalar.Value(scores[0], y) }
func (s scalar) Gradient(scores []float64, y float64)      { scores[0] = s.Slope(scores[0], y) }

// Slopes writes the derivatives of many rows' weighted losses, and spoils the scores.
func (s scalar) Slopes(routines *simd.Elementwise, slopes, scores, labels, weights []float64) {
	if _, isLogistic := s.Scalar.(logistic); isLogistic {
		routines.Logistic(&slopes[0], &scores[0], &scores[0], &labels[0], &weights[0], len(slopes))
		return
	}
	for i, score := range scores {
		slopes[i] = weights[i] * s.Slope(score, labels[i])
	}
}

func (s scalar) Derivatives(b *Batch) (sum float64) {
	if faster, ok := s.Scalar.(interface{ Derivatives(*Batch) float64 }); ok {
		return faster.Derivatives(b)
	}
	for i, weight := range b.Weight {
		z, y := b.Scores[i], b.Label[i]
		sum, b.Slope[i], b.Curvature[i] = sum+weight*s.Scalar.Value(z, y), weight*s.Slope(z, y), weight*s.Curvature(z, y)
	}
	return sum
}

// glm is a [Scalar] whose value and derivatives come from one function of package deviance.
type glm func(z, y float64) (value, slope, curvature float64)

func (g glm) Value(z, y float64) float64     { value, _, _ := g(z, y); return value }
func (g glm) Slope(z, y float64) float64     { _, slope, _ := g(z, y); return slope }
func (g glm) Curvature(z, y float64) float64 { _, _, curvature := g(z, y); return curvature }

func (g glm) Derivatives(b *Batch) (sum float64) {
	for i, weight := range b.Weight {
		value, slope, curvature := g(b.Scores[i], b.Label[i])
		sum, b.Slope[i], b.Curvature[i] = sum+weight*value, weight*slope, weight*curvature
	}
	return sum
}
