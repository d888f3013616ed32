package sgd

import (
	"cmp"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"localsgd/collective"
	"localsgd/internal/data/load"
	"localsgd/internal/data/partition"
	"localsgd/internal/objective/loss"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd/round"
)

func flatten(_ int, x []float64) {
	for j := range x {
		x[j] *= math.Pow(float64(j+1), -1.5)
	}
}

func TestDefaultsEndWithinOnePercent(t *testing.T) {
	outliers := func(row int, x []float64) {
		for j := range x[:len(x)*int(one(row%500 == 0))] {
			x[j] *= 50
		}
	}
	offAndConstant := func(_ int, x []float64) { x[0], x[1], x[2] = x[0]+1.7e9, 1, 0 }
	heavyTails := func(score float64, random *rand.Rand) float64 {
		return 300 * (score + random.NormFloat64()/random.Float64()/10)
	}
	for _, c := range []struct {
		name      string
		rows      rowSet
		loss      string
		reference reference
	}{
		{"plain", draw(3000, 20, nil, noisySign(0.5, 0)), loss.Logistic, logistic},
		{"separable", draw(3000, 20, nil, noisySign(0, 0)), loss.Logistic, logistic},
		{"imbalanced", draw(5000, 10, nil, noisySign(0.5, -2.7)), loss.Logistic, logistic},
		{"tiny", draw(40, 5, nil, noisySign(1, 0)), loss.Logistic, logistic},
		{"wide", draw(64, 150, nil, noisySign(0.2, 0)), loss.Logistic, logistic},
		{"flat", draw(3000, 20, flatten, noisySign(0.5, 0)), loss.Logistic, logistic},
		{"outliers", draw(3000, 20, outliers, noisySign(0.5, 0)), loss.Logistic, logistic},
		{"hinge", draw(3000, 20, flatten, noisySign(0.3, 0)), loss.SquaredHinge, squaredHinge},
		{"regression", draw(3000, 20, flatten, noisyValue(0.3)), loss.Squared, squared},
		{"regression with outliers", draw(3000, 20, outliers, noisyValue(0.3)), loss.Squared, squared},
		{"nearly exact", draw(3000, 20, nil, noisyValue(1e-3)), loss.Squared, squared},
		{"huber on large labels", draw(3000, 10, nil, heavyTails), loss.Huber, huber},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			optimum := c.rows.optimum(t, c.reference)
			for _, workers := range []int{1, 2, 8, 32} {
				data := c.rows.load(t, load.Options{Workers: workers})
				result := runAutomatic(t, data, c.loss, 0.01)
				if excess := c.rows.excess(data, result, c.reference, optimum); excess > 0.01 || excess < -1e-5 || result.Capped {
					t.Errorf("P = %d: %.2f%% above the optimum after %d steps; capped: %v", workers, 100*excess, result.Steps,
						result.Capped)
				}
				if result.Steps < 50*result.Rounds {
					t.Errorf("P = %d: %d rounds for %d steps", workers, result.Rounds, result.Steps)
				}
			}
		})
	}
	t.Run("timestamp and constant columns", func(t *testing.T) {
		t.Parallel()
		// A free intercept absorbs the offset, so the optimum is that of the rows without it.
		rows := draw(3000, 10, offAndConstant, noisySign(0.5, 0))
		optimum := draw(3000, 10, func(_ int, x []float64) { x[1], x[2] = 0, 0 }, noisySign(0.5, 0)).optimum(t, logistic)
		data := rows.load(t, load.Options{Workers: 4})
		if excess := rows.excess(data, runAutomatic(t, data, loss.Logistic, 0.01), logistic, optimum); math.Abs(excess) > 0.01 {
			t.Errorf("%.2f%% above the optimum", 100*excess)
		}
	})
}

