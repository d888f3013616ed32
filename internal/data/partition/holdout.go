package partition

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"localsgd/collective"
	"localsgd/internal/data/load/packed"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/random"
)

// HoldOut marks the rows that are set aside: the latest, or whole groups, or else rows from all over the input.
func (p *Plan) HoldOut(staged *packed.Stage) error {
	if p.Holdout == 0 {
		return nil
	}
	all := staged.Total
	held := int64(math.Round(p.Holdout * float64(all)))
	if held == 0 || held == all {
		return fault.Input("--holdout %v of %d rows leaves none to test or none to train on", p.Holdout, all)
	}
	switch {
	case p.Time != "":
		return p.holdOutLatest(staged, held)
	case p.Group != "" && !p.SplitsGroups:
		return p.holdOutGroups(staged, held)
	}
	p.holdOutEvenly(staged, held)
	return nil
}

// holdOutEvenly takes one row at random from each of as many equal stretches.
func (p *Plan) holdOutEvenly(staged *packed.Stage, held int64) {
	all := staged.Total
	staged.HeldOut = held
	staged.ForEach(len(staged.Pieces), func(i int) {
		piece := staged.Pieces[i]
		piece.HeldOut, piece.HeldBefore = make([]bool, piece.Rows), scaleDown(piece.FirstRow, held, 0, all)
		for stretch := piece.HeldBefore; stretch < held; stretch++ {
			start, end := scaleDown(stretch, all, held-1, held), scaleDown(stretch+1, all, held-1, held)
			draws := random.Keyed(p.Seed, holdoutKey, uint64(stretch))
			switch k := start + int64(draws.Below(uint64(end-start))) - piece.FirstRow; {
			case k < 0:
				piece.HeldBefore++
			case k < piece.Rows:
				piece.HeldOut[k] = true
			default:
				return
			}
		}
	})
}

// holdOutGroups goes through the buckets, whose order is random, and takes each that brings it nearer to so many rows.
func (p *Plan) holdOutGroups(staged *packed.Stage, held int64) error {
	rows := make([]float64, groupBuckets)
	staged.Each(func(_ int64, r packed.Row) { rows[r.Position%groupBuckets]++ })
	staged.Comm.Allreduce(rows, collective.Sum)
	taken, sum := make([]bool, groupBuckets), 0.0
	for bucket, n := range rows {
		if (sum+n/2 <= float64(held) || sum == 0) && sum+n < float64(staged.Total) {
			taken[bucket], sum = true, sum+n
		}
	}
	if sum == 0 {
		return fault.Input("--holdout keeps groups whole, and --group %s gives only one; choose another column, or give --test", p.Group)
	}
	holdOutWhere(staged, func(_ *packed.Piece, _ int64, r packed.Row) bool { return taken[r.Position%groupBuckets] })
	return nil
}

// holdOutWhere marks the rows that pass a test, which is given each one's place in its piece.
func holdOutWhere(staged *packed.Stage, isHeld func(piece *packed.Piece, k int64, r packed.Row) bool) {
	type count struct{ FirstRow, Held int64 }
	mine := make([]count, len(staged.Pieces))
	staged.ForEach(len(staged.Pieces), func(i int) {
		piece := staged.Pieces[i]
		piece.HeldOut = make([]bool, piece.Rows)
		piece.Each(func(row int64, r packed.Row) {
			piece.HeldOut[row-piece.FirstRow] = isHeld(piece, row-piece.FirstRow, r)
		})
		mine[i] = count{piece.FirstRow, int64(piece.HeldRows())}
	})
	all := slices.Concat(cluster.Gather(staged.Comm, mine)...)
	slices.SortFunc(all, func(a, b count) int { return cmp.Compare(a.FirstRow, b.FirstRow) })
	staged.HeldOut = 0
	pieces := staged.Pieces
	for _, c := range all {
		for ; len(pieces) > 0 && pieces[0].FirstRow == c.FirstRow; pieces = pieces[1:] { // an empty piece starts where the next does
			pieces[0].HeldBefore = staged.HeldOut
		}
		staged.HeldOut += c.Held
	}
}

// scaleDown is (a*b + c)/d without overflow.
func scaleDown(a, b, c, d int64) int64 {
	high, low := bits.Mul64(uint64(a), uint64(b))
	low, carry := bits.Add64(low, uint64(c), 0)
	quotient, _ := bits.Div64(high+carry, low, uint64(d))
	return int64(quotient)
}
