package simd

import (
	"math/rand/v2"
	"reflect"
	"testing"
)

func TestWholeRoutinesGiveTheBitsOfTheirTwins(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for n := Padding; n <= 152; n += Padding {
		x, centre, factor, inverse := make([]byte, 2*n), make([]float64, n), make([]float64, n), make([]float64, n)
		centre32, factor32 := make([]float32, n), make([]float32, n)
		for i := range n {
			x[2*i], x[2*i+1], centre[i], factor[i] = byte(random.Int()), byte(random.Int()), 99*random.Float64(), 0.1+random.Float64()
			centre32[i], factor32[i], inverse[i] = float32(centre[i]), float32(factor[i]), 1/factor[i]
		}
		results := func(r WholeRoutines) []any {
			singles, doubles, back := make([]float32, 2*n), make([]float64, 2*n), make([]byte, 2*n)
			r.InSingles(&singles[0], &x[0], n, &centre32[0], &factor32[0], &x[0])
			r.ToSingles(&singles[n], &x[0], n, &centre[0], &factor[0], &x[0])
			r.ThroughSingles(&doubles[0], &x[0], n, &centre[0], &factor[0], &x[0])
			r.ToDoubles(&doubles[n], &x[0], n, &centre[0], &factor[0], &x[0])
			return []any{singles, doubles, r.Contract(&back[0], &doubles[0], n, &centre[0], &inverse[0]) < 0.01, back}
		}
		got, want := [][]any{results(Fastest.Uint8), results(Fastest.Int16)}, [][]any{results(Portable.Uint8), results(Portable.Int16)}
		if !reflect.DeepEqual(got, want) || !reflect.DeepEqual(got[1][2:], []any{true, x}) {
			t.Fatalf("%d numbers: got %v, want %v", n, got, want)
		}
	}
}
