package simd

import "unsafe"

// dots multiplies v with each of the Next rows.
func dots[T Float | Whole](v *float64, n int, b *Block) {
	for k, row := range b.Next {
		x, sum := view[T](row, n), 0.0
		for i, weight := range unsafe.Slice(v, n) {
			sum += weight * float64(x[i])
		}
		b.Dots[k] = sum
	}
}

// addRows adds OnV times the Now rows to v.
func addRows[T Float | Whole](v *float64, n int, b *Block) {
	sums := unsafe.Slice(v, n)
	x0, x1, x2, x3 := view[T](b.Now[0], n), view[T](b.Now[1], n), view[T](b.Now[2], n), view[T](b.Now[3], n)
	for i := range sums {
		sums[i] += b.OnV[0]*float64(x0[i]) + b.OnV[1]*float64(x1[i]) + b.OnV[2]*float64(x2[i]) + b.OnV[3]*float64(x3[i])
	}
}

// featureOf is the 8 bytes that belong to an entry's feature.
func featureOf(vector *float64, pair uint32) *float64 {
	return (*float64)(unsafe.Add(unsafe.Pointer(vector), 4*uintptr(pair)))
}

// sparseDot returns the product of v and a row of [Entry].
func sparseDot[T Float](v *float64, x *byte, n int, _ *byte, _ int, _ *byte, _ int) (sum float64) {
	for _, e := range view[Entry[T]](x, n) {
		sum += *featureOf(v, e.Pair) * float64(e.Value)
	}
	return sum
}

// sparseAdd adds factor times a row of [Entry] to v.
func sparseAdd[T Float](v *float64, x *byte, n int, _ *byte, _ int, _ *byte, _ int, factor float64) {
	for _, e := range view[Entry[T]](x, n) {
		*featureOf(v, e.Pair) += factor * float64(e.Value)
	}
}

// quadraticStep is [step] in single precision, with OnU[0] times g added to v in
// place of a sum of iterates. v and g must be padded with zeros to a multiple of 16.
func quadraticStep[T Float](v, g *float32, n int, b *Block) {
	model, gradient := unsafe.Slice(v, n), unsafe.Slice(g, n)
	x0, x1, x2, x3 := view[T](b.Now[0], n), view[T](b.Now[1], n), view[T](b.Now[2], n), view[T](b.Now[3], n)
	onG, f0, f1, f2, f3 := float32(b.OnU[0]), float32(b.OnV[0]), float32(b.OnV[1]), float32(b.OnV[2]), float32(b.OnV[3])
	for i := range model {
		model[i] += onG*gradient[i] + f0*float32(x0[i]) + f1*float32(x1[i]) + f2*float32(x2[i]) + f3*float32(x3[i])
	}
	x0, x1, x2, x3 = view[T](b.Next[0], n), view[T](b.Next[1], n), view[T](b.Next[2], n), view[T](b.Next[3], n)
	var d0, d1, d2, d3, g10, g20, g21, g30, g31, g32 float32
	for i, w := range model {
		a0, a1, a2, a3 := float32(x0[i]), float32(x1[i]), float32(x2[i]), float32(x3[i])
		d0, d1, d2, d3 = d0+w*a0, d1+w*a1, d2+w*a2, d3+w*a3
		g10, g20, g21, g30, g31, g32 = g10+a1*a0, g20+a2*a0, g21+a2*a1, g30+a3*a0, g31+a3*a1, g32+a3*a2
	}
	b.Dots = [...]float64{float64(d0), float64(d1), float64(d2), float64(d3)}
	b.Gram = [...]float64{float64(g10), float64(g20), float64(g21), float64(g30), float64(g31), float64(g32)}
}
