package spread

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestPackingKeepsEveryValueAndDropsTheZeros(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var buffer []byte
	for _, density := range []float64{0.3, 1, 0} {
		for _, n := range []int{160, 16, 0, 4096} {
			doubles, singles, present := make([]float64, n), make([]float32, n), 0
			for i := range doubles {
				if random.Float64() < density {
					doubles[i], singles[i], present = random.NormFloat64(), float32(i+1), present+1
				}
			}
			gotDoubles, gotSingles := make([]float64, n), make([]float32, n)
			addPacked[float64](gotDoubles, pack(&buffer, doubles))
			packed := pack(&buffer, singles)
			addPacked[float32](gotSingles, packed)
			if !slices.Equal(gotDoubles, doubles) || !slices.Equal(gotSingles, singles) || len(packed) != 4*present+n/8 {
				t.Errorf("%d values at a density of %v differ, or take %d bytes", n, density, len(packed))
			}
		}
	}
}
