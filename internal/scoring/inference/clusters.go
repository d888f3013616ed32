package inference

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/objective"
	"localsgd/internal/sys/random"
	"localsgd/kernels/blas"
)

// waveEntries is about the most that a rank sends at a time.
const waveEntries = 1 << 20

// member is one of this rank's rows, with its cluster's key and the place of its slopes.
type member struct {
	key           uint64
	shard, row    int32
	firstOfSlopes int
}

// entry is one number of a cluster's gradient, from one rank's rows.
type entry struct {
	key     uint64
	unknown int64
	value   float64
}

// clusterSquares is the sum of the outer products of the clusters' gradients, over the number of rows. It also counts the clusters
// that weigh anything. With nil groups each row is one.
//
// A cluster's rows may lie on any ranks. Each adds up its own, and sends that to the rank which the cluster's key names.
// They go through the keys in waves, so that no rank holds all the gradients.
func (p *passes) clusterSquares(model []float64, groups [][]uint64) (squares []float64, clusters float64) {
	e, outputs := p.engine, p.engine.Loss.Outputs()
	slopes := make([]float64, len(p.factors)*outputs)
	p.visit(model, func(r *objective.Row) {
		e.Loss.Gradient(r.Scores, r.Label)
		floats.ScaleTo(slopes[r.Position*outputs:][:outputs], r.Weight, r.Scores)
	})
	p.count++
	members, entries := p.members(groups)
	waves := []float64{math.Ceil(float64(entries) / waveEntries)}
	e.Comm.Allreduce(waves, collective.Max)
	sum, all := newGradientSum(e.Size), newOuterSum(e.Size)
	var index []uint32
	var values []float64
	for wave := range int(waves[0]) {
		byRank, counts := make([][]entry, e.Comm.Size()), make([]int, e.Comm.Size())
		for len(members) > 0 && int((members[0].key>>32)*uint64(waves[0])>>32) == wave {
			m := members[0]
			index, values = e.Shards[m.shard].Row(int(m.row), index[:0], values[:0])
			sum.addRow(index, values, slopes[m.firstOfSlopes:][:outputs])
			if members = members[1:]; groups == nil {
				all.add(sum)
			} else if home := int(uint32(m.key)) % len(byRank); len(members) == 0 || members[0].key != m.key {
				counts[home] += len(sum.touched)
				sum.drain(func(unknown int, value float64) {
					byRank[home] = append(byRank[home], entry{m.key, int64(unknown), value})
				})
			}
		}
		arrived, _ := collective.Deliver(e.Comm, slices.Concat(byRank...), counts)
		slices.SortStableFunc(arrived, func(a, b entry) int { return cmp.Compare(a.key, b.key) })
		for i, part := range arrived {
			if sum.add(int(part.unknown), part.value); i+1 == len(arrived) || arrived[i+1].key != part.key {
				all.add(sum)
			}
		}
	}
	all.flush()
	count := []float64{all.count}
	e.Comm.Allreduce(all.upper, collective.Sum)
	e.Comm.Allreduce(count, collective.Sum)
	floats.Scale(1/p.rows, all.upper)
	return all.upper, count[0]
}

// members lists the rows that weigh anything in the order of their keys, and bounds the entries that they make.
func (p *passes) members(groups [][]uint64) (members []member, entries int) {
	outputs, position := p.engine.Loss.Outputs(), 0
	for k, shard := range p.engine.Shards {
		for i := range shard.Len() {
			if m := (member{0, int32(k), int32(i), position * outputs}); shard.Weight(i) > 0 {
				if groups != nil { // groups that are numbers differ in few bits
					draws := random.Keyed(groups[k][i])
					m.key = draws.Uint64()
				}
				members, entries = append(members, m), entries+(int(shard.Info[i].Items)+1)*outputs
			}
			position++
		}
	}
	slices.SortStableFunc(members, func(a, b member) int { return cmp.Compare(a.key, b.key) })
	return members, entries
}

// gradientSum is a vector of the unknowns that knows which of them have been added to.
type gradientSum struct {
	values  []float64
	marked  []bool
	touched []int
}

func newGradientSum(size int) *gradientSum {
	return &gradientSum{values: make([]float64, size), marked: make([]bool, size)}
}

func (g *gradientSum) add(unknown int, value float64) {
	if g.values[unknown] += value; !g.marked[unknown] {
		g.marked[unknown], g.touched = true, append(g.touched, unknown)
	}
}

func (g *gradientSum) addRow(index []uint32, values, slopes []float64) {
	width := len(g.values) / len(slopes)
	for output, slope := range slopes {
		for k, feature := range index {
			g.add(output*width+int(feature), slope*values[k])
		}
		g.add(output*width+width-1, slope)
	}
}

// drain visits the entries, and leaves none.
func (g *gradientSum) drain(visit func(unknown int, value float64)) {
	for _, unknown := range g.touched {
		visit(unknown, g.values[unknown])
		g.values[unknown], g.marked[unknown] = 0, false
	}
	g.touched = g.touched[:0]
}

// outerSum is the upper triangle of a sum of so many outer products. Dense vectors wait in batch until BLAS takes them.
type outerSum struct {
	size         int
	upper, batch []float64
	count        float64
}

func newOuterSum(size int) *outerSum {
	return &outerSum{size: size, upper: make([]float64, size*size)}
}

// add drains a vector.
func (o *outerSum) add(g *gradientSum) {
	const batchRows, denseShare = 128, 4
	if o.count++; denseShare*len(g.touched) > o.size {
		o.batch = append(o.batch, g.values...)
	} else {
		slices.Sort(g.touched)
		for k, i := range g.touched {
			for _, j := range g.touched[k:] {
				o.upper[i*o.size+j] += g.values[i] * g.values[j]
			}
		}
	}
	if g.drain(func(int, float64) {}); len(o.batch) == batchRows*o.size {
		o.flush()
	}
}

func (o *outerSum) flush() {
	if len(o.batch) > 0 {
		blas.Dsyrk(blas.Upper, blas.Trans, o.size, len(o.batch)/o.size, 1, o.batch, o.size, 1, o.upper, o.size)
		o.batch = o.batch[:0]
	}
}