func TestWorkersSaveSteps(t *testing.T) {
	rows := draw(8000, 60, flatten, noisySign(0.05, 0))
	steps := map[int]float64{}
	for _, workers := range []int{1, 8} {
		problem, settings := automatic(rows.load(t, load.Options{Workers: workers}), loss.Logistic, 0.01)
		optimum := rows.optimum(t, logistic)
		settings.Steps, settings.EvalEvery = 400_000/int64(workers), 1
		trace := mustRun(t, problem, settings).Trace
		near := slices.IndexFunc(trace, func(p solver.Point) bool { return p.Objective < 1.01*optimum })
		if near < 0 {
			t.Fatalf("P = %d never came within 1%%", workers)
		}
		steps[workers] = float64(trace[near].Steps)
	}
	if steps[1] < 4*steps[8] {
		t.Errorf("within 1%% after %v steps at P = 1 and %v at P = 8", steps[1], steps[8])
	}
}

func TestATighterToleranceIsMet(t *testing.T) {
	rows := draw(3000, 20, flatten, noisySign(0.1, 0))
	data := rows.load(t, load.Options{Workers: 4})
	if excess := rows.excess(data, runAutomatic(t, data, loss.Logistic, 1e-4), logistic, rows.optimum(t, logistic)); excess > 1e-4 {
		t.Errorf("%.2g above the optimum", excess)
	}
}

func TestShardsThatDisagreeStillConverge(t *testing.T) {
	rows := draw(2000, 10, nil, noisySign(0.5, 0))
	order := make([]int, len(rows.y))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(rows.y[a], rows.y[b]) })
	var sorted rowSet
	for _, i := range order {
		sorted.x, sorted.y = append(sorted.x, rows.x[i]), append(sorted.y, rows.y[i])
	}
	data := sorted.load(t, load.Options{Workers: 4, Partition: partition.Contiguous})
	result := runAutomatic(t, data, loss.Logistic, 0.01)
	if excess := sorted.excess(data, result, logistic, sorted.optimum(t, logistic)); excess > 0.01 {
		t.Errorf("%.2f%% above the optimum", 100*excess)
	}
	if longest := slices.MaxFunc(result.Schedule, func(a, b solver.Stretch) int {
		return cmp.Compare(a.Steps,
			b.Steps)
	}); longest.Steps > 200 {
		t.Errorf("a round of %d steps, though each worker sees one class", longest.Steps)
	}
}

// saboteur takes one stretch of steps far too large.
type saboteur struct {
	round.Worker
	at int64
}

func (s saboteur) Advance(done int64, rates []float64) {
	if done <= s.at && s.at < done+int64(len(rates)) {
		rates = slices.Repeat([]float64{100}, len(rates))
	}
	s.Worker.Advance(done, rates)
}

func TestASteeredRunRecoversFromDivergence(t *testing.T) {
	rows := draw(3000, 20, nil, noisyValue(0.3))
	data := rows.load(t, load.Options{Workers: 4})
	problem, settings := automatic(data, loss.Squared, 0.01)
	problem.workers[1] = saboteur{problem.workers[1], 1500}
	result := mustRun(t, problem, settings)
	if excess := rows.excess(data, result, squared, rows.optimum(t, squared)); result.Recoveries != 1 || excess > 0.01 {
		t.Errorf("%d recoveries, and %.2f%% above the optimum", result.Recoveries, 100*excess)
	}
}

func TestARunThatCannotConvergeStopsAtTheCap(t *testing.T) {
	// A fixed step this small gains a little at every doubling, for ever.
	problem, settings := automatic(draw(100, 5, nil, noisySign(0, 0)).load(t, load.Options{Workers: 1}), loss.Logistic, 0.01)
	problem.facts.StepCost = 1e5 // brings the cap near
	settings.Step, settings.Momentum = 1e-5, 0
	if result := mustRun(t, problem, settings); !result.Capped || float64(result.Steps) > 1e6 {
		t.Errorf("capped: %v, after %d steps", result.Capped, result.Steps)
	}
}

// meeting counts the calls to Advance that found another under way.
type meeting struct {
	round.Worker
	inside, met *atomic.Int64
}

func (m meeting) Advance(done int64, rates []float64) {
	if m.inside.Add(1) > 1 {
		m.met.Add(1)
	}
	runtime.Gosched() // lets another thread in, even on one core
	m.Worker.Advance(done, rates)
	m.inside.Add(-1)
}

