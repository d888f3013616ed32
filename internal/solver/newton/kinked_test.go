package newton_test

import (
	"fmt"
	"math"
	"testing"

	"localsgd/internal/objective/loss"
	"localsgd/internal/solver/newton"
)

// kinkedProblem is small, and of any shape, loss and penalty.
func kinkedProblem(seed uint64) *problem {
	r := seeded(seed)
	rows, features := 20+r.IntN(400), 1+r.IntN(1+r.IntN(30))
	p := dense(rows, features, correlated(r, math.Pow(10, -2*r.Float64())))
	if r.IntN(3) == 0 {
		p = counts(r, rows, 3*features, always(3))
	}
	l2 := math.Pow(10, -1-5*r.Float64()) * float64(min(1, r.IntN(3)))
	p.labelled(r, []string{loss.Hinge, loss.Quantile}[seed%2], l2, r.NormFloat64(), 1+2*r.Float64())
	p.quantile, p.noBias = 0.02+0.96*r.Float64(), r.IntN(6) == 0
	ties, weighted := r.IntN(3) == 0, r.IntN(3) == 0
	for i := range p.rows {
		if ties {
			p.rows[i].label = math.Round(p.rows[i].label)
		}
		if weighted {
			p.rows[i].weight = math.Exp(r.NormFloat64()) * float64(min(1, i%7))
		}
	}
	if r.IntN(4) == 0 {
		p.l1 = math.Pow(10, -1-3*r.Float64())
	}
	if r.IntN(4) == 0 {
		p.bounded(2)
	}
	return p
}

// Few rows lie on their kinks, so a tight tolerance tries the search's rounding.
func TestLossesWithAKinkAreProvenAndTheBoundHolds(t *testing.T) {
	for seed := range uint64(100) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			p := kinkedProblem(seed)
			tight := run(t, p.dataset(1, 1), newton.Settings{Goal: newton.Goal{Tol: 1e-7, Rounds: 300}})
			optimum := p.expand(tight.Model, nil, nil)
			if optimum < 1e-6 { // the rows can be fitted exactly
				return
			}
			checkProven(t, tight, 1e-7)
			checkClaims(t, p, tight, optimum)
			loose := onRanks(t, p, 3, 3, newton.Settings{Goal: newton.Goal{Tol: 1e-3, Rounds: 300}, EvalEvery: 1})
			checkProven(t, loose, 1e-3)
			checkClaims(t, p, loose, optimum)
		})
	}
}
