package simd

import (
	"math"
	"unsafe"
)

// Moments describe a column: how many of its values are not zero, their sum, the sum of
// their squares and the largest magnitude.
type Moments struct{ Present, Sum, Squares, Largest float64 }

// add has no branch, since a wrong guess would stop the misses of later values from overlapping.
func (m *Moments) add(value float64) {
	const one = 0x3ff << 52
	magnitude := math.Float64bits(value) &^ (1 << 63)
	m.Present += math.Float64frombits(uint64(-int64(magnitude)>>63) & one)
	m.Sum += value
	m.Squares += float64(value * value)
	m.Largest = math.Float64frombits(max(math.Float64bits(m.Largest), magnitude))
}

// AddMoments adds each value to the column that index names, or with no index to the
// columns in turn. The indices must rise.
func AddMoments[T Float](columns []Moments, values []T, index []uint32) {
	n := len(values)
	if n == 0 {
		return
	}
	last, routine := n-1, Fastest.AddMoments
	if index != nil {
		last, routine = int(index[n-1]), Fastest.ScatterMoments
	}
	_ = columns[last]
	if unsafe.Sizeof(values[0]) == 4 {
		routine(&columns[0], (*float32)(unsafe.Pointer(&values[0])), unsafe.SliceData(index), n)
	} else {
		addMoments(&columns[0], &values[0], unsafe.SliceData(index), n)
	}
}

// addMoments is [AddMoments].
func addMoments[T Float](columns *Moments, x *T, index *uint32, n int) {
	values := unsafe.Slice(x, n)
	if index == nil {
		all := unsafe.Slice(columns, n)
		for k, value := range values {
			all[k].add(float64(value))
		}
		return
	}
	for k, column := range unsafe.Slice(index, n) {
		(*Moments)(unsafe.Add(unsafe.Pointer(columns), uintptr(column)*unsafe.Sizeof(*columns))).add(float64(values[k]))
	}
}

// MagnitudeRange returns the bits of the least and the greatest magnitude. A NaN's are above infinity's.
func MagnitudeRange(x []float32) (least, most uint32) {
	whole := len(x) &^ (Padding - 1)
	least, most = magnitudeRange(unsafe.SliceData(x[whole:]), len(x)-whole)
	if whole > 0 {
		low, high := Fastest.MagnitudeRange(&x[0], whole)
		least, most = min(least, low), max(most, high)
	}
	return least, most
}

// magnitudeRange is [MagnitudeRange].
func magnitudeRange(x *float32, n int) (least, most uint32) {
	least = math.MaxUint32
	for _, value := range unsafe.Slice(x, n) {
		magnitude := math.Float32bits(value) &^ (1 << 31)
		least, most = min(least, magnitude), max(most, magnitude)
	}
	return least, most
}
