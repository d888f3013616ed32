package newton_test

import (
	"math"
	"testing"

	"localsgd/collective"
	"localsgd/internal/objective/loss"
	"localsgd/internal/objective/penalty"
	"localsgd/internal/solver"
	"localsgd/internal/solver/newton"
)

// bounded gives every so many features a bound, of each sort in turn.
func (p *problem) bounded(every int) *problem {
	open := math.Inf(1)
	sorts := [][2]float64{{0, open}, {-open, 0}, {-0.05, 0.1}, {0.02, open}, {-0.01, -0.01}}
	for feature := 0; feature < p.features; feature += every {
		ends := sorts[len(p.bounds)%len(sorts)]
		p.bounds = append(p.bounds, penalty.Bound{Feature: uint32(feature), Low: ends[0], High: ends[1]})
	}
	return p
}

// shortestSubgradient is the squared length of that of the plain objective, at a model that must keep to its bounds.
func (p *problem) shortestSubgradient(t *testing.T, model []float64) (square float64) {
	t.Helper()
	gradient := make([]float64, len(model))
	p.expand(model, gradient, nil)
	for j, w := range model[:p.features] {
		below, above := math.Copysign(p.l1, w), math.Copysign(p.l1, w)
		if w == 0 {
			below, above = -p.l1, p.l1
		}
		if place, found := penalty.Find(p.bounds, uint32(j)); found {
			bound := p.bounds[place]
			if w < bound.Low || w > bound.High {
				t.Fatalf("the weight %v is outside %v", w, bound)
			}
			if w == bound.Low {
				below = math.Inf(-1)
			}
			if w == bound.High {
				above = math.Inf(1)
			}
		}
		square += math.Pow(gradient[j]+max(below, min(above, -gradient[j])), 2)
	}
	return square + gradient[p.features]*gradient[p.features]
}

func TestBoundedFitsAreProvenAndTheBoundHolds(t *testing.T) {
	cases := map[string]*problem{
		"wide, few bounds": wide(loss.Logistic, 1e-4).bounded(100), "wide, all bounded": wide(loss.Squared, 1e-3).bounded(1),
		"wide, with l1":       wide(loss.Logistic, 1e-3).bounded(3).with(func(p *problem) { p.l1 = 1e-4 }),
		"features no row has": counts(seeded(1), 1500, 100_000, always(5)).labelled(seeded(2), loss.Logistic, 1e-3, 0, 2).bounded(7),
	}
	for _, name := range []string{"correlated", "powers", "raw units", "fewer rows than columns", "no intercept", "word counts"} {
		cases[name] = problems[name](seeded(1)).bounded(1)
		cases[name+", with l1"] = problems[name](seeded(2)).bounded(2).with(func(p *problem) { p.l1 = 1e-3 })
	}
	for name, p := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			best := run(t, p.dataset(1, 1), newton.Settings{Goal: newton.Goal{Tol: 1e-12, AsStored: true}})
			optimum := p.expand(best.Model, nil, nil)
			if gap := p.shortestSubgradient(t, best.Model) / (2 * p.l2) / optimum; gap > 1e-6 {
				t.Fatalf("the plain gradient shows a gap of only %v", gap)
			}
			outside := solver.ShareOf(collective.Solo(), run(t, p.unbounded().dataset(1, 1), newton.Settings{Goal: newton.Goal{Tol: 0.1}}).Model, 1)
			for ranks, start := range map[int]*solver.Weights{1: outside, 3: nil} {
				result := onRanks(t, p, ranks, 3, newton.Settings{Goal: newton.Goal{Tol: 1e-4}, EvalEvery: 1, Start: start})
				checkProven(t, result, 1e-4)
				checkClaims(t, p, result, optimum)
				p.shortestSubgradient(t, result.Model)
			}
		})
	}
}

func (p *problem) unbounded() *problem {
	free := *p
	free.bounds = nil
	return &free
}

func TestBoundsWithNoPenaltyGiveAnEstimate(t *testing.T) {
	for _, p := range []*problem{
		problems["correlated"](seeded(1)).bounded(2), problems["powers"](seeded(1)).bounded(1), wide(loss.Squared, 0).bounded(1),
	} {
		p.l2 = 1e-9
		near := run(t, p.dataset(1, 1), newton.Settings{Goal: newton.Goal{Tol: 1e-6, Rounds: 60}})
		p.l2 = 0
		result := run(t, p.dataset(2, 1), newton.Settings{Goal: newton.Goal{Tol: 1e-4}})
		p.shortestSubgradient(t, result.Model)
		gap := result.Final.Objective/p.expand(near.Model, nil, nil) - 1
		if result.Verdict != solver.Estimated || result.GapBound != nil || gap > 1e-4 {
			t.Errorf("%s after %d rounds, with a gap of at least %v", result.Verdict, result.Rounds, gap)
		}
	}
}
