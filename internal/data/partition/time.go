package partition

import (
	"math"
	"slices"
	"sort"

	"localsgd/collective"
	"localsgd/internal/data/load/packed"
	"localsgd/internal/sys/fault"
)

// holdOutLatest takes about so many rows, all later than the rest.
func (p *Plan) holdOutLatest(staged *packed.Stage, held int64) error {
	var times []float64
	for _, piece := range staged.Pieces {
		times = append(times, piece.Times...)
	}
	ends := cutTimes(staged.Comm, times, []float64{1 - float64(held)/float64(staged.Total)})
	if len(ends) == 0 {
		return fault.Input("--holdout takes the latest rows, and all have the same --time %s; choose another column, or leave it out", p.Time)
	}
	holdOutWhere(staged, func(piece *packed.Piece, k int64, _ packed.Row) bool { return piece.Times[k] > ends[0] })
	return nil
}

// foldByTime fills the folds in order of time, from fold 0 on, with about as many rows each. Rows of
// one time share a fold, so that the last folds may stay empty.
func (p *Plan) foldByTime(staged *packed.Stage) error {
	var times, shares []float64
	for _, piece := range staged.Pieces {
		piece.Each(func(row int64, r packed.Row) {
			if piece.Trains(row) && r.Weight > 0 {
				times = append(times, piece.Times[row-piece.FirstRow])
			}
		})
	}
	for fold := 1; fold < p.Folds; fold++ {
		shares = append(shares, float64(fold)/float64(p.Folds))
	}
	ends := cutTimes(staged.Comm, times, shares)
	if len(ends) == 0 && !p.FoldsOptional {
		return fault.Input("the folds follow --time %s, and all training rows have the same; choose another column, or leave it out", p.Time)
	}
	staged.ForEach(len(staged.Pieces), func(i int) {
		piece := staged.Pieces[i]
		piece.Each(func(row int64, r packed.Row) {
			r.Name = uint16(sort.SearchFloat64s(ends, piece.Times[row-piece.FirstRow]))
		})
	})
	return nil
}

// cutTimes cuts the times of all ranks as near to each share of them as ties allow, and gives a time that
// ends each part but the last. No part is empty. All ranks call it together.
func cutTimes(comm collective.Comm, times, shares []float64) (ends []float64) {
	slices.Sort(times)
	upTo := func(limits []uint64) []float64 {
		counts := make([]float64, len(limits))
		for i, limit := range limits {
			counts[i] = float64(sort.Search(len(times), func(k int) bool { return ordinal(times[k]) > limit }))
		}
		comm.Allreduce(counts, collective.Sum)
		return counts
	}
	total := upTo([]uint64{math.MaxUint64})[0]
	// Bit by bit, below becomes the greatest number that leaves the part short of its share.
	below := make([]uint64, len(shares))
	for bit := uint64(1) << 63; bit > 0; bit >>= 1 {
		for i := range below {
			below[i] |= bit
		}
		for i, count := range upTo(below) {
			if count >= max(1, math.Round(shares[i]*total)) {
				below[i] &^= bit
			}
		}
	}
	above := slices.Clone(below)
	for i := range above {
		above[i]++
	}
	short, long, last := upTo(below), upTo(above), 0.0
	for i, share := range shares {
		end, count := above[i], long[i]
		if count == total || short[i] > 0 && share*total-short[i] < count-share*total {
			end, count = below[i], short[i]
		}
		if count > last {
			ends, last = append(ends, fromOrdinal(end)), count
		}
	}
	return ends
}

// ordinal numbers the floats in their order, with 0 and -0 as one.
func ordinal(x float64) uint64 {
	if x < 0 {
		return 1<<63 - math.Float64bits(-x)
	}
	return 1<<63 + math.Float64bits(math.Abs(x))
}

func fromOrdinal(n uint64) float64 {
	if n < 1<<63 {
		return -math.Float64frombits(1<<63 - n)
	}
	return math.Float64frombits(n - 1<<63)
}
