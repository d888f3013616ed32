package matrix

import (
	"runtime"

	"localsgd/kernels/rows"
	"localsgd/kernels/simd"
)

// LeastSquare is added to each, so that a feature that the rows have gets a sum above 0.
const LeastSquare = 1e-30

// mostSquare keeps the sums finite.
const mostSquare = 1e25

// SumSquares adds each value's square to its feature's sum, for a shard of sparse rows. Each row has a weight.
func SumSquares(sums []float32, shard *rows.Shard, weights []float32) {
	switch w, packed := shard.Words(); {
	case packed:
		for i, weight := range weights {
			if !(weight < mostSquare/(255*255)) {
				weight = mostSquare / (255 * 255)
			}
			for _, word := range shard.RowWords(i) {
				sums[w.Feature(word)] += weight*w.Square(word) + LeastSquare
			}
		}
	case shard.Layout().Precision == rows.Float32:
		sumSquares[float32](sums, shard, weights)
	default:
		sumSquares[float64](sums, shard, weights)
	}
	runtime.KeepAlive(shard)
}

func sumSquares[T simd.Float](sums []float32, shard *rows.Shard, weights []float32) {
	var unpacked []simd.Entry[T]
	for i, weight := range weights {
		shard.Reach(i)
		for _, e := range rows.Entries(shard, &shard.Info[i], &unpacked) {
			square := weight*float32(e.Value*e.Value) + LeastSquare
			if !(square < mostSquare) {
				square = mostSquare
			}
			sums[e.Pair/2] += square
		}
	}
}

// SquaredNorms sets those of a shard's sparse rows, with a factor on each feature's square.
func SquaredNorms(norms []float32, shard *rows.Shard, factors []float32) {
	switch w, packed := shard.Words(); {
	case packed:
		for i := range shard.Info {
			var sum float32
			for _, word := range shard.RowWords(i) {
				sum += factors[w.Feature(word)] * w.Square(word)
			}
			norms[i] = sum
		}
	case shard.Layout().Precision == rows.Float32:
		squaredNorms[float32](norms, shard, factors)
	default:
		squaredNorms[float64](norms, shard, factors)
	}
	runtime.KeepAlive(shard)
}

func squaredNorms[T simd.Float](norms []float32, shard *rows.Shard, factors []float32) {
	var unpacked []simd.Entry[T]
	for i := range shard.Info {
		shard.Reach(i)
		var sum T
		for _, e := range rows.Entries(shard, &shard.Info[i], &unpacked) {
			sum += T(factors[e.Pair/2]) * e.Value * e.Value
		}
		norms[i] = float32(sum)
	}
}
