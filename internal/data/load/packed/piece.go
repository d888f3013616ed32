package packed

import (
	"hash/maphash"
	"sync"

	"localsgd/internal/data/source"
	"localsgd/internal/sys/pages"
	"localsgd/kernels/rows/spill"
	"localsgd/kernels/simd"
)

// Piece holds the rows of one piece of the input.
type Piece struct {
	Span source.Span
	// Rows counts them, and FirstRow is the number of the first among the rows of all ranks.
	Rows, FirstRow int64
	// HeldOut marks the rows that are not trained on, and is nil if no piece has any.
	// HeldBefore counts those of all earlier pieces.
	HeldOut    []bool
	HeldBefore int64
	// Times has each row's, if a column gives them.
	Times []float64
	// Groups has each row's, if they are to be kept.
	Groups []uint64
	// Names are the text labels of the thread that staged it.
	Names *LabelNames
	// Rewrite, if set, is done to each row when it is next visited, which saves a pass over memory.
	Rewrite func(Row)

	extents []extent
	// A spilled piece has no extents, but lies in a file. While it is being dealt, its rows are in loaded.
	file   *spill.File
	offset int64
	size   int
	loaded *[]byte
}

// Trains reports whether one of the piece's rows, given by its number among all rows, is trained on.
func (p *Piece) Trains(row int64) bool { return p.HeldOut == nil || !p.HeldOut[row-p.FirstRow] }

// HeldRows counts the rows that are not.
func (p *Piece) HeldRows() (n int) {
	for _, held := range p.HeldOut {
		if held {
			n++
		}
	}
	return n
}

// Each visits the rows, with their numbers among all rows.
func (p *Piece) Each(visit func(row int64, r Row)) {
	const prefetchBytes = 2048
	row, rewrite := p.FirstRow, p.Rewrite
	if rewrite != nil { // without one, several threads may visit a piece in memory
		p.Rewrite = nil
	}
	walk := func(data []byte) {
		for ; len(data) > 0; row++ {
			r := At(data)
			size := HeaderBytes + len(r.Body)
			// A row's place follows from the header before it, so unaided each would wait for memory.
			if ahead := min(size, prefetchBytes); len(data) > prefetchBytes+size {
				simd.Prefetch(&data[prefetchBytes+size-ahead], ahead)
			}
			if data = data[size:]; rewrite != nil {
				rewrite(r)
			}
			visit(row, r)
		}
	}
	if p.loaded != nil {
		walk(*p.loaded)
	} else if p.file != nil {
		p.walkSpilled(walk)
	}
	for _, e := range p.extents {
		walk(e.slab.Data[e.from:e.to])
	}
}

// EachTraining visits the training rows, with their numbers among all training rows.
func (p *Piece) EachTraining(visit func(number int64, r Row)) {
	number := p.FirstRow - p.HeldBefore
	p.Each(func(row int64, r Row) {
		if p.Trains(row) {
			visit(number, r)
			number++
		}
	})
}

// Load keeps the rows that Each visits in memory until the piece is released.
func (p *Piece) Load() {
	if p.file != nil {
		p.loaded = p.read()
	}
}

// Release frees the rows.
func (p *Piece) Release() {
	for _, e := range p.extents {
		e.slab.Drop()
	}
	if p.loaded != nil {
		buffers.Put(p.loaded)
	}
	p.extents, p.file, p.loaded = nil, nil, nil
}

// Slab is memory for the rows of several pieces. It is given back as soon as the last of them
// has been dealt, so that the shards can grow into the same memory.
type Slab struct {
	*pages.Mapping
	used, users int
}

// NewSlab returns a slab whose one user is the caller.
func NewSlab(size int) *Slab { return &Slab{Mapping: pages.Map(size), users: 1} }

// Free is the number of bytes that are left.
func (s *Slab) Free() int { return len(s.Data) - s.used }

// Drop ends one use of the slab.
func (s *Slab) Drop() {
	s.users--
	if s.users == 0 {
		s.Release()
	}
}

// extent is the part of a slab that one piece has filled.
type extent struct {
	slab     *Slab
	from, to int
}

// Extend gives the piece the slab's next n bytes, which are zero.
func (p *Piece) Extend(s *Slab, n int) []byte {
	if len(p.extents) == 0 || p.extents[len(p.extents)-1].slab != s {
		s.users++
		p.extents = append(p.extents, extent{slab: s, from: s.used})
	}
	s.used += n
	p.extents[len(p.extents)-1].to = s.used
	return s.Data[s.used-n : s.used]
}

// Spill writes all the piece's rows to a file, and returns their place in it.
func (p *Piece) Spill(file *spill.File, data []byte) (offset int64) {
	p.file, p.offset, p.size = file, file.Reserve(len(data)), len(data)
	file.Write(data, p.offset)
	return p.offset
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// read returns the spilled rows in a buffer, which goes back to buffers. After an error it is empty.
func (p *Piece) read() *[]byte {
	buffer := buffers.Get().(*[]byte)
	if cap(*buffer) < p.size {
		*buffer = make([]byte, p.size, p.size+p.size/4)
	}
	*buffer = (*buffer)[:p.size]
	if !p.file.Read(*buffer, p.offset) {
		*buffer = (*buffer)[:0]
	}
	return buffer
}

var changeSeed = maphash.MakeSeed()

// walkSpilled lends the rows to a function, and writes them back if that has changed them.
func (p *Piece) walkSpilled(walk func(data []byte)) {
	buffer := p.read()
	defer buffers.Put(buffer)
	before := maphash.Bytes(changeSeed, *buffer)
	walk(*buffer)
	if maphash.Bytes(changeSeed, *buffer) != before {
		p.file.Write(*buffer, p.offset)
	}
}
