package objective

import (
	"gonum.org/v1/gonum/floats"

	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/pages"
	"localsgd/internal/sys/random"
	"localsgd/kernels/matrix"
	"localsgd/kernels/rows"
)

// Totals are sums over the rows of a pass.
type Totals struct {
	Weight, Loss float64
	// Extra is for whatever else the pass measures.
	Extra [3]float64
}

func (t *Totals) add(other *Totals) {
	t.Weight, t.Loss = t.Weight+other.Weight, t.Loss+other.Loss
	floats.Add(t.Extra[:], other.Extra[:])
}

// Row is what a pass shows of one row. It is valid only during the visit.
type Row struct {
	// The row is number Index of Shard, and number Position of all the pass's shards.
	Shard           *rows.Shard
	Index, Position int
	Label, Weight   float64
	// Scores may be overwritten.
	Scores []float64
	// Totals are for the visit to add to.
	Totals Totals
}

// Pass is a walk over some of this rank's rows.
type Pass struct {
	Shards []*rows.Shard
	// Model gives the rows their scores. They include the rows' offsets, unless it is a Direction.
	Model     []float64
	Direction bool
	// Every, if above 1, takes one row from each run of so many: always the same one.
	Every int
	// Visit is called from several threads.
	Visit func(*Row)
	// Product, if not nil, is set to the sum of the rows, each with a 1 for the
	// intercept and multiplied by what Visit left in its scores. It has a model's shape.
	Product []float64
}

// BlockRows are scored at a time, and their totals summed first. The value is part
// of every run's rounding.
const BlockRows = 256

// passBlock is a range of a shard, of which a pass takes at most BlockRows rows.
type passBlock struct {
	matrix.Block
	// offset counts the rows of the shards before this one.
	offset int
	totals Totals
}

// Run makes a pass, and sends no message. The blocks' totals are added in a fixed
// order, so threads never change a bit of them. They change the rounding of Product.
func (e *Engine) Run(p Pass) (totals Totals) {
	p.Every = max(1, p.Every)
	var blocks []passBlock
	offset := 0
	for _, shard := range p.Shards {
		for first := 0; first < shard.Len(); first += BlockRows * p.Every {
			b := matrix.Block{Shard: shard, First: first, End: min(first+BlockRows*p.Every, shard.Len())}
			blocks = append(blocks, passBlock{Block: b, offset: offset})
		}
		offset += shard.Len()
	}
	const blocksWorthAThread = 4
	threads, weights := max(1, min(len(e.visitors), len(blocks)/blocksWorthAThread)), e.weightsOf(p.Model)
	visit := func(thread int, product []float64) {
		v := &e.visitors[thread]
		if v.scores == nil {
			perOutput := func(n int) []float64 { return pages.Make[float64](n * e.matrix.Outputs) }
			v.scores, v.row.Scores, v.onIntercepts = perOutput(BlockRows), perOutput(1), perOutput(1)
		}
		first, end := cluster.Share(len(blocks), thread, threads)
		for i := first; i < end; i++ {
			v.visit(e.matrix, &p, &blocks[i], weights, product)
		}
	}
	if p.Product == nil {
		cluster.OnThreads(threads, func(thread int) { visit(thread, nil) })
	} else {
		matrix.ToModel(e.matrix, p.Product, e.accumulate(threads, visit))
		clear(p.Product[e.Penalised:])
		for thread := range threads {
			floats.Add(p.Product[e.Penalised:], e.visitors[thread].onIntercepts)
			clear(e.visitors[thread].onIntercepts)
		}
	}
	for i := range blocks {
		totals.add(&blocks[i].totals)
	}
	return totals
}

// visitor is one thread's buffers.
type visitor struct {
	row                  Row
	picks                []uint32
	scores, onIntercepts []float64
	_                    [64]byte // keeps the next thread's row off this one's cache line
}

func (v *visitor) visit(m *matrix.Matrix, p *Pass, b *passBlock, weights, product []float64) {
	if p.Every > 1 {
		if b.Picks = v.pick(b, p.Every); len(b.Picks) == 0 {
			return
		}
	}
	row, width, intercepts := &v.row, b.Width(), p.Model[m.Features*m.Outputs:]
	scores := v.scores[:width*m.Outputs]
	m.Multiply(scores, b.Block, weights)
	row.Shard, row.Totals = b.Shard, Totals{}
	for i := range b.Rows() {
		row.Index = b.Index(i)
		row.Position, row.Label, row.Weight = b.offset+row.Index, b.Label(row.Index), b.Weight(row.Index)
		for k, intercept := range intercepts {
			row.Scores[k] = scores[k*width+i] + intercept
		}
		if b.Offsets != nil && !p.Direction {
			row.Scores[0] += b.Offsets[row.Index]
		}
		p.Visit(row)
		for k := 0; product != nil && k < m.Outputs; k++ {
			scores[k*width+i] = row.Scores[k]
		}
	}
	b.totals = row.Totals
	if product != nil {
		m.AddTransposed(product, b.Block, scores)
		addByOutput(v.onIntercepts, scores)
	}
}

func (v *visitor) pick(b *passBlock, every int) []uint32 {
	v.picks = v.picks[:0]
	for first := b.First; first < b.End; first += every {
		draws := random.Keyed(uint64(first))
		if pick := first + int(draws.Below(uint64(every))); pick < b.End {
			v.picks = append(v.picks, uint32(pick))
		}
	}
	return v.picks
}
