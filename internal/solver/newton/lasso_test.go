package newton_test

import (
	"math"
	"testing"

	"localsgd/internal/objective/loss"
	"localsgd/internal/solver/newton"
)

func TestASlightLassoOnMoreWeightsThanRowsTakesFewRounds(t *testing.T) {
	r := seeded(1)
	p := dense(100, 200, correlated(r, 1)).labelled(r, loss.Squared, 0, 0, 3)
	p.l1 = 1e-6
	result := run(t, p.dataset(1, 1), newton.Settings{Goal: newton.Goal{Tol: 1e-4, Rounds: 15}})
	checkProven(t, result, 1e-4)
	checkClaims(t, p, result, result.Final.Objective)
}

// Standardised, a word that one row has is that row's own weight, and the rows can nearly be fitted exactly.
func TestALassoOnStandardisedRareWordsTakesFewRounds(t *testing.T) {
	r := seeded(2)
	p := counts(r, 400, 3000, always(10)).labelled(r, loss.Squared, 0, 0, 3)
	squares := make([]float64, p.features)
	for _, x := range p.rows {
		for k, j := range x.index {
			squares[j] += x.values[k] * x.values[k] / float64(len(p.rows))
		}
	}
	for i, x := range p.rows {
		for k, j := range x.index {
			x.values[k] = float64(float32(x.values[k] / math.Sqrt(squares[j])))
		}
		p.rows[i].weight = math.Exp(r.NormFloat64())
	}
	p.l1 = 1e-3
	for _, ranks := range []int{1, 2} {
		result := onRanks(t, p, ranks, ranks, newton.Settings{Goal: newton.Goal{Tol: 1e-4, Rounds: 150}})
		checkProven(t, result, 1e-4)
		checkClaims(t, p, result, result.Final.Objective)
	}
}
