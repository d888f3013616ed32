// Package rows stores labelled, weighted rows in the form that the kernels read, in memory or spilled to a file.
package rows

import (
	"math"
	"runtime"
	"slices"
	"unsafe"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/sys/pages"
	"localsgd/kernels/rows/spill"
	"localsgd/kernels/simd"
)

// Shard is one worker's rows. Once filled it may be shared between goroutines.
type Shard struct {
	// Info and Data are for kernels that read in place. They are valid only while the shard is alive.
	Info []Info
	Data []byte
	// Spilled is set if Data is a mapped file, whose readers must call [Shard.Reach].
	Spilled *spill.Rows
	// Offsets, if not nil, are added to the rows' scores by package objective.
	Offsets []float64
	// Folds, if not nil, say which fit of a cross-validation holds each row out.
	Folds []uint16
	// Leading, if not nil, counts the entries at the front of each sparse row whose features are the first few.
	Leading []uint16

	layout    Layout
	itemBytes int
	packing   *simd.Packing
	leading   uint32         // how many features are leading ones
	memory    *pages.Mapping // holds Info and Data, unless they are spilled
	used      int            // bytes of Data that sparse rows have taken
	// A spilled shard lays each row out in staged, and then writes it to out.
	out    *spill.Writer
	staged []byte
}

// Info describes a row.
type Info = simd.Row

// InfoBytes is the memory that a row takes beside its values.
const InfoBytes = int(unsafe.Sizeof(Info{}))

// New makes room for rows, which all start empty, with label and weight 0.
// For a sparse layout, nonzeros bounds their total over all rows.
func New(layout Layout, rows, nonzeros int) *Shard {
	if layout.Precision != Float32 && layout.Precision != Float64 {
		panic("rows: precision must be 32 or 64")
	}
	if layout.Features < 0 || layout.Features > math.MaxInt32 {
		panic("rows: the number of features must be below 2^31")
	}
	if whole := layout.Form == Uint8 || layout.Form == Int16; whole != (layout.Scaling != nil) || whole && layout.Sparse {
		panic("rows: dense whole numbers need a scaling, and nothing else takes one")
	}
	if p := layout.packing(); p != nil && (!layout.Sparse || layout.Features > p.MostFeatures) {
		panic("rows: packed entries are for sparse rows, and do not hold so many features")
	}
	room := layout.Room(rows, nonzeros)
	r := &Shard{layout: layout, itemBytes: layout.ItemBytes(), memory: pages.Map(room + cacheLine + rows*InfoBytes)}
	r.Data, r.Info = r.memory.Data[:room], unsafe.Slice((*Info)(unsafe.Pointer(&r.memory.Data[room])), rows)
	r.prepare()
	return r
}

// NewSpilled is [New] for rows that take [Layout.Room] bytes of a mapped file, from start on.
// They can be read once out has been flushed.
func NewSpilled(layout Layout, rows, nonzeros int, file *spill.Mapping, start int, out *spill.Writer) *Shard {
	room := layout.Room(rows, nonzeros)
	r := &Shard{layout: layout, itemBytes: layout.ItemBytes(), Info: make([]Info, rows), Data: file.Data[start:][:room], out: out}
	r.Spilled = &spill.Rows{Mapping: file, Start: start, ItemBytes: layout.ItemBytes(), BlockRows: max(1, spill.BlockBytes*rows/room)}
	r.prepare()
	return r
}

// prepare gives dense rows their places.
func (r *Shard) prepare() {
	r.packing = r.layout.packing()
	size, items := r.layout.ValueBytes(1, 0), uint32(r.layout.Stride())
	for i := 0; !r.layout.Sparse && i < len(r.Info); i++ {
		r.Info[i] = Info{Offset: i * size, Items: items}
	}
}

// Layout is the layout that the rows were made with.
func (r *Shard) Layout() Layout { return r.layout }

// Len is the number of rows.
func (r *Shard) Len() int { return len(r.Info) }

// Label is row i's label.
func (r *Shard) Label(i int) float64 { return r.describe(i).Label }

// Weight is the factor on row i's loss.
func (r *Shard) Weight(i int) float64 { return r.describe(i).Weight }

// SquaredNorm is the sum of row i's squared values, to float32 accuracy.
func (r *Shard) SquaredNorm(i int) float64 { return float64(r.describe(i).SquaredNorm) }

func (r *Shard) describe(i int) Info {
	info := r.Info[i]
	runtime.KeepAlive(r) // the memory goes when r does
	return info
}

