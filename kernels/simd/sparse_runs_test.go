package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

const runRows, runFeatures = 90, 50

// A runForm stores an entry, and picks its routines from a set.
type runForm struct {
	bytes    int
	put      func(x *byte, k int, feature uint32, random *rand.Rand)
	routines func(*Set) Routines
}

func floatForm[T Float](routines func(*Set) Routines) runForm {
	return runForm{int(unsafe.Sizeof(Entry[T]{})), func(x *byte, k int, feature uint32, random *rand.Rand) {
		view[Entry[T]](x, k+1)[k] = Entry[T]{Pair: 2 * feature, Value: T(random.NormFloat64())}
	}, routines}
}

func packedForm(p *Packing, routines func(*Set) Routines) runForm {
	return runForm{p.Bytes, func(x *byte, k int, feature uint32, random *rand.Rand) {
		p.Put(x, k, feature, float64(1+random.Uint32N(min(p.MostValue, 5))))
	}, routines}
}

var runForms = map[string]runForm{
	"float32":    floatForm[float32](func(s *Set) Routines { return s.F32 }),
	"float64":    floatForm[float64](func(s *Set) Routines { return s.F64 }),
	"ones":       packedForm(Ones, func(s *Set) Routines { return s.Ones }),
	"short ones": packedForm(ShortOnes, func(s *Set) Routines { return s.ShortOnes }),
	"counts":     packedForm(Counts, func(s *Set) Routines { return s.Counts }),
}

// rows end just before a page that cannot be read.
func (f runForm) rows(t *testing.T) (data []byte, rows []Row, leading []uint16) {
	random, size := rand.New(rand.NewPCG(5, 6)), 0
	for i := range runRows {
		rows, leading = append(rows, Row{Offset: size, Items: uint32(i % 14), SquaredNorm: 100}), append(leading, uint16(i%14/2))
		size += i % 14 * f.bytes
	}
	const room, spare = 1 << 16, 8
	pages, err := unix.Mmap(-1, 0, 2*room, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil || unix.Mprotect(pages[room:], unix.PROT_NONE) != nil {
		t.Fatal("no guard page: ", err)
	}
	t.Cleanup(func() { _ = unix.Munmap(pages) })
	data = pages[room-size-spare : room]
	for _, row := range rows {
		for k, feature := range random.Perm(runFeatures)[:row.Items] {
			f.put(&data[row.Offset], k, uint32(feature), random)
		}
	}
	return data, rows, leading
}

// exerciseRuns returns the memory that the double-precision routines could reach, and that of the others.
func exerciseRuns(r Routines, data []byte, rows []Row, leading []uint16) (double, single []float64) {
	random := rand.New(rand.NewPCG(7, 8))
	for _, routine := range []RunRoutine{r.SparseDots, r.SparseAdds, r.SquareDots, r.SquareAdds} {
		for variant, front := range []*uint16{nil, nil, &leading[0]} {
			allV, v := guarded(random, runFeatures)
			allNumbers, numbers := guarded(random, runRows)
			routine(numbers, v, &data[0], len(data), &rows[0], front, runRows, variant == 1)
			double = slices.Concat(double, allV, allNumbers)
		}
	}
	const steps = 200
	visits, rates := make([]uint32, steps+VisitsAhead), make([]float64, steps)
	for j := range rates {
		visits[j], rates[j] = random.Uint32N(runRows), random.Float64()
	}
	for _, near := range []int{0, 3} {
		allCells, cells := singles(random, 4*runFeatures)
		d := Descent{
			Cells: (*Cell)(unsafe.Pointer(cells)), Data: &data[0], Rows: &rows[0], Norms: &rows[0].SquaredNorm, NormBytes: 32,
			Near: near, Far: VisitsAhead, Shrink: 0.01, Gain: 0.05, InterceptSquare: 0.5, Scale: 0.9, Drift: -1, Intercept: 2,
		}
		r.SparseQuadraticSteps(&d, &visits[0], &rates[0], steps)
		single = append(append(single, widened(allCells...)...), d.Scale, d.Drift, d.Intercept)
	}
	for vectors := 1; vectors <= MaxGroupVectors; vectors++ {
		row, lanes := rows[vectors], SingleLanes*vectors
		allModel, model := singles(random, lanes*runFeatures)
		allGroup, group := singles(random, lanes)
		_, own := singles(random, runFeatures)
		r.ScatterSingles(model, 2*lanes, &data[row.Offset], int(row.Items), group, vectors, own)
		r.GatherSingles(model, 2*lanes, &data[row.Offset], int(row.Items), group, vectors)
		single = slices.Concat(single, widened(allModel...), widened(allGroup...))
	}
	return double, single
}

func TestRunsWriteWhatTheirTwinsWriteAndReadNothingPastTheRows(t *testing.T) {
	if AVX2 == nil {
		t.Skip("this processor has no AVX2")
	}
	within := func(share float64) func(a, b float64) bool {
		return func(a, b float64) bool { return math.Abs(a-b) <= share*(1+math.Abs(b)) }
	}
	for name, form := range runForms {
		data, rows, leading := form.rows(t)
		double, single := exerciseRuns(form.routines(AVX2), data, rows, leading)
		wantDouble, wantSingle := exerciseRuns(form.routines(Portable), data, rows, leading)
		if !slices.EqualFunc(double, wantDouble, within(1e-12)) || !slices.EqualFunc(single, wantSingle, within(2e-4)) {
			t.Errorf("entries of %s differ", name)
		}
	}
}

// A pass may take some rows in a run and others one by one.
func TestARunGivesTheBitsOfItsRows(t *testing.T) {
	for name, form := range runForms {
		data, rows, _ := form.rows(t)
		for _, set := range slices.DeleteFunc([]*Set{Portable, AVX2}, func(s *Set) bool { return s == nil }) {
			r, scores := form.routines(set), make([]float64, runRows)
			_, v := guarded(rand.New(rand.NewPCG(1, 1)), runFeatures)
			r.SparseDots(&scores[0], v, &data[0], len(data), &rows[0], nil, runRows, true)
			for i, row := range rows {
				x := &data[row.Offset]
				if want := r.SparseDot(v, x, int(row.Items), x, 0, x, 0); scores[i] != want {
					t.Fatalf("%s, row %d: %v, want %v", name, i, scores[i], want)
				}
			}
		}
	}
}
