package sgd

import (
	"math"
	"slices"

	"localsgd/internal/sys/cluster"
	"localsgd/kernels/rows"
)

// A steered run keeps a few long or heavy rows from setting the step for all. A
// row's length is its weight times its squared norm.
//
//   - A long row is visited several times a pass, each time at a part of its weight.
//   - If it also has many values, those visits would be nearly all of the work. It gets
//     fewer, and the step is cut on each to what is stable for that row.
//   - If it outweighs much of its shard, its worker would fit it at the cost of the
//     other rows, and the others would never see it. Every worker gets a part of it,
//     unless the shards are meant to differ.
const (
	// A visit is at most longVisit times the mean length, so a pass grows by at most
	// 1/longVisit. Log-odds forgive longer visits.
	longVisit, longLogOddsVisit = 2, 8
	// A row is costly if it has more than costlyRow times the mean number of values.
	costlyRow = 8
	// A row is shared if its visits are more than 1/sharedPart of a shard's rows, and at
	// least one for every sharingWorkers workers. So a shard grows at most a few times.
	sharedPart, sharingWorkers = 256, 4
	// Sharing copies the shards, so it is done only for data of at most so many bytes.
	mostCopied = 256 << 20
)

// length is what a row's curvature is proportional to.
func (p *DataProblem) length(shard *rows.Shard, row int) float64 {
	return shard.Weight(row) * (shard.SquaredNorm(row) + p.interceptRate)
}

// visitsOf says how often a pass visits a row, and whether that is too seldom to bring it down to the longest visit.
func (p *DataProblem) visitsOf(shard *rows.Shard, row int) (times int, damped bool) {
	length := p.length(shard, row)
	if !(length > p.longestVisit && length < math.MaxFloat32) {
		return 1, false
	}
	excess, damped := p.costly[rowOf{shard, row}]
	return int(math.Ceil(length / p.longestVisit / max(1, excess))), damped
}

// visitLength is the length of one visit to a row, as far as it limits the step.
func (p *DataProblem) visitLength(shard *rows.Shard, row int) float64 {
	times, damped := p.visitsOf(shard, row)
	if damped {
		return p.longestVisit
	}
	return p.length(shard, row) / float64(times)
}

type rowOf struct {
	shard *rows.Shard
	row   int
}

// findCostly notes a shard's rows that are both long and costly, and marks them in the result, which is nil if there are none.
func (p *DataProblem) findCostly(shard *rows.Shard) (marks []bool) {
	if !p.data.Layout.Sparse {
		return nil
	}
	most := costlyRow * (float64(p.data.Nonzeros)/float64(p.data.Rows) + fixedCost/sparseCost)
	var index []uint32
	var values []float64
	for row := range shard.Len() {
		if p.length(shard, row) <= p.longestVisit {
			continue
		}
		index, values = shard.Row(row, index[:0], values[:0])
		if excess := float64(len(values)) / most; excess > 1 {
			if marks == nil {
				marks = make([]bool, shard.Len())
			}
			p.costly[rowOf{shard, row}], marks[row] = excess, true
		}
	}
	return marks
}

// heavyRow is a row on its way to all workers.
type heavyRow struct {
	Label, Weight float64
	Index         []uint32
	Values        []float64
}

// shareHeavyRows returns the rows that this rank's workers step on: their shards, or
// copies in which each has an equal part of every heavy row. All ranks call it together.
func (p *DataProblem) shareHeavyRows() []*rows.Shard {
	data, workers := p.data, float64(p.data.Workers)
	if math.IsInf(p.longestVisit, 1) || workers == 1 || p.Uneven || data.Layout.Bytes(int(data.Rows), int(data.Nonzeros)) > mostCopied {
		return data.Shards
	}
	least := max(1, float64(data.Rows)/workers/sharedPart, workers/sharingWorkers)
	isHeavy := func(shard *rows.Shard, row int) bool {
		times, damped := p.visitsOf(shard, row)
		return float64(times) > least && !damped
	}
	var own []heavyRow
	for _, shard := range data.Shards {
		for row := range shard.Len() {
			if isHeavy(shard, row) {
				index, values := shard.Row(row, nil, nil)
				own = append(own, heavyRow{shard.Label(row), shard.Weight(row) / workers, index, values})
			}
		}
	}
	heavy := slices.Concat(cluster.Gather(p.comm, own)...)
	if len(heavy) == 0 {
		return data.Shards
	}
	var copies []*rows.Shard
	for _, shard := range data.Shards {
		copies = append(copies, copyRows(data.Layout, func(yield func(heavyRow)) {
			for _, r := range heavy {
				yield(r)
			}
			var r heavyRow
			for row := range shard.Len() {
				if !isHeavy(shard, row) {
					r.Index, r.Values = shard.Row(row, r.Index[:0], r.Values[:0])
					r.Label, r.Weight = shard.Label(row), shard.Weight(row)
					yield(r)
				}
			}
		}))
	}
	return copies
}

// copyRows goes through the rows twice: to measure them, and to store them.
func copyRows(layout rows.Layout, each func(yield func(heavyRow))) *rows.Shard {
	count, nonzeros := 0, 0
	each(func(r heavyRow) { count, nonzeros = count+1, nonzeros+len(r.Values) })
	rows, next := rows.New(layout, count, nonzeros), 0
	each(func(r heavyRow) {
		rows.Set(next, r.Label, r.Weight, r.Index, r.Values)
		next++
	})
	return rows
}
