package objective

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/objective/loss"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/pages"
	"localsgd/kernels/matrix"
	"localsgd/kernels/rows"
	"localsgd/kernels/simd"
)

// Scores keeps X w for all of this rank's rows, so that the loss near w can be
// found without reading a row. Its methods send no message and return sums over
// this rank's rows, which threads change only by rounding.
type Scores struct {
	*matrix.Matrix
	Shards []*rows.Shard
	// Curvatures are those of each shard at the last gradient.
	Curvatures []Curvature
	// Multipliers, laid out as the kept scores, and Smoothing round off a loss with a kink; see [Scores.MakeMultipliers].
	Multipliers []float64
	Smoothing   loss.Smoothing

	engine *Engine
	loss   *loss.Loss
	// exact forbids a loss to add curvature where it has none.
	exact   bool
	values  []float64
	blocks  []scoreBlock
	threads []*scoreThread
}

// A Column holds X v for a vector v, in single precision and in the order of the [Scores].
type Column = []float32

type scoreBlock struct {
	matrix.Block
	// The block belongs to a shard of this number, and its scores are [at, end).
	shard, at, end int
	// label and weight are padded. They are copies, which a pass reads faster than the rows' own.
	label, weight []float64
	unweighted    bool
	shares        Shares
}

// batch is a [loss.Batch] that knows its number of outputs.
type batch struct {
	loss.Batch
	Outputs int
}

type scoreThread struct {
	batch
	blocks []scoreBlock
	work   []float64
}

// NewScores starts with w = 0.
func (e *Engine) NewScores() *Scores {
	outputs := e.Loss.Outputs()
	s := &Scores{Matrix: e.matrix, engine: e, loss: &e.Loss}
	// A block's arrays stay in the nearest caches.
	blockRows, at := max(32, min(BlockRows, matrix.Padded(1024/outputs))), 0
	for i, rows := range e.Shards {
		shard, curvature := rows, Curvature{Shares: Shares{Each: pages.Make[float32](rows.Len())}}
		curvature.Largest = pages.Make[float32](rows.Len())
		if outputs > 1 {
			curvature.Probabilities = pages.Make[float32](rows.Len() * outputs)
		}
		s.Shards, s.Curvatures = append(s.Shards, shard), append(s.Curvatures, curvature)
		for first := 0; first < rows.Len(); first += blockRows {
			b := matrix.Block{Shard: shard, First: first, End: min(first+blockRows, rows.Len())}
			s.blocks = append(s.blocks, scoreBlock{Block: b, shard: i, at: at, end: at + outputs*b.Width()})
			at += outputs * b.Width()
		}
	}
	s.values = pages.Make[float64](at)
	e.makeSums(1)
	threads := max(1, min(e.Threads, len(s.blocks), s.worthwhileThreads()))
	for thread := range threads {
		first, end := cluster.Share(len(s.blocks), thread, threads)
		perRow := func() []float64 { return pages.Make[float64](blockRows) }
		perScore := func() []float64 { return pages.Make[float64](blockRows * outputs) }
		s.threads = append(s.threads, &scoreThread{blocks: s.blocks[first:end], work: perScore(), batch: batch{loss.Batch{
			Elementwise: &s.Elementwise, Top: perRow(), Sum: perRow(),
			Scores: perScore(), Slope: perScore(), Curvature: perScore(), Probability: perScore(),
		}, outputs}})
	}
	s.copyLabels(blockRows)
	return s
}

func (s *Scores) copyLabels(blockRows int) {
	labels, ones := pages.Make[float64](len(s.values)/s.Outputs), slices.Repeat([]float64{1}, blockRows)
	s.sum(0, func(_ *scoreThread, b *scoreBlock, _ []float64) {
		rows, width := b.Info[b.First:b.End], b.Width()
		b.label, b.weight = labels[b.at/s.Outputs:][:width], ones[:width]
		weighted := len(rows) < width
		for i := range b.label {
			row := &rows[min(i, len(rows)-1)]
			b.label[i], weighted = row.Label, weighted || row.Weight != 1
		}
		if weighted {
			b.weight = make([]float64, width)
			for i := range rows {
				b.weight[i] = rows[i].Weight
			}
		}
		b.unweighted = !weighted || !slices.ContainsFunc(b.weight, func(weight float64) bool { return weight != 0 && weight != 1 })
	})
}

// worthwhileThreads leaves each thread more work in a pass than waking it costs, and
// than clearing and adding up its own vector does.
func (s *Scores) worthwhileThreads() int {
	const wakeBytes, rowBytes = 1 << 20, 64
	bytes := 0
	for _, shard := range s.Shards {
		bytes += len(shard.Data) + rowBytes*shard.Len()
	}
	return bytes * s.Outputs / (wakeBytes + 16*s.Len)
}

// Threads is the number of threads that a pass uses.
func (s *Scores) Threads() int { return len(s.threads) }

