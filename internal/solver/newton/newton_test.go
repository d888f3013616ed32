package newton_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/objective/loss"
	"localsgd/internal/solver"
	"localsgd/internal/solver/newton"
)

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 7)) }

func run(t *testing.T, data solver.Dataset, settings newton.Settings) *solver.Result {
	t.Helper()
	settings.EvalEvery = 1
	result, err := newton.Run(data, settings)
	if err != nil || result.Status != solver.Completed {
		t.Fatal(result, err)
	}
	return result
}

// checkClaims compares every bound of a run with the true gap, and its objective with the plain one.
func checkClaims(t *testing.T, p *problem, result *solver.Result, optimum float64) {
	t.Helper()
	value := p.expand(result.Model, nil, nil)
	if math.Abs(result.Final.Objective/value-1) > 1e-8 {
		t.Errorf("the objective is given as %v, and is %v", result.Final.Objective, value)
	}
	if result.GapBound != nil && value/optimum-1 > *result.GapBound+1e-9 {
		t.Errorf("the bound is %v, and the gap %v", *result.GapBound, value/optimum-1)
	}
	for _, point := range result.Trace {
		const drift = 1e-6 // of the kept scores, before the last round
		if point.GapBound != nil && point.Objective/optimum-1 > *point.GapBound+drift {
			t.Errorf("round %d: the bound is %v, and the gap %v", point.Round, *point.GapBound, point.Objective/optimum-1)
		}
	}
}

func checkProven(t *testing.T, result *solver.Result, tol float64) {
	t.Helper()
	if result.Verdict != solver.Proven || !(*result.GapBound <= tol) {
		t.Fatalf("%s after %d rounds", result.Verdict, result.Rounds)
	}
}

func TestHardProblemsAreProvenAndTheBoundHolds(t *testing.T) {
	for name, draw := range problems {
		for seed := range uint64(2) {
			t.Run(fmt.Sprint(name, " ", seed), func(t *testing.T) {
				t.Parallel()
				p := draw(seeded(seed))
				optimum := p.optimum()
				for _, workers := range []int{1, 8, 64} {
					result := run(t, p.dataset(workers, 1), newton.Settings{Goal: newton.Goal{Tol: 1e-4}})
					checkProven(t, result, 1e-4)
					checkClaims(t, p, result, optimum)
				}

				checkClaims(t, p, run(t, p.dataset(4, 1), newton.Settings{Goal: newton.Goal{Tol: 1e-4, Rounds: 25}, Schedule: solver.Every(500)}),
					optimum)
			})
		}
	}
}

func TestLocalStepsProveInAFewRounds(t *testing.T) {
	for _, name := range []string{"correlated", "skewed weights", "rare classes", "no intercept", "words in classes"} {
		p := problems[name](seeded(1))
		result := run(t, p.dataset(1, 1),
			newton.Settings{Goal: newton.Goal{Tol: 1e-4, Rounds: 12}, Schedule: solver.Every(int64(8 * len(p.rows)))})
		if result.Verdict != solver.Proven {
			t.Errorf("%s: %s after %d rounds", name, result.Verdict, result.Rounds)
		}
	}
}

// wide has more weights than any Hessian that is formed.
func wide(loss string, l2 float64) *problem {
	r := seeded(3)
	return counts(r, 6000, 3000, always(6)).labelled(r, loss, l2, 0, 2)
}

// checkOptimal bounds the gap by the plain gradient, since the penalty makes the objective strongly convex.
func checkOptimal(t *testing.T, p *problem, result *solver.Result, tol float64) {
	t.Helper()
	checkProven(t, result, tol)
	gradient := make([]float64, len(result.Model))
	value := p.expand(result.Model, gradient, nil)
	if gap := floats.Dot(gradient, gradient) / (2 * p.l2) / value; gap > 1.1*tol {
		t.Errorf("the plain gradient shows a gap of only %v", gap)
	}
}

func TestOneVeryLongRowIsNotVisitedAllTheTime(t *testing.T) {
	p := wide(loss.Squared, 1e-3)
	long := row{weight: 1, label: 3}
	for j := range 400_000 {
		long.index, long.values = append(long.index, uint32(j)), append(long.values, 1)
	}
	p.rows, p.features = append(p.rows, long), len(long.index)
	result := run(t, p.dataset(1, 1), newton.Settings{Goal: newton.Goal{Tol: 1e-4}})
	checkProven(t, result, 1e-4)
	if result.Rounds > 30 {
		t.Errorf("%d rounds", result.Rounds)
	}
}

