package rows

import (
	"sync"
	"unsafe"

	"localsgd/internal/sys/pages"
	"localsgd/kernels/simd"
)

// Reader shows dense rows to the routines of [Layout.Routines], which take floats. Floats are read where they lie. Whole
// numbers are scaled into a buffer that stays in the cache, where they serve every output, with the bits that a row of floats
// would hold. The zero Reader is ready for use. It is not safe for concurrent use.
type Reader struct {
	// inPlace is for a routine that reads whole numbers itself.
	inPlace bool
	// rough allows a second rounding to float32, which is faster where features have factors.
	rough bool
	// buffer holds two blocks of rows, and half is the one that was filled last.
	buffer *[]byte
	half   int
}

// buffers are shared, since there may be thousands of workers to a thread.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Release ends the validity of the rows that have been shown. The Reader may be used again.
func (r *Reader) Release() {
	if r.buffer != nil {
		buffers.Put(r.buffer)
		r.buffer = nil
	}
}

// Next points a block's Next at four rows, and arranges for the four later ones to be prefetched.
// The rows of the call before stay valid.
func (r *Reader) Next(b *simd.Block, shard *Shard, next, later *[simd.BlockRows]Info) {
	for k := range simd.BlockRows {
		b.Next[k], b.Later[k] = &shard.Data[next[k].Offset], &shard.Data[later[k].Offset]
	}
	r.Expand(b, shard)
}

// Expand is [Reader.Next] for a block whose Next and Later already hold the addresses of rows.
func (r *Reader) Expand(b *simd.Block, shard *Shard) {
	if shard.layout.Scaling != nil && !r.inPlace {
		r.expand(b, &shard.layout)
	}
}

func (r *Reader) expand(b *simd.Block, l *Layout) {
	s, n, routines := l.Scaling, l.Stride(), l.WholeRoutines(simd.Fastest)
	size := n * int(l.Precision) / 8
	if r.buffer == nil {
		r.buffer = buffers.Get().(*[]byte)
	}
	if len(*r.buffer) < 2*simd.BlockRows*size {
		*r.buffer = pages.Bytes(pages.Make[float64](simd.BlockRows * size / 4))
	}
	r.half ^= 1
	for k, x := range b.Next {
		to := unsafe.Pointer(&(*r.buffer)[(r.half*simd.BlockRows+k)*size])
		switch {
		case l.Precision == Float64:
			routines.ToDoubles((*float64)(to), x, n, &s.Centre[0], &s.Factor[0], b.Later[k])
		case s.exactInSingles || r.rough:
			routines.InSingles((*float32)(to), x, n, &s.centre32[0], &s.factor32[0], b.Later[k])
		default:
			routines.ToSingles((*float32)(to), x, n, &s.Centre[0], &s.Factor[0], b.Later[k])
		}
		b.Next[k] = (*byte)(to)
	}
	b.Later = b.Next // the routines would fetch as many bytes as floats take
}

// DenseStep returns the routine for plain steps on dense rows, and the reader that it needs.
// Rows that serve one output, and have no scaling, are read as they are stored.
func (l Layout) DenseStep(set *simd.Set, outputs int) (func(v, u *float64, n int, block *simd.Block), Reader) {
	if direct := l.WholeRoutines(set).Step; l.Scaling != nil && l.Scaling.identity && outputs == 1 && direct != nil {
		return direct, Reader{inPlace: true}
	}
	return l.Routines(set).Step, Reader{}
}

// QuadraticStep is [Layout.DenseStep] for steps on a quadratic, which need not keep a float's every bit.
func (l Layout) QuadraticStep(set *simd.Set, outputs int) (func(v, g *float32, n int, block *simd.Block), Reader) {
	if s, direct := l.Scaling, l.WholeRoutines(set).QuadraticStep; s != nil && outputs == 1 && direct != nil {
		return func(v, g *float32, n int, b *simd.Block) { direct(v, g, n, b, &s.centre32[0], &s.factor32[0]) }, Reader{inPlace: true}
	}
	return l.Routines(set).QuadraticStep, Reader{rough: true}
}
