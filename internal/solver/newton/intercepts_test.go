package newton_test

import (
	"testing"

	"localsgd/internal/objective"
	"localsgd/internal/objective/loss"
	"localsgd/internal/solver/newton"
)

func TestInterceptsFoundByProductsGiveTheSameOptimum(t *testing.T) {
	defer func(before int) { objective.ManyClasses = before }(objective.ManyClasses)
	goal, whole := newton.Settings{Goal: newton.Goal{Tol: 1e-6}}, objective.ManyClasses
	for _, name := range []string{"rare classes", "words in classes"} {
		for _, l1 := range []float64{0, 3e-3} {
			p := problems[name](seeded(1))
			p.l1, objective.ManyClasses = l1, whole
			want := run(t, p.dataset(2, 1), goal)
			objective.ManyClasses = 2
			got := run(t, p.dataset(2, 1), goal)
			checkProven(t, got, 1e-6)
			checkClaims(t, p, got, want.Final.Objective)
			if got.Rounds > want.Rounds*5/4+2 {
				t.Errorf("%s, l1 %v: %d rounds, and %d with the intercepts' whole block", name, l1, got.Rounds, want.Rounds)
			}
		}
	}
}

// What the search sums over the rows it also sends, so the bytes count its work.
func TestTheSearchNeverHoldsTheSquareOfManyClasses(t *testing.T) {
	const classes = 1000
	p := dense(2*classes, 2, correlated(seeded(1), 1))
	p.loss, p.l2, p.classes = loss.Softmax, 1e-2, classes
	for i := range p.rows {
		p.rows[i].label = float64(i % classes)
	}
	result := run(t, p.dataset(2, 1), newton.Settings{Goal: newton.Goal{Tol: 1e-4}})
	checkOptimal(t, p, result, 1e-4)
	if result.Bytes > 8*classes*classes {
		t.Errorf("a worker sent %v bytes in %d rounds", result.Bytes, result.Rounds)
	}
}
