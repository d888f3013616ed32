package compress

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
)

// roundTrip returns what arrives, and what stays behind.
func roundTrip(codec Codec, values []float64) (arrived, unsent []float64) {
	arrived, unsent = make([]float64, len(values)), slices.Clone(values)
	message := make([]byte, codec.Bytes(len(values)))
	codec.Encode(message, unsent)
	codec.AddTo(arrived, 1, message)
	return arrived, unsent
}

func TestNothingIsLostAndDivergenceGetsThrough(t *testing.T) {
	draws := rand.New(rand.NewPCG(1, 2))
	for _, codec := range []Codec{Float32{}, Int8{}, &TopK{Share: 0.1}} {
		for _, n := range []int{1, Block - 1, Block, 3*Block + 1} {
			for _, scale := range []float64{0, 1e-310, 1e-20, 1, 1e30} {
				values := make([]float64, n)
				for i := range values {
					values[i] = scale * draws.NormFloat64()
				}
				arrived, unsent := roundTrip(codec, values)
				if floats.Add(arrived, unsent); !(floats.Distance(arrived, values, math.Inf(1)) <= 1e-15*scale) {
					t.Errorf("%T loses a part of %d values of size %g", codec, n, scale)
				}
				for _, bad := range []float64{math.NaN(), math.Inf(-1)} {
					values[n/2] = bad
					if arrived, _ := roundTrip(codec, values); math.Abs(arrived[n/2]) <= math.MaxFloat64 {
						t.Errorf("%T turns %v into %v", codec, bad, arrived[n/2])
					}
				}
			}
		}
	}
}

func TestTopKKeepsTheLargestAndTheFirstOfEquals(t *testing.T) {
	draws := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		n, levels := 1+draws.IntN(60), 1+draws.IntN(30)
		values, order, want := make([]float64, n), make([]int, n), make([]float64, n)
		for i := range values {
			values[i], order[i] = float64(draws.IntN(levels)-levels/2), i
		}
		slices.SortStableFunc(order, func(a, b int) int { return int(math.Abs(values[b]) - math.Abs(values[a])) })
		k := 1 + draws.IntN(n)
		for _, i := range order[:k] {
			want[i] = values[i]
		}
		if got, _ := roundTrip(&TopK{Share: float64(k) / float64(n)}, values); !slices.Equal(got, want) {
			t.Fatalf("the largest %d of %v are not %v", k, values, got)
		}
	}
}