// Now and then the rounding changes which row a step draws, and the models then differ as far as the tolerance allows.
func TestThreadsChangeOnlyTheRounding(t *testing.T) {
	var distances []float64
	for _, r := range []*rand.Rand{seeded(4), seeded(5), seeded(6)} {
		p := counts(r, 40_000, 3000, always(6)).labelled(r, loss.Logistic, 1e-4, 0, 2)
		one, three := run(t, p.dataset(3, 1), newton.Settings{Goal: newton.Goal{Tol: 1e-6}}),
			run(t, p.dataset(3, 3), newton.Settings{Goal: newton.Goal{Tol: 1e-6}})
		if checkOptimal(t, p, three, 1e-6); one.Rounds != three.Rounds {
			t.Errorf("%d rounds and %d", one.Rounds, three.Rounds)
		}
		distances = append(distances, floats.Distance(one.Model, three.Model, 2)/floats.Norm(one.Model, 2))
	}
	if slices.Sort(distances); distances[1] > 1e-7 || distances[2] > 1e-3 {
		t.Errorf("the models are %v apart", distances)
	}
}

func TestAStartFarOutOnTheFlatOfTheLossComesBack(t *testing.T) {
	for _, name := range []string{"correlated", "words in classes"} {
		p := problems[name](seeded(1))
		start, r := make([]float64, (p.features+1)*p.outputs()), seeded(6)
		for i := range start {
			start[i] = 1e3 * r.NormFloat64()
		}
		result := run(t, p.dataset(2, 1),
			newton.Settings{Goal: newton.Goal{Tol: 1e-4}, Start: solver.ShareOf(collective.Solo(), start, p.outputs())})
		checkProven(t, result, 1e-4)
		checkClaims(t, p, result, p.optimum())
	}
}

func TestWithNoPenalty(t *testing.T) {
	r := seeded(8)
	for want, p := range map[solver.Verdict]*problem{
		solver.Estimated: dense(1000, 8, correlated(r, 0.1)).labelled(r, loss.Logistic, 0, 0, 2),
		solver.Separable: dense(100, 8, correlated(r, 1)).labelled(r, loss.Logistic, 0, 0, 1e4),
		solver.ExactFit:  dense(10, 20, correlated(r, 1)).labelled(r, loss.Squared, 0, 0, 1),
	} {
		result := run(t, p.dataset(2, 1), newton.Settings{Goal: newton.Goal{Tol: 1e-4}})
		if result.Verdict != want || result.Rounds > 20 || result.GapBound != nil && *result.GapBound != 0 {
			t.Errorf("%s after %d rounds, want %s and no bound", result.Verdict, result.Rounds, want)
		}
		if want == solver.Estimated && result.Final.Objective/p.optimum()-1 > 1e-4 {
			t.Errorf("the estimate is wrong: %v against %v", result.Final.Objective, p.optimum())
		}
	}

	// One category a row, whose optimum is each one's mean, and too many for a Hessian.
	p := counts(r, 9000, 2500, always(1)).labelled(r, loss.Squared, 0, 0, 1)
	model, seen := make([]float64, p.features+1), make([]float64, p.features)
	for _, x := range p.rows {
		seen[x.index[0]]++
		model[x.index[0]] += (x.label - model[x.index[0]]) / seen[x.index[0]]
	}
	result := run(t, p.dataset(4, 1), newton.Settings{Goal: newton.Goal{Tol: 1e-4}})
	if gap := result.Final.Objective/p.expand(model, nil, nil) - 1; result.Verdict != solver.Estimated || gap > 1e-4 {
		t.Errorf("%s at a gap of %v", result.Verdict, gap)
	}
}