// The rows are wide enough for the shortest round to be worth threads, and many enough for a pass to be.
func TestEvaluationAndThreadsChangeNoBit(t *testing.T) {
	data := draw(3100, 200, flatten, noisySign(0.5, 0)).load(t, load.Options{Workers: 12})
	for name, change := range map[string]func(*Settings){
		"automatic":      func(*Settings) {},
		"a given length": func(s *Settings) { s.Steps = 3001 },
		"fixed":          func(s *Settings) { s.Steps, s.Step, s.Schedule, s.Momentum = 3001, 0.05, solver.Every(70), 0 },
		"all":            func(s *Settings) { s.Steps, s.Step, s.Schedule, s.Average = 3001, 0.05, solver.Every(70), All },
	} {
		var want *solver.Result
		for i, every := range []solver.EvalInterval{0, 1, 7, solver.EvalAuto} {
			problem, settings := automatic(data, loss.Logistic, 0.01)
			change(&settings)
			settings.EvalEvery, settings.Threads, problem.Threads = every, i+1, i+1
			problem = NewDataProblem(collective.Solo(), data, problem.DataOptions)
			var inside, met atomic.Int64
			for w := range problem.workers {
				problem.workers[w] = meeting{problem.workers[w], &inside, &met}
			}
			got := mustRun(t, problem, settings)
			want = cmp.Or(want, got)
			if !slices.Equal(got.Model, want.Model) || got.Final != want.Final {
				t.Errorf("%s: evaluating every %d rounds on %d threads changed the result", name, every, settings.Threads)
			}
			if met.Load() > 0 != (settings.Threads > 1) {
				t.Errorf("%s: on %d threads, workers ran side by side %d times", name, settings.Threads, met.Load())
			}
		}
	}
}

// slowLink reports a fixed time for each round and each step, in place of the clock's.
type slowLink struct {
	collective.Comm
	size    int
	monitor *solver.Monitor
}

const stepTime, roundTime = 100, 1e6

func (l slowLink) Allreduce(values []float64, _ collective.Op) {
	if at := l.monitor.Read(); len(values) == l.size+round.FlagCount {
		values[l.size+round.FlagCompute], values[l.size+round.FlagSync] = stepTime*float64(at.Steps), roundTime*float64(at.Rounds)
	}
}

func TestMaxSyncKeepsItsShareAndCanBeReplayed(t *testing.T) {
	data := draw(3000, 20, nil, noisySign(0.5, 0)).load(t, load.Options{Workers: 2})
	problem, settings := automatic(data, loss.Logistic, 0.01)
	settings.Steps, settings.MaxSync, settings.Monitor = 3_000_000, 0.2, &solver.Monitor{}
	timed, err := Run(slowLink{collective.Solo(), problem.facts.Size, settings.Monitor}, problem, settings)
	if err != nil {
		t.Fatal(err)
	}
	sync := roundTime * float64(timed.Rounds)
	if share := sync / (sync + stepTime*float64(timed.Steps)); share > 0.2 || share < 0.05 {
		t.Errorf("communication took %.2f of the run, with rounds of %v", share, timed.Schedule)
	}

	problem, settings = automatic(data, loss.Logistic, 0.01)
	settings.Schedule, err = solver.ParseList(timed.Schedule.String())
	if err != nil {
		t.Fatal(err)
	}
	settings.Steps = timed.Steps
	if !slices.Equal(mustRun(t, problem, settings).Model, timed.Model) {
		t.Error("the recorded schedule gave another model")
	}
}

func TestTheTraceMovesOnWhereTheTailBegins(t *testing.T) {
	problem, settings := automatic(draw(300, 5, nil, noisySign(0.5, 0)).load(t, load.Options{Workers: 2}), loss.Logistic, 0.01)
	settings.Steps, settings.Step, settings.Schedule, settings.Momentum, settings.EvalEvery = 60, 0.01, solver.Every(10), 0, 1
	trace := mustRun(t, problem, settings).Trace
	for i := 1; i < 6; i++ {
		if trace[i].Objective >= trace[i-1].Objective {
			t.Errorf("round %d: %v after %v", i, trace[i].Objective, trace[i-1].Objective)
		}
	}
}
