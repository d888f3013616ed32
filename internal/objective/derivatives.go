package objective

import (
	"math"

	"localsgd/kernels/matrix"
)

// batch is the loss of a block of rows. Its arrays are laid out as the scores of
// package matrix, and rows of weight 0 pad it.
type batch struct {
	*matrix.Matrix
	width                 int
	label, weight, scores []float64
	// slope and curvature are the weighted loss's derivatives. For softmax, curvature
	// is the weight times the probability.
	slope, curvature, probability []float64
	top, sum                      []float64
	exact                         bool
}

// A derivativesFunc fills in a batch's derivatives, and returns the sum of its weighted losses.
type derivativesFunc func(loss *Loss, b *batch) float64

// rowByRow serves any loss of one output.
func rowByRow(loss *Loss, b *batch) (sum float64) {
	copy(b.slope, b.scores)
	for i, weight := range b.weight {
		sum += weight * loss.Value(b.scores[i:i+1], b.label[i])
		loss.Derivatives(b.slope[i:i+1], b.curvature[i:i+1], b.label[i])
		b.slope[i], b.curvature[i] = weight*b.slope[i], weight*b.curvature[i]
	}
	return sum
}

func squaredBatch(_ *Loss, b *batch) (sum float64) {
	copy(b.curvature, b.weight)
	for i, weight := range b.weight {
		residual := b.scores[i] - b.label[i]
		b.slope[i] = weight * residual
		sum += weight * residual * residual
	}
	return sum / 2
}

// huberBatch gives the linear part a little curvature, since Newton's step is undefined
// when few rows lie in the quadratic part: a share of the least that a parabola above
// the loss has. That changes only the way to the optimum.
func huberBatch(loss *Loss, b *batch) float64 {
	const share = 0.01
	sum := rowByRow(loss, b)
	for i, curvature := range b.curvature {
		if !b.exact && curvature == 0 && b.slope[i] != 0 {
			b.curvature[i] = share * b.slope[i] / (b.scores[i] - b.label[i])
		}
	}
	return sum
}

func logisticBatch(_ *Loss, b *batch) float64 {
	return b.Logistic(&b.slope[0], &b.curvature[0], &b.scores[0], &b.label[0], &b.weight[0], b.width)
}

func softmaxBatch(_ *Loss, b *batch) (total float64) {
	width := b.width
	top, sum, weights := b.top[:width], b.sum[:width], b.weight[:width]
	copy(top, b.scores)
	clear(sum)
	for at := width; at < len(b.scores); at += width {
		b.Maxima(&top[0], &b.scores[at], width)
	}
	for at := 0; at < len(b.scores); at += width {
		b.Exponentials(&b.probability[at], &b.scores[at], &top[0], &sum[0], width)
	}
	for i, weight := range weights {
		total += weight * (top[i] - b.scores[int(b.label[i])*width+i] + math.Log(sum[i]))
		sum[i] = 1 / sum[i]
	}
	for at := 0; at < len(b.scores); at += width {
		p, curvature := b.probability[at:][:width], b.curvature[at:][:width]
		for i, inverse := range sum {
			p[i] *= inverse
			curvature[i] = weights[i] * p[i]
		}
	}
	copy(b.slope, b.curvature)
	for i, weight := range weights {
		b.slope[int(b.label[i])*width+i] -= weight
	}
	return total
}

// curve sets dst to the rows' second derivatives times a change of their scores.
func (b *batch) curve(dst []float64, change []float32) {
	mean := b.sum[:b.width]
	clear(mean)
	for at := 0; b.Outputs > 1 && at < len(dst); at += b.width {
		b.AddProducts(&mean[0], &b.probability[at], &change[at], b.width)
	}
	for at := 0; at < len(dst); at += b.width {
		b.ScaleDifferences(&dst[at], &b.curvature[at], &change[at], &mean[0], b.width)
	}
}
