package newton_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/objective/loss"
	"localsgd/internal/solver"
	"localsgd/internal/solver/newton"
	"localsgd/internal/testbed/ranks"
)

// onRanks deals the workers out to some ranks, and returns the first one's result.
func onRanks(t *testing.T, p *problem, count, workers int, settings newton.Settings) (first *solver.Result) {
	t.Helper()
	ranks.Run(count, func(comm collective.Comm) {
		data, each := p.dataset(workers, 1), workers/count
		data.Comm, data.FirstWorker = comm, each*comm.Rank()
		data.Shards = data.Shards[data.FirstWorker:][:each]
		settings := settings
		if whole := settings.Start; whole != nil {
			settings.Start = solver.ShareOf(comm, whole.Whole(collective.Solo(), p.features), p.outputs())
		}
		result, err := newton.Run(data, settings)
		if err != nil {
			t.Error(err)
		} else if comm.Rank() == 0 {
			first = result
		}
	})
	return first
}

func TestASpreadModelDoesNotDependOnTheRanks(t *testing.T) {
	r := seeded(9)
	classes := func(n int) *problem {
		return counts(r, 3000, 3000, always(6)).with(func(p *problem) { p.classes = n }).labelled(r, loss.Softmax, 1e-3, 0, 2)
	}
	for name, p := range map[string]*problem{
		"long rounds": wide(loss.Logistic, 1e-2), "short rounds": wide(loss.Logistic, 1e-4), "hinge": wide(loss.SquaredHinge, 1e-3),
		"no intercept": wide(loss.Squared, 1e-3).with(func(p *problem) { p.noBias = true }),
		"elastic net":  wide(loss.Logistic, 1e-3).with(func(p *problem) { p.l1 = 1e-4 }),
		"3 classes":    classes(3), "6 classes": classes(6),
		"few features used": counts(r, 500, 100_000, always(3)).labelled(r, loss.Logistic, 1e-3, 0, 2),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			settings := newton.Settings{Goal: newton.Goal{Tol: 1e-4}}
			one := onRanks(t, p, 1, 6, settings)
			if checkProven(t, one, 1e-4); p.l1 == 0 {
				checkOptimal(t, p, one, 1e-4)
			}
			for _, count := range []int{2, 6} {
				many := onRanks(t, p, count, 6, settings)
				if apart := floats.Distance(one.Model, many.Model, 2) / floats.Norm(one.Model, 2); apart > 1e-4 || one.Rounds != many.Rounds {
					t.Errorf("on %d ranks the model is %v away, after %d rounds and not %d", count, apart, many.Rounds, one.Rounds)
				}
			}
		})
	}
}

func TestManyWorkersNeedFewMoreRounds(t *testing.T) {
	r := seeded(10)
	p := counts(r, 40_000, 30_000, always(8)).labelled(r, loss.Logistic, 1.0/40_000, 0, 2)
	for workers, most := range map[int]int64{1: 9, 8: 12, 64: 18} {
		result := run(t, p.dataset(workers, 2), newton.Settings{Goal: newton.Goal{Tol: 1e-4}})
		if checkOptimal(t, p, result, 1e-4); result.Rounds > most {
			t.Errorf("%d workers took %d rounds", workers, result.Rounds)
		}
	}
}

func TestManyClassesOnSmallShardsTakeOneWorkersRounds(t *testing.T) {
	r := seeded(11)
	p := counts(r, 2000, 3000, always(30)).with(func(p *problem) { p.classes = 6 }).labelled(r, loss.Softmax, 1e-4, 0, 2)
	rounds := func(workers int, memory float64) int64 {
		data := p.dataset(workers, 1)
		data.Memory = memory
		result := run(t, data, newton.Settings{Goal: newton.Goal{Tol: 1e-4}})
		checkProven(t, result, 1e-4)
		return result.Rounds
	}
	one, pooled, apart := rounds(1, 0), rounds(4, 0), rounds(4, 1e6)
	if 4*pooled > 5*one || 2*apart < 3*one {
		t.Errorf("one worker takes %d rounds; four take %d, and %d with no room for a copy of the rows", one, pooled, apart)
	}
}

func TestAColumnInRawUnitsCostsAWideModelFewRounds(t *testing.T) {
	p, r := wide(loss.Logistic, 1e-4), seeded(4)
	for i := range p.rows {
		x := &p.rows[i]
		x.index, x.values = append(x.index, uint32(p.features)), append(x.values, math.Round(3e3*math.Exp(r.NormFloat64())))
	}
	p.features++
	for _, workers := range []int{1, 8} {
		result := run(t, p.dataset(workers, 1), newton.Settings{Goal: newton.Goal{Tol: 1e-4}})
		if checkProven(t, result, 1e-4); result.Rounds > 15 {
			t.Errorf("%d workers took %d rounds", workers, result.Rounds)
		}
	}
}

func TestAWideModelOfManyClassesWithAColumnInRawUnitsFallsBackOnConjugateGradients(t *testing.T) {
	r := seeded(4)
	p := counts(r, 2000, 600, always(6)).with(func(p *problem) { p.classes = 5 }).labelled(r, loss.Softmax, 1e-3, 0, 2)
	for i := range p.rows {
		x := &p.rows[i]
		x.index, x.values = append(x.index, uint32(p.features)), append(x.values, math.Round(3e3*math.Exp(r.NormFloat64())))
	}
	p.features++
	result := run(t, p.dataset(8, 1), newton.Settings{Goal: newton.Goal{Tol: 1e-4}})
	if checkProven(t, result, 1e-4); result.Rounds > 100 || result.Trace[len(result.Trace)-1].LocalSteps != 0 {
		t.Errorf("%d rounds, or the last took local steps", result.Rounds)
	}
}

func TestStartingWeightsThatNoRowUsesGoToZeroOnAnyRanks(t *testing.T) {
	for _, l1 := range []float64{0, 1e-4} {
		p := wide(loss.Logistic, 1e-3)
		p.features, p.l1 = p.features+50, l1
		start := slices.Repeat([]float64{0.01}, p.features+1)
		settings := newton.Settings{Goal: newton.Goal{Tol: 1e-4}, Start: solver.ShareOf(collective.Solo(), start, 1)}
		one, three := onRanks(t, p, 1, 3, settings), onRanks(t, p, 3, 3, settings)
		if checkProven(t, three, 1e-4); floats.Norm(three.Model[p.features-50:p.features], 2) != 0 {
			t.Errorf("l1 %v: they are %v", l1, three.Model[p.features-50:p.features])
		}
		if apart := floats.Distance(one.Model, three.Model, 2) / floats.Norm(one.Model, 2); apart > 1e-4 {
			t.Errorf("l1 %v: the models are %v apart", l1, apart)
		}
	}
}
