package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestColumnStatisticsAgreeWithPlainLoops(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const width = 70
	singles, doubles, want := make([]Moments, width), make([]Moments, width), make([]Moments, width)
	for n := range width {
		values, wide, index := make([]float32, n), make([]float64, n), []uint32(nil)
		if n%2 == 1 {
			for _, column := range slices.Sorted(slices.Values(random.Perm(width)[:n])) {
				index = append(index, uint32(column))
			}
		}
		least, most := uint32(math.MaxUint32), uint32(0)
		for k := range values {
			values[k] = float32(random.NormFloat64()) * float32(min(1, random.IntN(20))) // some zeros of either sign
			x, column := float64(values[k]), &want[k]
			if wide[k] = x; index != nil {
				column = &want[index[k]]
			}
			if x != 0 {
				*column = Moments{column.Present + 1, column.Sum + x, column.Squares + x*x, max(column.Largest, math.Abs(x))}
			}
			bits := math.Float32bits(float32(math.Abs(x)))
			least, most = min(least, bits), max(most, bits)
		}
		AddMoments(singles, values, index)
		AddMoments(doubles, wide, index)
		if !slices.Equal(singles, want) || !slices.Equal(doubles, want) {
			t.Fatalf("after a row of %d:\n%v\n%v\nwant\n%v", n, singles, doubles, want)
		}
		if low, high := MagnitudeRange(values); low != least || high != most {
			t.Errorf("%v lies from %#x to %#x, not from %#x to %#x", values, least, most, low, high)
		}
	}
}
