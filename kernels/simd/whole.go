package simd

import (
	"math"
	"unsafe"
)

// Whole is a type in which a dense row holds small whole numbers, before they are scaled.
type Whole interface{ uint8 | int16 }

// An Expansion writes (x - centre) * factor for a row of n whole numbers, and prefetches the later row.
type Expansion[To, Arithmetic Float] func(to *To, x *byte, n int, centre, factor *Arithmetic, later *byte)

// WholeRoutines work on dense rows of one [Whole] type. Their n is a positive multiple of [Padding].
type WholeRoutines struct {
	// Dots and AddRows are those of [Routines], on the numbers as they are stored.
	Dots, AddRows func(v *float64, n int, block *Block)
	// InSingles is the fastest expansion. ToSingles rounds only once.
	InSingles Expansion[float32, float32]
	ToSingles Expansion[float32, float64]
	// ThroughSingles gives the values of ToSingles, and ToDoubles does not round them to float32.
	ThroughSingles, ToDoubles Expansion[float64, float64]
	// Contract is [Contract].
	Contract func(to *byte, values *float64, n int, centre, inverse *float64) (worst float64)

	// These may be nil. Each does what an expansion and then the same set's routine for floats do, with no copy.
	// Step takes the numbers as they are stored, and QuadraticStep scales them as InSingles does.
	Step          func(v, u *float64, n int, block *Block)
	QuadraticStep func(v, g *float32, n int, block *Block, centre, factor *float32)
}

func portableWhole[T Whole]() WholeRoutines {
	return WholeRoutines{
		dots[T], addRows[T], Expand[T, float32, float32, float32], Expand[T, float32, float32, float64],
		Expand[T, float32, float64, float64], Expand[T, float64, float64, float64], Contract[T], nil, nil,
	}
}

// Expand is the plain [Expansion], for any n.
func Expand[T Whole, Rounded, To, Arithmetic Float](to *To, x *byte, n int, centre, factor *Arithmetic, _ *byte) {
	values, centres, factors := unsafe.Slice(to, n), unsafe.Slice(centre, n), unsafe.Slice(factor, n)
	for i, number := range view[T](x, n) {
		values[i] = To(Rounded((Arithmetic(number) - centres[i]) * factors[i]))
	}
}

// Contract undoes an expansion: it stores the whole number nearest to each value * inverse + centre.
// It returns the largest distance between the two, which for a value that the type cannot hold is not small.
func Contract[T Whole](to *byte, values *float64, n int, centre, inverse *float64) (worst float64) {
	numbers, centres, inverses := view[T](to, n), unsafe.Slice(centre, n), unsafe.Slice(inverse, n)
	for i, value := range unsafe.Slice(values, n) {
		unscaled := value*inverses[i] + centres[i]
		numbers[i] = T(int32(math.RoundToEven(unscaled)))
		worst = max(worst, math.Abs(unscaled-float64(numbers[i])))
	}
	return worst
}

// WidenBytes copies whole numbers to floats.
func WidenBytes[To Float](to []To, from []uint8) {
	to, done := to[:len(from)], 0
	for n := 0; len(from)-done >= Padding; done += n {
		n = min(len(identity.zeros), (len(from)-done)&^(Padding-1))
		if x := &from[done]; unsafe.Sizeof(To(0)) == 4 {
			Fastest.Uint8.InSingles((*float32)(unsafe.Pointer(&to[done])), x, n, &identity.zeros32[0], &identity.ones32[0], x)
		} else {
			Fastest.Uint8.ToDoubles((*float64)(unsafe.Pointer(&to[done])), x, n, &identity.zeros[0], &identity.ones[0], x)
		}
	}
	for i := done; i < len(from); i++ {
		to[i] = To(from[i])
	}
}

// identity holds centres and factors that change nothing.
var identity = func() (id struct {
	zeros, ones     [256]float64
	zeros32, ones32 [256]float32
}) {
	for i := range id.ones {
		id.ones[i], id.ones32[i] = 1, 1
	}
	return id
}()
