package simd

import (
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"testing"
	"unsafe"
)

// singles is guarded for float32s, with zeros up to a multiple of 16 as a step needs.
func singles(random *rand.Rand, n int) (all []float32, inside *float32) {
	const margin = 17
	all = slices.Repeat([]float32{-777}, (n+15)/16*16+2*margin)
	clear(all[margin : len(all)-margin])
	for i := range n {
		all[margin+i] = float32(random.NormFloat64())
	}
	return all, &all[margin]
}

func widened(values ...float32) (wide []float64) {
	for _, value := range values {
		wide = append(wide, float64(value))
	}
	return wide
}

// exerciseProducts returns the memory that the double-precision routines could reach, and that of the others.
func exerciseProducts[T Float](routines Routines, size int) (double, single []float64) {
	random := rand.New(rand.NewPCG(uint64(size), 2))
	n := Padding * size
	var block Block
	for k := range BlockRows {
		row := slices.Repeat([]T{T(math.NaN())}, n+16) // so that reading past the end shows
		for i := range n {
			row[i] = T(random.NormFloat64())
		}
		block.Now[k], block.Next[BlockRows-1-k], block.Later[k] = bytesOf(row), bytesOf(row), bytesOf(row)
		block.OnV[k], block.OnU[k] = random.NormFloat64(), random.NormFloat64()
	}
	allV, v := guarded(random, n)
	routines.AddRows(v, n, &block)
	routines.Dots(v, n, &block)
	double = slices.Concat(allV, block.Dots[:])
	allModel, model := singles(random, n)
	allGradient, gradient := singles(random, n)
	routines.QuadraticStep(model, gradient, n, &block)
	single = slices.Concat(widened(allModel...), widened(allGradient...), block.Dots[:], block.Gram[:])

	entries := make([]Entry[T], size-1, size)
	for k, feature := range random.Perm(2 * size)[:len(entries)] {
		entries[k] = Entry[T]{Pair: uint32(2 * feature), Value: T(random.NormFloat64())}
	}
	x, count := bytesOf(entries), len(entries)
	allSums, sums := guarded(random, 2*size)
	routines.SparseAdd(sums, x, count, x, count, x, 0, -1.5)
	double = append(append(double, allSums...), routines.SparseDot(sums, x, count, x, count, x, 0))
	return double, single
}

func exerciseElementwise(e Elementwise, size int) []float64 {
	random := rand.New(rand.NewPCG(uint64(size), 3))
	n := Padding * size
	draw := func() ([]float64, *float64) { return guarded(random, n) }
	allA, a := draw()
	allB, b := draw()
	allC, c := draw()
	allD, d := draw()
	_, column := singles(random, n)
	e.AddProducts(a, b, column, n)
	e.ScaleDifferences(c, a, column, b, n)
	allSingles, narrowed := singles(random, n)
	allWide, wide := draw()
	e.Widen(wide, column, n)
	e.Narrow(narrowed, d, n)
	for range size {
		unsafe.Slice(narrowed, n)[random.IntN(n)] *= 0 // which keeps the sign
	}
	zeros, negative := e.CountZeros(narrowed, n)
	e.Maxima(b, c, n)
	e.Exponentials(d, c, b, a, n)
	var block Block
	for k := range BlockRows {
		_, other := singles(random, n)
		block.Now[k], block.Next[k], block.OnV[k] = bytesOf(unsafe.Slice(other, n)), bytesOf(unsafe.Slice(other, n)), random.NormFloat64()
	}
	e.AddColumns(b, n, &block)
	e.ColumnDots(b, n, &block)
	return slices.Concat(allA, allB, allC, allD, allWide, widened(allSingles...), block.Dots[:], []float64{float64(zeros), float64(negative)})
}

func TestProductsWriteWhatTheirTwinsWriteAndNothingElse(t *testing.T) {
	within := func(share float64) func(a, b float64) bool {
		return func(a, b float64) bool { return math.Abs(a-b) <= share*(1+math.Abs(b)) }
	}
	for name, set := range map[string]*Set{"AVX2": AVX2, "AVX512": AVX512} {
		for size := 1; set != nil && size <= 25; size++ {
			check := func(kind string, run func(*Set) (double, single []float64)) {
				double, single := run(set)
				wantDouble, wantSingle := run(Portable)
				if !slices.EqualFunc(double, wantDouble, within(1e-12)) || !slices.EqualFunc(single, wantSingle, within(1e-4)) {
					t.Errorf("%s differs on %s of size %d", name, kind, size)
				}
			}
			check("float32 rows", func(s *Set) (_, _ []float64) { return exerciseProducts[float32](s.F32, size) })
			check("float64 rows", func(s *Set) (_, _ []float64) { return exerciseProducts[float64](s.F64, size) })
			check("arrays", func(s *Set) (_, _ []float64) { return exerciseElementwise(s.Elementwise, size), nil })
		}
	}
}

