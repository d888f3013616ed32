package loss

import "math"

// Kink describes a loss that is 0 where the score is the label, and linear on either side.
type Kink struct {
	// Below and Above are the slopes on the two sides, for a label that is not positive and for one that is.
	Below, Above [2]float64
}

// Slopes are those of a label. They are the ends of the range of a row's dual variable, which includes 0.
func (k *Kink) Slopes(y float64) (below, above float64) {
	side := 0
	if y > 0 {
		side = 1
	}
	return k.Below[side], k.Above[side]
}

// Smoothing says how a Kink is rounded off. It is stored in checkpoints.
type Smoothing struct {
	// Width is the change of a residual for each of its slope.
	Width float64 `json:"width"`
	// Blur is how far past its end a slope is held where a row still gets a quarter of the curvature.
	Blur float64 `json:"blur"`
}

// kinked is the [Scalar] of a Kink.
type kinked struct{ *Kink }

func newKinked(k Kink) Loss {
	steepest := max(-k.Below[0], -k.Below[1], k.Above[0], k.Above[1])
	// The mean is only a start; see objective.Spec.AllowForOffsets.
	return Loss{Function: scalar{kinked{&k}}, Kink: &k, Bounds: Bounds{steepest * steepest, unbounded, unbounded}, BestIntercept: meanLabel}
}

func (k kinked) Value(z, y float64) float64 {
	below, above := k.Slopes(y)
	return math.Abs(max(below*(z-y), above*(z-y))) // never -0
}

func (k kinked) Slope(z, y float64) float64 {
	switch below, above := k.Slopes(y); {
	case z < y:
		return below
	case z > y:
		return above
	}
	return 0
}

func (kinked) Curvature(_, _ float64) float64 { return 0 }

// Derivatives are those of the augmented Lagrangian, if the batch has multipliers. With the multiplier a and the
// width m, its slope at the residual r is a + r/m, held within the loss's own. That is a parabola in place of
// the kink, moved by m*a. A row beside the parabola gets some of its curvature, since
// the next step may take it there. That changes only the way to the optimum.
func (k kinked) Derivatives(b *Batch) (sum float64) {
	if b.Multiplier == nil {
		for i, weight := range b.Weight {
			z, y := b.Scores[i], b.Label[i]
			sum, b.Slope[i], b.Curvature[i] = sum+weight*k.Value(z, y), weight*k.Slope(z, y), 0
		}
		return sum
	}
	n, sharpness := len(b.Weight), 1/b.Smoothing.Width
	scores, labels, multipliers, slopes, curvatures := b.Scores[:n], b.Label[:n], b.Multiplier[:n], b.Slope[:n], b.Curvature[:n]
	for i, weight := range b.Weight {
		below, above := k.Slopes(labels[i])
		free := multipliers[i] + (scores[i]-labels[i])*sharpness
		slope := min(above, -min(-below, -free)) // the built-in max costs more
		sum, slopes[i], curvatures[i] = sum+weight*slope*(free-slope/2), weight*slope, 0
		if slope == free {
			curvatures[i] = weight * sharpness
		} else if !b.Exact {
			near := b.Smoothing.Blur / (b.Smoothing.Blur + math.Abs(free-slope))
			curvatures[i] = weight * sharpness * near * near
		}
	}
	return sum * b.Smoothing.Width
}
