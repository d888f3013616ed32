package simd

import (
	"math"
	"unsafe"
)

// lowestExponent keeps an exponential clear of the denormal numbers.
const lowestExponent = -700

// exponentials sets dst to exp(x - top), and adds it to sum. No x may exceed its top.
func exponentials(dst, x, top, sum *float64, n int) {
	to, tops, sums := unsafe.Slice(dst, n), unsafe.Slice(top, n), unsafe.Slice(sum, n)
	for i, value := range unsafe.Slice(x, n) {
		to[i] = math.Exp(max(value-tops[i], lowestExponent))
		sums[i] += to[i]
	}
}

// logistic writes the first and second derivatives of each weighted logistic loss,
// and returns the losses' sum.
func logistic(slope, curvature, score, label, weight *float64, n int) (sum float64) {
	logisticDerivatives(slope, curvature, score, label, weight, n, func(weight, margin, e float64) {
		sum += weight * (math.Log1p(e) - min(margin, 0))
	})
	return sum
}

// logisticDerivatives shows each row's margin, and e = exp(-|margin|).
func logisticDerivatives(slope, curvature, score, label, weight *float64, n int, visit func(weight, margin, e float64)) {
	slopes, curvatures, labels, weights := unsafe.Slice(slope, n), unsafe.Slice(curvature, n), unsafe.Slice(label, n), unsafe.Slice(weight, n)
	for i, z := range unsafe.Slice(score, n) {
		margin := labels[i] * z
		e := math.Exp(max(-math.Abs(margin), lowestExponent))
		wrong := 1 / (1 + e)
		if margin > 0 {
			wrong *= e
		}
		slopes[i], curvatures[i] = -weights[i]*labels[i]*wrong, weights[i]*e/((1+e)*(1+e))
		visit(weights[i], margin, e)
	}
}

// MostUnitRows keep the product of [unitLogistic] finite.
const MostUnitRows = 1000

// unitLogistic is [logistic] for weights of 0 and 1. The losses' sum is linear + log(1 + excess), which takes one
// logarithm for all rows. The product is held less 1, so that tiny losses keep their digits.
func unitLogistic(slope, curvature, score, label, weight *float64, n int) (linear, excess float64) {
	logisticDerivatives(slope, curvature, score, label, weight, n, func(weight, margin, e float64) {
		linear, excess = linear-weight*min(margin, 0), excess+weight*e*(1+excess)
	})
	return linear, excess
}

// addProducts adds a*b to dst.
func addProducts(dst, a *float64, b *float32, n int) {
	sums, factors := unsafe.Slice(dst, n), unsafe.Slice(a, n)
	for i, value := range unsafe.Slice(b, n) {
		sums[i] += factors[i] * float64(value)
	}
}

// scaleDifferences sets dst to a*(b-c).
func scaleDifferences(dst, a *float64, b *float32, c *float64, n int) {
	to, factors, less := unsafe.Slice(dst, n), unsafe.Slice(a, n), unsafe.Slice(c, n)
	for i, value := range unsafe.Slice(b, n) {
		to[i] = factors[i] * (float64(value) - less[i])
	}
}

// maxima raises top to x.
func maxima(top, x *float64, n int) {
	tops := unsafe.Slice(top, n)
	for i, value := range unsafe.Slice(x, n) {
		tops[i] = max(tops[i], value)
	}
}

// convert copies x to another precision.
func convert[To, From Float](dst *To, x *From, n int) {
	to := unsafe.Slice(dst, n)
	for i, value := range unsafe.Slice(x, n) {
		to[i] = To(value)
	}
}

// countZeros is [CountZeros].
func countZeros(x *float32, n int) (zeros, negative int) {
	for _, value := range unsafe.Slice(x, n) {
		if value == 0 {
			zeros, negative = zeros+1, negative+int(math.Float32bits(value)>>31)
		}
	}
	return zeros, negative
}
