package simd

import "unsafe"

func view[T any](data *byte, n int) []T { return unsafe.Slice((*T)(unsafe.Pointer(data)), n) }

// dot returns the sum of v[i]*x[i].
func dot[T Float](v *float64, x, _ *byte, n int) float64 {
	row, sum := view[T](x, n), 0.0
	for i, weight := range unsafe.Slice(v, n) {
		sum += weight * float64(row[i])
	}
	return sum
}

// step adds r*x to v and q*x to u, and returns the new v's product with next.
func step[T Float](v, u *float64, x, next, _ *byte, n int, r, q float64) float64 {
	model, total, following := unsafe.Slice(v, n), unsafe.Slice(u, n), view[T](next, n)
	sum := 0.0
	for i, value := range view[T](x, n) {
		model[i] += r * float64(value)
		total[i] += q * float64(value)
		sum += model[i] * float64(following[i])
	}
	return sum
}

// sparseStep is [step] for rows of [Entry], with v[i] and u[i] side by side in
// pairs so that they share a cache line.
func sparseStep[T Float](pairs *float64, x *byte, n int, next *byte, nextN int, _ *byte, _ int, r, q float64) float64 {
	pair := func(index uint32) *[2]float64 {
		return (*[2]float64)(unsafe.Add(unsafe.Pointer(pairs), 16*uintptr(index)))
	}
	for _, e := range view[Entry[T]](x, n) {
		vu := pair(e.Index)
		vu[0] += r * float64(e.Value)
		vu[1] += q * float64(e.Value)
	}
	sum := 0.0
	for _, e := range view[Entry[T]](next, nextN) {
		sum += pair(e.Index)[0] * float64(e.Value)
	}
	return sum
}
