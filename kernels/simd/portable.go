package simd

import "unsafe"

func view[T any](data *byte, n int) []T { return unsafe.Slice((*T)(unsafe.Pointer(data)), n) }

// step adds the Now rows to v and u, and multiplies the Next rows with the new v
// and with each other.
func step[T Float](v, u *float64, n int, b *Block) {
	model, total := unsafe.Slice(v, n), unsafe.Slice(u, n)
	x0, x1, x2, x3 := view[T](b.Now[0], n), view[T](b.Now[1], n), view[T](b.Now[2], n), view[T](b.Now[3], n)
	for i := range model {
		a0, a1, a2, a3 := float64(x0[i]), float64(x1[i]), float64(x2[i]), float64(x3[i])
		model[i] += b.OnV[0]*a0 + b.OnV[1]*a1 + b.OnV[2]*a2 + b.OnV[3]*a3
		total[i] += b.OnU[0]*a0 + b.OnU[1]*a1 + b.OnU[2]*a2 + b.OnU[3]*a3
	}
	x0, x1, x2, x3 = view[T](b.Next[0], n), view[T](b.Next[1], n), view[T](b.Next[2], n), view[T](b.Next[3], n)
	var d0, d1, d2, d3, g10, g20, g21, g30, g31, g32 float64
	for i, w := range model {
		a0, a1, a2, a3 := float64(x0[i]), float64(x1[i]), float64(x2[i]), float64(x3[i])
		d0, d1, d2, d3 = d0+w*a0, d1+w*a1, d2+w*a2, d3+w*a3
		g10, g20, g21, g30, g31, g32 = g10+a1*a0, g20+a2*a0, g21+a2*a1, g30+a3*a0, g31+a3*a1, g32+a3*a2
	}
	b.Dots, b.Gram = [...]float64{d0, d1, d2, d3}, [...]float64{g10, g20, g21, g30, g31, g32}
}

// sparseStep adds r*x to v and q*x to u, and returns the new v's product with
// next. Rows are made of [Entry]; v[i] and u[i] lie side by side in pairs, so
// that they share a cache line.
func sparseStep[T Float](pairs *float64, x *byte, n int, next *byte, nextN int, _ *byte, _ int, _ *byte, _ int, _ *byte, r, q float64) float64 {
	pair := func(at uint32) *[2]float64 {
		return (*[2]float64)(unsafe.Add(unsafe.Pointer(pairs), 8*uintptr(at)))
	}
	for _, e := range view[Entry[T]](x, n) {
		vu := pair(e.Pair)
		vu[0] += r * float64(e.Value)
		vu[1] += q * float64(e.Value)
	}
	sum := 0.0
	for _, e := range view[Entry[T]](next, nextN) {
		sum += pair(e.Pair)[0] * float64(e.Value)
	}
	return sum
}

func groupOf(model *float64, pairBytes int, pair uint32, n int) []float64 {
	return unsafe.Slice((*float64)(unsafe.Add(unsafe.Pointer(model), int(pair)*pairBytes)), n)
}

// gatherGroup sets scores to the sum of each entry's value times its group.
func gatherGroup[T Float](model *float64, pairBytes int, x *byte, n int, scores *float64, vectors int) {
	sums := unsafe.Slice(scores, GroupLanes*vectors)
	clear(sums)
	for _, e := range view[Entry[T]](x, n) {
		for k, weight := range groupOf(model, pairBytes, e.Pair, len(sums)) {
			sums[k] += float64(e.Value) * weight
		}
	}
}

// scatterGroup adds each entry's value times factors to its group.
func scatterGroup[T Float](model *float64, pairBytes int, x *byte, n int, factors *float64, vectors int) {
	for _, e := range view[Entry[T]](x, n) {
		weights := groupOf(model, pairBytes, e.Pair, GroupLanes*vectors)
		for k, factor := range unsafe.Slice(factors, len(weights)) {
			weights[k] += float64(e.Value) * factor
		}
	}
}