// A proof to 1e-14 needs each row's loss to full relative accuracy, however small it is.
func TestTheLogisticLossIsExactFarIntoItsTails(t *testing.T) {
	for name, set := range map[string]*Set{"portable": Portable, "AVX2": AVX2, "AVX512": AVX512} {
		for z := 1e-9; set != nil && z < 690; z *= 1.07 {
			for _, margin := range []float64{0, z, -z} {
				var slope, curvature [Padding]float64
				score, label, weight := [Padding]float64{5: -margin}, [Padding]float64{1, 1, 1, 1, 1, -1, 1, 1}, [Padding]float64{5: 3}
				loss := set.Logistic(&slope[0], &curvature[0], &score[0], &label[0], &weight[0], Padding)
				var unitSlope, unitCurvature [Padding]float64
				weight[5] = 1
				linear, excess := set.UnitLogistic(&unitSlope[0], &unitCurvature[0], &score[0], &label[0], &weight[0], Padding)
				wrong, right := 1/(1+math.Exp(margin)), 1/(1+math.Exp(-margin))
				for i, pair := range [][2]float64{
					{loss, 3 * math.Log1p(math.Exp(-margin))}, {slope[5], 3 * wrong}, {curvature[5], 3 * wrong * right},
					{linear + math.Log1p(excess), math.Log1p(math.Exp(-margin))}, {unitSlope[5], wrong}, {unitCurvature[5], wrong * right},
				} {
					if math.Abs(pair[0]/pair[1]-1) > 2e-15 {
						t.Fatalf("%s at a margin of %v: derivative %d is %v, want %v", name, margin, i%3, pair[0], pair[1])
					}
				}
			}
		}
	}
}

func TestOneLogarithmServesManyRows(t *testing.T) {
	for name, set := range map[string]*Set{"portable": Portable, "AVX2": AVX2, "AVX512": AVX512} {
		for _, spread := range []float64{0, 3, 300} {
			if set == nil {
				continue
			}
			const n = MostUnitRows
			random := rand.New(rand.NewPCG(1, 2))
			var score, label, weight [n]float64
			var got, want [2][n]float64
			for i := range score {
				score[i], label[i], weight[i] = spread*random.NormFloat64(), float64(2*random.IntN(2)-1), float64(min(1, i%50))
			}
			linear, excess := set.UnitLogistic(&got[0][0], &got[1][0], &score[0], &label[0], &weight[0], n)
			loss := logistic(&want[0][0], &want[1][0], &score[0], &label[0], &weight[0], n)
			near := func(a, b float64) bool { return math.Abs(a-b) <= 2e-14*math.Abs(b) }
			if !near(linear+math.Log1p(excess), loss) || !slices.EqualFunc(append(got[0][:], got[1][:]...), append(want[0][:], want[1][:]...), near) {
				t.Errorf("%s, scores of %v: a loss of %v, want %v, or other derivatives", name, spread, linear+math.Log1p(excess), loss)
			}
		}
	}
}

// The generator would silently take registers that AVX2 lacks, and a test on a newer processor would pass.
func TestOnlyTheAVX512RoutinesUseItsRegisters(t *testing.T) {
	assembly, err := os.ReadFile("routines_amd64.s")
	if err != nil {
		t.Fatal(err)
	}
	wide := regexp.MustCompile(`\b([XY](1[6-9]|[23][0-9])|Z[0-9]+|K[0-7])\b`)
	routines := regexp.MustCompile(`(?s)TEXT ·(\w+)(.*?)\n\n// func`).FindAllStringSubmatch(string(assembly), -1)
	using := 0
	for _, routine := range routines {
		register := wide.FindString(routine[2])
		if register != "" && !regexp.MustCompile("AVX512").MatchString(routine[1]) {
			t.Errorf("%s uses %s", routine[1], register)
		} else if register != "" {
			using++
		}
	}
	if using == 0 {
		t.Error("no routine uses AVX-512, so the search finds nothing")
	}
}
