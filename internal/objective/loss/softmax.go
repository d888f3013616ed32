package loss

import (
	"math"
	"slices"
)

// Softmax is log(sum_k exp(z_k)) - z_y, for labels 0 to classes-1. Its Hessian in the scores is diag(p) - pp'.
const Softmax = "softmax"

type softmax struct {
	Scalar  // nil, since there are several outputs
	classes int
}

func newSoftmax(o Options) Loss {
	// The third derivative is a third central moment of scores that span at most sqrt(2) times their length.
	bounds := Bounds{2, 0.5, logisticBounds.MaxThird * (2 * math.Sqrt2)}
	return Loss{Function: softmax{classes: o.Classes}, LogOdds: true, Bounds: bounds, BestIntercept: logShares}
}

func (s softmax) Outputs() int { return s.classes }

func (softmax) Value(scores []float64, label float64) float64 {
	top, sum := slices.Max(scores), 0.0
	for _, score := range scores {
		sum += exp(score - top)
	}
	return top + math.Log(sum) - scores[int(label)]
}

func (softmax) Gradient(scores []float64, label float64) {
	top, sum := slices.Max(scores), 0.0
	for k, score := range scores {
		scores[k] = exp(score - top)
		sum += scores[k]
	}
	inverse := 1 / sum
	for k := range scores {
		scores[k] *= inverse
	}
	scores[int(label)]--
}

func (softmax) Derivatives(b *Batch) (total float64) {
	width := b.Width
	top, sum, weights := b.Top[:width], b.Sum[:width], b.Weight[:width]
	copy(top, b.Scores)
	clear(sum)
	for at := width; at < len(b.Scores); at += width {
		b.Maxima(&top[0], &b.Scores[at], width)
	}
	for at := 0; at < len(b.Scores); at += width {
		b.Exponentials(&b.Probability[at], &b.Scores[at], &top[0], &sum[0], width)
	}
	for i, weight := range weights {
		total += weight * (top[i] - b.Scores[int(b.Label[i])*width+i] + math.Log(sum[i]))
		sum[i] = 1 / sum[i]
	}
	for at := 0; at < len(b.Scores); at += width {
		p, curvature := b.Probability[at:][:width], b.Curvature[at:][:width]
		for i, inverse := range sum {
			p[i] *= inverse
			curvature[i] = weights[i] * p[i]
		}
	}
	copy(b.Slope, b.Curvature)
	for i, weight := range weights {
		b.Slope[int(b.Label[i])*width+i] -= weight
	}
	return total
}

func logShares(shares []float64, smoothing float64) {
	for class, share := range shares {
		shares[class] = math.Log((share + smoothing) * float64(len(shares)))
	}
}
