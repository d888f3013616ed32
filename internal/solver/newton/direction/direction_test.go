package direction

import (
	"localsgd/internal/objective"
	"math"
	"slices"
	"testing"
)

// simulate runs the chooser on a gradient that falls by a factor a round, and lists the rounds that
// the first way takes, with its plans. Each of them lowers the objective by gain, and any other by 1.
func simulate(first Way, rounds int64, factor, gain float64) (taken []int64, plans []Plan) {
	ways := []Way{first, &quadraticSteps{localSGD: localSGD{e: &Equation{Facts: Facts{Rows: 1000}, Team: Team{Workers: 1}}}}}
	at := Progress{Objective: 1000, GradNorm: 1, Gap: 1, Target: 1e-4, Remaining: 10}
	for ; at.Round < rounds; at.Round++ {
		for _, way := range ways {
			way.Observe(at)
		}
		way, plan := Choose(ways, at)
		at.Objective, at.GradNorm = at.Objective-1, at.GradNorm*factor
		if way == first {
			taken, plans, at.Objective = append(taken, at.Round), append(plans, plan), at.Objective+1-gain
			if x, ok := way.(*exact); ok {
				x.invest(plan)
			}
		}
	}
	return taken, plans
}

func exactFor(rows, features float64) Way {
	s := shape{rows: rows, values: features, pairs: features * features / 2, outputs: 1, weights: features, unknowns: features, workers: 1}
	e := &Equation{Engine: &objective.Engine{}}
	return &exact{withHessian: withHessian{e, hessianRule{costs: s.costs(), rows: rows, unknowns: features}}}
}

func TestACheapHessianIsFormedInEveryRound(t *testing.T) {
	if taken, plans := simulate(exactFor(1000, 10), 5, 0.1, 1); len(taken) != 5 || plans[0] != (Plan{Effort: 1000}) {
		t.Errorf("on all of a few rows: rounds %v, plans %v", taken, plans)
	}
	if taken, plans := simulate(exactFor(1e7, 30), 2, 0.1, 1); len(taken) != 2 || plans[0].Effort < 64*30 || plans[0].Effort > 1e6 {
		t.Errorf("on a sample of many rows: rounds %v, plans %v", taken, plans)
	}
}

func TestACostlyHessianIsFormedOnlyForASlowRun(t *testing.T) {
	if taken, _ := simulate(exactFor(1e5, 2000), 10, 0.1, 1); taken != nil {
		t.Errorf("a fast run forms it in rounds %v", taken)
	}
	way := exactFor(1e5, 2000).(*exact)
	taken, plans := simulate(way, 200, 0.99, 1)
	if len(taken) == 0 || plans[0].Investment == 0 || way.Invested > 2*200*way.costs.Round {
		t.Errorf("a slow run forms it in rounds %v, for %g rounds' work", taken, way.Invested/way.costs.Round)
	}
}

func TestConjugateGradientsStayOnlyIfTheyWinATrial(t *testing.T) {
	if taken, _ := simulate(&conjugate{}, 70, 1, 1); !slices.Equal(taken, []int64{32, 33, 34, 64, 65, 66}) {
		t.Errorf("when they lose they take rounds %v", taken)
	}
	if taken, _ := simulate(&conjugate{}, 70, 1, 3); len(taken) != 70-32 {
		t.Errorf("when they win they take rounds %v", taken)
	}
}

func TestGivenStepsAreAlwaysLocalSteps(t *testing.T) {
	local := &quadraticSteps{localSGD: localSGD{e: &Equation{Facts: Facts{Rows: 1000}, Team: Team{Workers: 1}}}}
	if way, plan := Choose([]Way{exactFor(1000, 10), local}, Progress{Steps: 7, Gap: math.Inf(1)}); way != local || plan.Effort != 7 {
		t.Errorf("%T takes the round, with %v", way, plan)
	}
}