// NewColumn returns a column of zeros.
func (s *Scores) NewColumn() Column { return pages.Make[float32](len(s.values)) }

// sum visits every block, and adds up the n sums that each thread has made.
func (s *Scores) sum(n int, visit func(t *scoreThread, b *scoreBlock, sums []float64)) []float64 {
	parts := make([][]float64, len(s.threads))
	cluster.OnThreads(len(s.threads), func(thread int) {
		t := s.threads[thread]
		parts[thread] = pages.Make[float64](n)
		for i := range t.blocks {
			visit(t, &t.blocks[i], parts[thread])
		}
	})
	for _, part := range parts[1:] {
		floats.Add(parts[0], part)
	}
	return parts[0]
}

// load makes a block the thread's batch, with the kept scores plus the offsets and intercepts.
func (s *Scores) load(t *scoreThread, b *scoreBlock, intercepts []float64) {
	width, size := b.Width(), b.end-b.at
	t.Width, t.Label, t.Weight, t.Unweighted, t.Exact = width, b.label, b.weight, b.unweighted, s.exact
	t.Scores, t.Slope, t.work = t.Scores[:size], t.Slope[:size], t.work[:size]
	t.Curvature, t.Probability = t.Curvature[:size], t.Probability[:size]
	if s.Multipliers != nil {
		t.Multiplier, t.Smoothing = s.Multipliers[b.at:b.end], s.Smoothing
	}
	copy(t.Scores, s.values[b.at:b.end])
	if b.Offsets != nil {
		floats.Add(t.Scores[:b.End-b.First], b.Offsets[b.First:b.End])
	}
	for output, intercept := range intercepts {
		floats.AddConst(intercept, t.Scores[output*width:][:width])
	}
}

// Multiply sets a column to X v.
func (s *Scores) Multiply(column Column, v []float64) {
	s.sum(0, func(t *scoreThread, b *scoreBlock, _ []float64) {
		scores := t.work[:b.end-b.at]
		s.Matrix.Multiply(scores, b.Block, v)
		simd.Convert(column[b.at:b.end], scores)
	})
}

// set makes the kept scores those of some weights.
func (s *Scores) set(weights []float64) {
	s.sum(0, func(_ *scoreThread, b *scoreBlock, _ []float64) {
		s.Matrix.Multiply(s.values[b.at:b.end], b.Block, weights)
	})
}

// Move adds a combination of columns to the kept scores, and leaves it in the first of them.
func (s *Scores) Move(columns []Column, factors []float64) {
	s.sum(0, func(t *scoreThread, b *scoreBlock, _ []float64) {
		s.Combine(s.values[b.at:b.end], columns, b.at, factors, t.work)
	})
}

// Refresh computes the scores anew from the weights, since moves let them drift. It
// returns the loss, and by how much that exceeds its linear prediction from the old scores.
func (s *Scores) Refresh(weights, intercepts []float64) (loss, excess float64) {
	sums := s.sum(2, func(t *scoreThread, b *scoreBlock, sums []float64) {
		s.load(t, b, intercepts)
		predicted, kept := s.lossOf(t), s.values[b.at:b.end]
		s.Matrix.Multiply(t.work, b.Block, weights)
		floats.SubTo(kept, t.work, kept)
		predicted += floats.Dot(t.Slope, kept)
		copy(kept, t.work)
		s.load(t, b, intercepts)
		loss := s.lossOf(t)
		sums[0], sums[1] = sums[0]+loss, sums[1]+(loss-predicted)
	})
	return sums[0], sums[1]
}

// Accumulate lets each of the threads add to a vector of zeros, and returns their sum,
// which is valid until the next call.
func (s *Scores) Accumulate(threads int, add func(thread int, vector []float64)) []float64 {
	return s.engine.accumulate(threads, add)
}

// Scratch is the vector that [Scores.Accumulate] returns.
func (s *Scores) Scratch() []float64 { return s.engine.sums[0] }

// addByOutput adds up numbers that are laid out as a block's scores.
func addByOutput(sums, numbers []float64) {
	width := len(numbers) / len(sums)
	for output := range sums {
		sums[output] += floats.Sum(numbers[output*width:][:width])
	}
}

// Kept returns the kept scores, for [EachScore].
func (s *Scores) Kept() []float64 { return s.values }

// EachScore visits a shard's part of the kept scores or of a column, row by row and
// output by output, which is the same order on any number of ranks.
func EachScore[T float32 | float64](s *Scores, shard int, scores []T, visit func(score *T)) {
	first, _ := slices.BinarySearchFunc(s.blocks, shard, func(b scoreBlock, shard int) int { return b.shard - shard })
	for _, b := range s.blocks[first:] {
		if b.shard > shard {
			return
		}
		for row := range b.End - b.First {
			for at := b.at + row; at < b.end; at += b.Width() {
				visit(&scores[at])
			}
		}
	}
}