// Set stores row i. Value k belongs to feature index[k], or to feature k if index
// is nil; no feature may repeat. Each Set of a sparse row takes new room.
// The values are the scaled ones, and must be such as the layout's form holds.
func (r *Shard) Set(i int, label, weight float64, index []uint32, values []float64) {
	if index == nil && len(values) > r.layout.Features || index != nil && len(index) != len(values) {
		panic("rows: a row's values do not match its features")
	}
	info, to := r.beginRow(i, label, weight, index, len(values))
	switch {
	case r.packing != nil:
		storePacked(r.packing, to, index, values)
	case r.layout.Scaling != nil:
		r.layout.storeWhole(to, index, values)
	case r.layout.Precision == Float32:
		store[float32](r.layout, to, index, values)
	default:
		store[float64](r.layout, to, index, values)
	}
	r.endRow(info, floats.Dot(values, values))
}

// SetOnes is [Shard.Set] for a row of packed entries whose values are all 1.
func (r *Shard) SetOnes(i int, label, weight float64, index []uint32) {
	info, to := r.beginRow(i, label, weight, index, len(index))
	r.packing.PutOnes(to, index)
	r.endRow(info, float64(len(index)))
}

// beginRow describes a row of so many values, and returns where they are to be put.
func (r *Shard) beginRow(i int, label, weight float64, index []uint32, values int) (info *Info, to *byte) {
	for _, feature := range index {
		if int(feature) >= r.layout.Features {
			panic("rows: feature index out of range")
		}
	}
	info = &r.Info[i]
	info.Label, info.Weight = label, weight
	if r.layout.Sparse {
		info.Offset, info.Items = r.used, uint32(values)
		r.used += values * r.itemBytes
		if r.used >= len(r.Data) {
			panic("rows: more non-zeros than the rows were made for")
		}
	}
	if r.out == nil {
		return info, r.Address(info)
	}
	r.staged = slices.Grow(r.staged[:0], int(info.Items)*r.itemBytes+cacheLine)
	return info, unsafe.SliceData(r.staged)
}

func (r *Shard) endRow(info *Info, squaredNorm float64) {
	info.SquaredNorm = float32(squaredNorm)
	if r.out != nil {
		r.out.Write(r.staged[:int(info.Items)*r.itemBytes], int64(r.Spilled.Start+info.Offset))
	}
	runtime.KeepAlive(r)
}

func store[T simd.Float](layout Layout, to *byte, index []uint32, values []float64) {
	if layout.Sparse {
		entries := unsafe.Slice((*simd.Entry[T])(unsafe.Pointer(to)), len(values))
		for k, value := range values {
			entries[k] = simd.Entry[T]{Pair: 2 * uint32(k), Value: T(value)}
		}
		for k, feature := range index {
			entries[k].Pair = 2 * feature
		}
		return
	}
	row := unsafe.Slice((*T)(unsafe.Pointer(to)), layout.Stride())
	if index == nil {
		clear(row[len(values):])
		simd.Convert(row, values)
		return
	}
	clear(row)
	for k, feature := range index {
		row[feature] = T(values[k])
	}
}

// Row appends row i's features and stored values to the slices and returns them.
// A dense row yields every feature.
func (r *Shard) Row(i int, index []uint32, values []float64) ([]uint32, []float64) {
	r.Reach(i)
	return r.Unpack(&r.Info[i], index, values)
}

// Unpack is [Shard.Row] for a row that has been reached. A sparse one may be cut short.
func (r *Shard) Unpack(row *Info, index []uint32, values []float64) ([]uint32, []float64) {
	defer runtime.KeepAlive(r)
	if r.packing != nil {
		p, x := *r.packing, r.Address(row)
		for k := range int(row.Items) {
			pair, value := p.At(x, k)
			index, values = append(index, pair/2), append(values, value)
		}
		return index, values
	}
	if r.layout.Precision == Float32 {
		return load[float32](r, row, index, values)
	}
	return load[float64](r, row, index, values)
}

func load[T simd.Float](r *Shard, info *Info, index []uint32, values []float64) ([]uint32, []float64) {
	if r.layout.Sparse {
		for _, e := range Items[simd.Entry[T]](r, info) {
			index, values = append(index, uint32(e.Feature())), append(values, float64(e.Value))
		}
		return index, values
	}
	n := r.layout.Features
	index, values = slices.Grow(index, n)[:len(index)+n], slices.Grow(values, n)[:len(values)+n]
	for k := range index[len(index)-n:] {
		index[len(index)-n+k] = uint32(k)
	}
	r.Widen(values[len(values)-n:], info)
	return index, values
}