func TestValuesTooLargeForSinglePrecisionGetNoFalseClaim(t *testing.T) {
	p := problems["correlated"](seeded(1))
	for _, x := range p.rows {
		x.values[0] = float64(float32(1e30 * x.values[0]))
	}
	for _, schedule := range []solver.Schedule{nil, solver.Every(500)} {
		result := run(t, p.dataset(2, 1), newton.Settings{Goal: newton.Goal{Tol: 1e-4}, Schedule: schedule})
		checkClaims(t, p, result, p.optimum())
		if slices.ContainsFunc(result.Model, math.IsNaN) {
			t.Error("the model holds NaN")
		}
	}
}

// The conditions for an optimum need no other solver: a weight's slope is -l1 times its sign, and a zero's is within l1.
func TestTheLassoMeetsTheConditionsForItsOptimum(t *testing.T) {
	cases := map[string]*problem{"wide": wide(loss.Logistic, 0)}
	for _, name := range []string{"correlated", "twin columns", "skewed weights", "rare classes", "no intercept", "words in classes", "fewer rows than columns"} {
		cases[name] = problems[name](seeded(2))
	}
	for name, p := range cases {
		for _, l2 := range []float64{0, 1e-3} {
			t.Run(fmt.Sprint(name, " ", l2), func(t *testing.T) {
				p.l1, p.l2 = 3e-3, l2
				tight := run(t, p.dataset(1, 1), newton.Settings{Goal: newton.Goal{Tol: 1e-9}})
				checkProven(t, tight, 1e-9)
				gradient, zeros := make([]float64, len(tight.Model)), 0
				optimum := p.expand(tight.Model, gradient, nil)
				for i, w := range tight.Model[:p.features*p.outputs()] {
					violation := math.Abs(gradient[i] + math.Copysign(p.l1, w))
					if w == 0 {
						violation, zeros = math.Abs(gradient[i])-p.l1, zeros+1
					}
					if violation > 1e-3*p.l1 {
						t.Fatalf("weight %d is %v, with a slope of %v", i, w, gradient[i])
					}
				}
				if zeros == 0 && l2 == 0 {
					t.Error("no weight is zero")
				}
				result := run(t, p.dataset(8, 1), newton.Settings{Goal: newton.Goal{Tol: 1e-4}})
				checkProven(t, result, 1e-4)
				checkClaims(t, p, result, optimum)
				checkClaims(t, p, run(t, p.dataset(4, 1), newton.Settings{Goal: newton.Goal{Tol: 1e-4, Rounds: 25}, Schedule: solver.Every(500)}),
					optimum)
			})
		}
	}
}

func TestWorkersFollowTheData(t *testing.T) {
	for _, c := range []struct {
		name         string
		rows, values int64
		weights      int
		want         int
	}{
		{"a small table", 3000, 30_000, 10, 1}, {"images", 60_000, 2.3e7, 784, 14}, {"a tall table", 1e8, 1e9, 10, 64},
		{"texts in many classes", 16_000, 1.3e6, 1.2e6, 1}, {"no features", 1e6, 0, 0, 1},
	} {
		if got := newton.Workers(64, c.rows, c.values, c.weights); got != c.want {
			t.Errorf("%s: %d workers, want %d", c.name, got, c.want)
		}
	}
}

// Two sets of categories are collinear with each other, and one category has a single label.
func TestRoundsPastTheOptimumDoNotDriftAlongCollinearColumns(t *testing.T) {
	for seed := range uint64(4) {
		r := seeded(seed)
		p := dense(2000, 9, func(x []float64) {
			x[0], x[1], x[2+r.IntN(3)], x[5+r.IntN(4)] = r.NormFloat64(), r.NormFloat64(), 1, 1
		}).labelled(r, loss.Logistic, 0, 0, 1)
		for i, x := range p.rows {
			if x.values[8] == 1 {
				p.rows[i].label = 1
			}
		}
		for _, p.l2 = range []float64{0, 1e-14} {
			good := run(t, p.dataset(1, 1), newton.Settings{Goal: newton.Goal{Tol: 1e-8, Rounds: 30}})
			long := run(t, p.dataset(1, 1), newton.Settings{Goal: newton.Goal{Tol: 1e-8, Rounds: 300, AllRounds: true}})
			if value := p.expand(long.Model, nil, nil); !(value <= good.Final.Objective*(1+1e-8)) {
				t.Errorf("l2 %v: after %d rounds the objective is %v, and it was %v", p.l2, long.Rounds, value, good.Final.Objective)
			}
		}
	}
}
