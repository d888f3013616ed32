package kernels

import (
	"math"
	"runtime"
	"slices"
	"unsafe"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/sys/pages"
	"localsgd/kernels/simd"
)

// Precision is the number of bits that a row's values are stored in. Models are
// always float64.
type Precision int

// The precisions.
const (
	Float32 Precision = 32
	Float64 Precision = 64
)

// Layout says how rows are stored.
type Layout struct {
	Features  int
	Precision Precision
	// Sparse rows store an index with each non-zero; dense rows store every value.
	Sparse bool
}

// Bytes is the memory that [NewRows] needs. Only sparse layouts use nonzeros.
func (l Layout) Bytes(rows, nonzeros int) int {
	return l.valueBytes(rows, nonzeros) + rows*int(unsafe.Sizeof(rowInfo{}))
}

func (l Layout) valueBytes(rows, nonzeros int) int {
	if l.Sparse {
		return nonzeros * l.itemBytes()
	}
	return rows * l.stride() * l.itemBytes()
}

// itemBytes is the size of a dense value, or of a sparse index and value.
func (l Layout) itemBytes() int {
	if l.Sparse {
		return int(l.Precision) / 4
	}
	return int(l.Precision) / 8
}

// stride is a dense row's length, padded with zeros to whole vectors.
func (l Layout) stride() int {
	return max(1, (l.Features+simd.Padding-1)/simd.Padding) * simd.Padding
}

// Rows is a table of labelled, weighted rows. Once filled it may be shared
// between goroutines.
type Rows struct {
	layout Layout
	info   []rowInfo
	data   []byte
	memory *pages.Mapping // holds info and data
	used   int            // bytes of data that sparse rows have taken
	extras simd.Extras
}

type rowInfo = simd.RowInfo

func init() {
	simd.TableOf = func(rows any) simd.Table {
		r := rows.(*Rows)
		return simd.Table{Info: r.info, Data: r.data, Extras: &r.extras}
	}
	simd.RowsOf = func(layout any, t simd.Table) any {
		return &Rows{layout: layout.(Layout), info: t.Info, data: t.Data, extras: *t.Extras}
	}
	simd.Rewind = func(rows any) { rows.(*Rows).used = 0 }
}

func (r *Rows) spilled() bool { return r.extras.Spilled != nil }

// reach announces a read of a spilled row.
func (r *Rows) reach(row int) { simd.Table{Info: r.info, Extras: &r.extras}.Reach(row) }

// NewRows makes room for rows, which all start empty, with label and weight 0.
// For a sparse layout, nonzeros bounds their total over all rows.
func NewRows(layout Layout, rows, nonzeros int) *Rows {
	if layout.Precision != Float32 && layout.Precision != Float64 {
		panic("kernels: precision must be 32 or 64")
	}
	if layout.Features < 0 || layout.Features > math.MaxInt32 {
		panic("kernels: the number of features must be below 2^31")
	}
	// The spare line gives an empty last row an address.
	const line = 64
	dataBytes := (layout.valueBytes(rows, nonzeros) + line) &^ (line - 1)
	r := &Rows{layout: layout, memory: pages.Map(dataBytes + line + rows*int(unsafe.Sizeof(rowInfo{})))}
	r.data, r.info = r.memory.Data[:dataBytes], unsafe.Slice((*rowInfo)(unsafe.Pointer(&r.memory.Data[dataBytes])), rows)
	if !layout.Sparse {
		for i := range r.info {
			r.info[i] = rowInfo{Offset: layout.valueBytes(i, 0), Items: uint32(layout.stride())}
		}
	}
	return r
}

// Layout is the layout that the rows were made with.
func (r *Rows) Layout() Layout { return r.layout }

// Len is the number of rows.
func (r *Rows) Len() int { return len(r.info) }

// Label is row i's label.
func (r *Rows) Label(i int) float64 { return r.describe(i).Label }

// Weight is the factor on row i's loss.
func (r *Rows) Weight(i int) float64 { return r.describe(i).Weight }

// SquaredNorm is the sum of row i's squared values, to float32 accuracy.
func (r *Rows) SquaredNorm(i int) float64 { return float64(r.describe(i).SquaredNorm) }

func (r *Rows) describe(i int) rowInfo {
	info := r.info[i]
	runtime.KeepAlive(r) // the memory goes when r does
	return info
}

// Set stores row i. Value k belongs to feature index[k], or to feature k if index
// is nil; no feature may repeat. Each Set of a sparse row takes new room.
func (r *Rows) Set(i int, label, weight float64, index []uint32, values []float64) {
	if index == nil && len(values) > r.layout.Features || index != nil && len(index) != len(values) {
		panic("kernels: a row's values do not match its features")
	}
	for _, feature := range index {
		if int(feature) >= r.layout.Features {
			panic("kernels: feature index out of range")
		}
	}
	info := &r.info[i]
	info.Label, info.Weight = label, weight
	if r.layout.Sparse {
		info.Offset, info.Items = r.used, uint32(len(values))
		r.used += len(values) * r.layout.itemBytes()
		if r.used >= len(r.data) {
			panic("kernels: more non-zeros than the rows were made for")
		}
	}
	if r.layout.Precision == Float32 {
		store[float32](r, info, index, values)
	} else {
		store[float64](r, info, index, values)
	}
	runtime.KeepAlive(r)
}

func store[T simd.Float](r *Rows, info *rowInfo, index []uint32, values []float64) {
	switch {
	case r.layout.Sparse:
		entries := items[simd.Entry[T]](r, info)
		for k, value := range values {
			entries[k] = simd.Entry[T]{Pair: 2 * uint32(k), Value: T(value)}
		}
		for k, feature := range index {
			entries[k].Pair = 2 * feature
		}
	case index == nil:
		row := items[T](r, info)
		clear(row[len(values):])
		simd.Convert(row, values)
	default:
		row := items[T](r, info)
		clear(row)
		for k, feature := range index {
			row[feature] = T(values[k])
		}
	}
	info.SquaredNorm = float32(floats.Dot(values, values))
}

// Row appends row i's features and stored values to the slices and returns them.
// A dense row yields every feature.
func (r *Rows) Row(i int, index []uint32, values []float64) ([]uint32, []float64) {
	defer runtime.KeepAlive(r)
	if r.spilled() {
		r.reach(i)
	}
	if r.layout.Precision == Float32 {
		return load[float32](r, &r.info[i], index, values)
	}
	return load[float64](r, &r.info[i], index, values)
}

func load[T simd.Float](r *Rows, info *rowInfo, index []uint32, values []float64) ([]uint32, []float64) {
	if r.layout.Sparse {
		for _, e := range items[simd.Entry[T]](r, info) {
			index, values = append(index, uint32(e.Feature())), append(values, float64(e.Value))
		}
		return index, values
	}
	n := r.layout.Features
	index, values = slices.Grow(index, n)[:len(index)+n], slices.Grow(values, n)[:len(values)+n]
	features, widened := index[len(index)-n:][:n], values[len(values)-n:][:n]
	for k, value := range items[T](r, info)[:n] {
		features[k], widened[k] = uint32(k), float64(value)
	}
	return index, values
}

// widen copies a dense row, padding included, into float64s for BLAS.
func (r *Rows) widen(to []float64, info *rowInfo) {
	if r.layout.Precision == Float32 {
		simd.Convert(to, items[float32](r, info))
	} else {
		copy(to, items[float64](r, info))
	}
}

func (r *Rows) address(info *rowInfo) *byte { return &r.data[info.Offset] }

func items[T any](r *Rows, info *rowInfo) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(r.address(info))), info.Items)
}
