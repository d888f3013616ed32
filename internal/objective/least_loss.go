package objective

import (
	"math"
	"slices"

	"localsgd/collective"
	"localsgd/internal/objective/penalty"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/pages"
	"localsgd/kernels/dense"
	"localsgd/kernels/matrix"
)

// dualRow is a row's slope, its residual, and its part in a correction of the slopes.
type dualRow struct{ slope, residual, room float64 }

// LeastLoss proves a lower bound on a mean loss with a kink, over all models within some bounds, which may be nil.
// It returns 0 if it finds none. The model must be narrow, and near the optimum. All ranks call it together.
//
// With no penalty, a dual point is a slope for each row, within those of its loss, whose gradient is 0. The smoothed slopes
// nearly are one. A least-squares correction takes their gradient to rounding, mostly by the rows whose slopes have room.
func (s *Scores) LeastLoss(model []float64, bounds *penalty.Set) (least, passes float64) {
	// Every row takes a small part, for the directions that those with room do not span.
	const corrections, smallPart, rounding = 4, 1e-4, 1e-13
	e, rows, gradient := s.engine, make([]dualRow, 0, s.engine.rows), make([]float64, len(model))
	for shard := range s.Shards {
		EachScore(s, shard, s.Multipliers, func(a *float64) { rows = append(rows, dualRow{slope: *a}) })
	}
	multiply := func(by []float64, isDirection bool, visit func(r *Row, row *dualRow)) {
		e.Run(Pass{Shards: e.Shards, Model: by, Direction: isDirection, Product: gradient, Visit: func(r *Row) {
			visit(r, &rows[r.Position])
			r.Scores[0] = r.Weight * rows[r.Position].slope
		}})
		e.Comm.Allreduce(gradient, collective.Sum)
		e.Project(gradient)
		passes++
	}
	multiply(model, false, func(r *Row, row *dualRow) {
		below, above := e.Loss.Kink.Slopes(r.Label)
		row.residual = r.Scores[0] - r.Label
		row.slope = max(below, min(above, row.slope+row.residual/s.Smoothing.Width))
		row.room = min(row.slope-below, above-row.slope) + smallPart*math.Abs(row.slope)
	})
	system, sizes := s.sumRooms(rows), s.columnSizes()
	passes += 2
	// A weight on its bound needs only a gradient that holds it there.
	isHeld := func(j int) bool {
		if j == e.Penalised || bounds == nil {
			return j == e.Penalised && !e.Intercept
		}
		below, above := bounds.At(j).Slopes(model[j])
		return below < above && gradient[j]+below <= 0 && gradient[j]+above >= 0
	}
	var free []int
	for turn := 0; ; turn++ {
		settled := true
		for j, slope := range gradient {
			if place, found := slices.BinarySearch(free, j); !found && !isHeld(j) {
				free = slices.Insert(free, place, j)
			}
			settled = settled && (isHeld(j) || math.Abs(slope) <= rounding*sizes[j])
		}
		if settled {
			return s.dualValue(rows), passes
		} else if turn == corrections {
			return 0, passes
		}
		correction := solveOn(free, system, gradient)
		copy(pages.Bytes(correction), e.Comm.Broadcast(pages.Bytes(correction), 0))
		multiply(correction, true, func(r *Row, row *dualRow) {
			// No scale brings a slope back across an end that is 0, so it stops there, and the next turn makes up for that.
			below, above := e.Loss.Kink.Slopes(r.Label)
			if row.slope -= row.room * r.Scores[0]; below == 0 && row.slope < 0 || above == 0 && row.slope > 0 {
				row.slope = 0
			}
		})
	}
}

// sumRooms sums xx' over all ranks' rows, each times its weight and its room.
func (s *Scores) sumRooms(rows []dualRow) []float64 {
	const threadNumbers = 1 << 23
	threads := max(1, min(s.Threads(), threadNumbers/(s.Unknowns()*s.Unknowns())))
	return SumHessians(s.engine.Comm, s.Matrix, threads, func(h *matrix.Hessian, thread int) {
		own := rows
		for _, shard := range s.Shards {
			first, end := cluster.Share(shard.Len(), thread, threads)
			for i := first; i < end; i++ {
				if factor := shard.Weight(i) * own[i].room; factor > 0 {
					h.AddRow(shard, i, factor, nil)
				}
			}
			own = own[shard.Len():]
		}
	})
}

// columnSizes bound the weighted sums of the columns' absolute values, and so any sum of slopes times them. The last is the intercept's.
func (s *Scores) columnSizes() []float64 {
	sizes := make([]float64, s.Unknowns())
	matrix.ToModel(s.Matrix, sizes, s.ColumnSquares())
	sizes[len(sizes)-1] = s.engine.SumLabels(make([]float64, 1))
	s.engine.Comm.Allreduce(sizes, collective.Sum)
	for j, squares := range sizes {
		sizes[j] = math.Sqrt(squares * sizes[len(sizes)-1])
	}
	return sizes
}

// solveOn solves the equations of some unknowns, in rising order, for those. The others are 0.
func solveOn(free []int, upper, right []float64) []float64 {
	n := len(free)
	square, part, whole := make([]float64, n*n), make([]float64, n), make([]float64, len(right))
	for a, i := range free {
		part[a] = right[i]
		for b := a; b < n; b++ {
			square[a*n+b] = upper[i*len(right)+free[b]]
		}
	}
	dense.FactorDamped(square, n).Solve(part)
	for a, i := range free {
		whole[i] = part[a]
	}
	return whole
}

// dualValue is that of slopes with no gradient, scaled down until each is within those of its loss.
func (s *Scores) dualValue(rows []dualRow) float64 {
	sums, beyond := []float64{0, float64(len(rows))}, []float64{1}
	s.engine.eachKink(func(_, label, weight float64) {
		row := rows[0]
		if below, above := s.loss.Kink.Slopes(label); weight > 0 && (row.slope < below || row.slope > above) {
			beyond[0] = max(beyond[0], row.slope/max(above, math.SmallestNonzeroFloat64), row.slope/min(below, -math.SmallestNonzeroFloat64))
		}
		sums[0], rows = sums[0]+weight*row.slope*row.residual, rows[1:]
	})
	s.engine.Comm.Allreduce(sums, collective.Sum)
	s.engine.Comm.Allreduce(beyond, collective.Max)
	return dense.Finite(sums[0] / sums[1] / beyond[0])
}
