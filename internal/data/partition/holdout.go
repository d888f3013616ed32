package partition

import (
	"math"
	"math/bits"

	"localsgd/internal/data/load/packed"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/random"
)

// HoldOut marks the rows that are set aside: one at random from each of as many equal stretches.
func (p *Plan) HoldOut(staged *packed.Stage) error {
	if p.Holdout == 0 {
		return nil
	}
	all := staged.Total
	held := int64(math.Round(p.Holdout * float64(all)))
	if held == 0 || held == all {
		return fault.Input("--holdout %v of %d rows leaves none to test or none to train on", p.Holdout, all)
	}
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
	return nil
}

// scaleDown is (a*b + c)/d without overflow.
func scaleDown(a, b, c, d int64) int64 {
	high, low := bits.Mul64(uint64(a), uint64(b))
	low, carry := bits.Add64(low, uint64(c), 0)
	quotient, _ := bits.Div64(high+carry, low, uint64(d))
	return int64(quotient)
}
