package objective

import (
	"gonum.org/v1/gonum/floats"

	"localsgd/internal/sys/cluster"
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
	// KeepTies gives equal rows equal scores, as a ranking needs. It is slower, since BLAS rounds a row
	// by its place among those that it scores at once.
	KeepTies bool
	// Visit is called from several threads.
	Visit func(*Row)
	// Product, if not nil, is set to the sum of the rows, each with a 1 for the
	// intercept and multiplied by what Visit left in its scores. It has a model's shape.
	Product []float64
	// Squares makes Product use the squares of the rows' values.
	Squares bool
}

// BlockRows are scored at a time, and their totals summed first. The value is part
// of every run's rounding.
const BlockRows = 256

// block is a range of a shard, of which a pass takes at most BlockRows rows.
type block struct {
	shard *rows.Shard
	// offset counts the rows of the shards before this one.
	offset, first, end int
	totals             Totals
}

// Run makes a pass, and sends no message. The blocks' totals are added in a fixed
// order, so threads never change a bit of them. They change the rounding of Product.
func (e *Engine) Run(p Pass) (totals Totals) {
	p.Every = max(1, p.Every)
	var blocks []block
	offset := 0
	for _, shard := range p.Shards {
		for first := 0; first < shard.Len(); first += BlockRows * p.Every {
			blocks = append(blocks, block{shard: shard, offset: offset, first: first, end: min(first+BlockRows*p.Every, shard.Len())})
		}
		offset += shard.Len()
	}
	const blocksWorthAThread = 4
	threads := max(1, min(len(e.threads), len(blocks)/blocksWorthAThread))
	cluster.OnThreads(threads, func(thread int) {
		first, end := cluster.Share(len(blocks), thread, threads)
		e.workspace(thread).run(p, blocks[first:end], thread > 0)
	})
	for i := range blocks {
		totals.add(&blocks[i].totals)
	}
	if p.Product != nil {
		for _, w := range e.threads[1:threads] {
			floats.Add(p.Product, w.product)
		}
	}
	return totals
}

// workspace is one thread's buffers.
type workspace struct {
	scorer  *matrix.Scorer
	outputs int
	picks   []uint32
	scores  []float64
	product []float64
	// index and values hold one row.
	index  []uint32
	values []float64
}

func (e *Engine) workspace(thread int) *workspace {
	if e.threads[thread] == nil {
		outputs := e.Loss.Outputs()
		e.threads[thread] = &workspace{
			scorer:  matrix.NewScorer(e.Shards[0].Layout(), outputs, e.Tier),
			outputs: outputs, scores: make([]float64, BlockRows*outputs),
		}
	}
	return e.threads[thread]
}

// run visits some blocks. All threads but the first sum into a product of their own.
func (w *workspace) run(p Pass, blocks []block, ownProduct bool) {
	if p.Product != nil && ownProduct {
		if w.product == nil {
			w.product = make([]float64, len(p.Product))
		}
		p.Product = w.product
	}
	clear(p.Product)
	w.scorer.SetModel(p.Model)
	row := &Row{}
	for i := range blocks {
		b := &blocks[i]
		w.pick(b, p.Every)
		w.score(b.shard, p.KeepTies)
		if offsets := b.shard.Offsets; offsets != nil && !p.Direction {
			for k, pick := range w.picks {
				w.scores[k] += offsets[pick]
			}
		}
		row.Shard, row.Totals = b.shard, Totals{}
		for k, pick := range w.picks {
			row.Index, row.Position, row.Scores = int(pick), b.offset+int(pick), w.scores[k*w.outputs:][:w.outputs]
			row.Label, row.Weight = b.shard.Label(row.Index), b.shard.Weight(row.Index)
			p.Visit(row)
			if p.Product != nil {
				w.addRow(p.Product, row, p.Squares)
			}
		}
		b.totals = row.Totals
	}
}

func (w *workspace) score(shard *rows.Shard, keepTies bool) {
	atOnce := len(w.picks)
	if keepTies && !shard.Layout().Sparse {
		atOnce = 1
	}
	for k := 0; k < len(w.picks); k += atOnce {
		w.scorer.Score(w.scores[k*w.outputs:][:atOnce*w.outputs], shard, w.picks[k:][:atOnce])
	}
}

func (w *workspace) pick(b *block, every int) {
	w.picks = w.picks[:0]
	for first := b.first; first < b.end; first += every {
		pick := first
		if every > 1 {
			draws := random.Keyed(uint64(first))
			pick += int(draws.Below(uint64(every)))
		}
		if pick < b.end {
			w.picks = append(w.picks, uint32(pick))
		}
	}
}

// addRow adds a row to product, times each of its scores.
func (w *workspace) addRow(product []float64, row *Row, squares bool) {
	w.index, w.values = row.Shard.Row(row.Index, w.index[:0], w.values[:0])
	if squares {
		floats.Mul(w.values, w.values)
	}
	weights, intercepts := product[:len(product)-w.outputs], product[len(product)-w.outputs:]
	floats.Add(intercepts, row.Scores)
	switch {
	case w.outputs > 1:
		for n, feature := range w.index {
			if w.values[n] != 0 {
				floats.AddScaled(weights[int(feature)*w.outputs:][:w.outputs], w.values[n], row.Scores)
			}
		}
	case !row.Shard.Layout().Sparse:
		floats.AddScaled(weights, row.Scores[0], w.values)
	default:
		for n, feature := range w.index {
			weights[feature] += row.Scores[0] * w.values[n]
		}
	}
}
