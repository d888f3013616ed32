package rows

import (
	"slices"
	"unsafe"

	"localsgd/internal/sys/pages"
	"localsgd/kernels/simd"
)

// Scaling turns the whole number x that a dense row stores for feature j into its value, (x - Centre[j]) * Factor[j].
type Scaling struct {
	// Centre and Factor are as long as a padded row.
	Centre, Factor     []float64
	inverse            []float64
	centre32, factor32 []float32
	// exactInSingles says that float32 arithmetic rounds a value only once.
	exactInSingles bool
	// identity says that the values are the numbers themselves.
	identity bool
}

// Scaled returns the layout with a scaling, which whole numbers must have. A nil slice leaves its part out.
func (l Layout) Scaled(centre, factor []float64) Layout {
	n := l.Stride()
	s := &Scaling{
		Centre: pages.Make[float64](n), Factor: pages.Make[float64](n), inverse: make([]float64, n),
		centre32: pages.Make[float32](n), factor32: pages.Make[float32](n), exactInSingles: true, identity: true,
	}
	copy(s.Centre, centre)
	copy(s.Factor, slices.Repeat([]float64{1}, n))
	copy(s.Factor, factor)
	for j := range n {
		s.inverse[j], s.centre32[j], s.factor32[j] = 1/s.Factor[j], float32(s.Centre[j]), float32(s.Factor[j])
		s.exactInSingles = s.exactInSingles && s.Factor[j] == 1 && float64(s.centre32[j]) == s.Centre[j]
		s.identity = s.identity && s.Factor[j] == 1 && s.Centre[j] == 0
	}
	l.Scaling = s
	return l
}

// WholeRoutines picks those of a set that read this layout's whole numbers.
func (l Layout) WholeRoutines(set *simd.Set) *simd.WholeRoutines {
	if l.Form == Uint8 {
		return &set.Uint8
	}
	return &set.Int16
}

// widenWhole gives the first len(to) values of a row, with the bits that a row of floats would hold.
func (l Layout) widenWhole(to []float64, x *byte) {
	s, vectors := l.Scaling, len(to)&^(simd.Padding-1)
	expand := func(set *simd.Set, first, end int) {
		routine := l.WholeRoutines(set).ToDoubles
		if l.Precision == Float32 {
			routine = l.WholeRoutines(set).ThroughSingles
		}
		if first < end {
			routine(&to[first], l.item(x, first), end-first, &s.Centre[first], &s.Factor[first], x)
		}
	}
	expand(simd.Fastest, 0, vectors)
	expand(simd.Portable, vectors, len(to))
}

func (l Layout) item(row *byte, k int) *byte {
	return (*byte)(unsafe.Add(unsafe.Pointer(row), k*l.ItemBytes()))
}

// storeWhole finds again the whole numbers that some scaled values came from.
func (l Layout) storeWhole(to *byte, index []uint32, values []float64) {
	if len(values) < l.Features || index != nil {
		all := make([]float64, l.Stride())
		store[float64](l, &pages.Bytes(all)[0], index, values)
		values = all[:l.Features]
	}
	s, vectors, worst := l.Scaling, len(values)&^(simd.Padding-1), 0.0
	contract := func(set *simd.Set, first, end int) {
		if first < end {
			worst = max(worst, l.WholeRoutines(set).Contract(l.item(to, first), &values[first], end-first, &s.Centre[first], &s.inverse[first]))
		}
	}
	contract(simd.Fastest, 0, vectors)
	contract(simd.Portable, vectors, len(values))
	clear(unsafe.Slice(to, l.Stride()*l.ItemBytes())[len(values)*l.ItemBytes():])
	// A value that has been through a float32 is off by less than this, even at 2^16 from its centre.
	const rounding = 1.0 / 128
	if !(worst < rounding) {
		panic("rows: a value is not one of the layout's whole numbers")
	}
}
