package sgd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"

	"localsgd/internal/data/load"
	"localsgd/internal/data/schema"
	"localsgd/internal/objective/loss"
	"localsgd/internal/solver"
	"localsgd/kernels/rows"
)

// sparseSet is a sparse, weighted data set, with an optimum from gonum's L-BFGS.
type sparseSet struct {
	features int
	loss     string
	rows     []heavyRow
}

// drawSparse gives each row one normal value in each of some equal ranges of the features.
func drawSparse(kind string, rows, features, nonzeros int, weight func(*rand.Rand) float64) *sparseSet {
	random, s, total := rand.New(rand.NewPCG(5, 6)), &sparseSet{features: features, loss: kind}, 0.0
	for range rows {
		r := heavyRow{Label: random.NormFloat64(), Weight: weight(random)}
		for k := range nonzeros {
			feature, value := k*(features/nonzeros)+random.IntN(features/nonzeros), random.NormFloat64()
			r.Index, r.Values = append(r.Index, uint32(feature)), append(r.Values, value)
			r.Label += value * float64(feature%2*2-1)
		}
		if kind == loss.Logistic {
			r.Label = math.Copysign(1, r.Label)
		}
		s.rows, total = append(s.rows, r), total+r.Weight
	}
	for i := range s.rows {
		s.rows[i].Weight *= float64(rows) / total
	}
	return s
}

func unweighted(*rand.Rand) float64 { return 1 }

func (s *sparseSet) deal(workers int) *load.Data {
	data := &load.Data{
		Schema: schema.Schema{Task: loss.TaskOf(s.loss), Features: s.features}, Workers: workers, Rows: int64(len(s.rows)),
		Layout: rows.Layout{Features: s.features, Sparse: true, Precision: rows.Float64},
	}
	for worker := range workers {
		data.Shards = append(data.Shards, copyRows(data.Layout, func(yield func(heavyRow)) {
			for i := worker; i < len(s.rows); i += workers {
				yield(s.rows[i])
			}
		}))
	}
	for _, r := range s.rows {
		data.Nonzeros += int64(len(r.Values))
	}
	return data
}

// objective also writes its gradient.
func (s *sparseSet) objective(gradient, model []float64) float64 {
	kind := map[string]reference{loss.Logistic: logistic, loss.Squared: squared}[s.loss]
	floats.ScaleTo(gradient, testL2, model)
	gradient[s.features] = 0
	sum := floats.Dot(gradient, model) / 2
	for _, r := range s.rows {
		z, share := model[s.features], r.Weight/float64(len(s.rows))
		for k, feature := range r.Index {
			z += r.Values[k] * model[feature]
		}
		value, slope, _ := kind(z, r.Label)
		sum += share * value
		gradient[s.features] += share * slope
		for k, feature := range r.Index {
			gradient[feature] += share * slope * r.Values[k]
		}
	}
	return sum
}

// excess returns a measure of how far above the optimum a result lies, relatively.
func (s *sparseSet) excess(t *testing.T) func(*solver.Result) float64 {
	t.Helper()
	scratch := make([]float64, s.features+1)
	best, err := optimize.Minimize(optimize.Problem{
		Func: func(model []float64) float64 { return s.objective(scratch, model) },
		Grad: func(gradient, model []float64) { s.objective(gradient, model) },
	}, slices.Clone(scratch), &optimize.Settings{Converger: &optimize.FunctionConverge{Relative: 1e-9, Iterations: 20}}, &optimize.LBFGS{})
	if best == nil || floats.Dot(best.Gradient, best.Gradient)/(2*testL2) > 1e-3*best.F {
		t.Fatal("the reference did not converge:", err)
	}
	return func(r *solver.Result) float64 { return s.objective(scratch, r.Model)/best.F - 1 }
}

// Each halving of the step looks like a gain here, until the step is too small to move anything.
func TestTheStepSurvivesManyRareFeatures(t *testing.T) {
	t.Parallel()
	set := drawSparse(loss.Logistic, 200_000, 50_000, 5, unweighted)
	excess := set.excess(t)
	for _, workers := range []int{1, 4} {
		data := set.deal(workers)
		for _, passes := range []int64{0, 10} {
			problem, settings := automatic(data, set.loss, 0.01)
			settings.Steps, settings.EvalEvery = passes*data.Rows/int64(workers), 0
			result := mustRun(t, problem, settings)
			if above := excess(result); above > 0.01 || result.Capped {
				t.Errorf("P = %d, %d passes: %.2f%% above the optimum after %d steps", workers, passes, 100*above, result.Steps)
			}
		}
	}
}

func TestOneVeryLongRowIsNotAllOfTheWork(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{loss.Logistic, loss.Squared} {
		set := drawSparse(kind, 2000, 20, 2, unweighted)
		set.features = 50_000
		long := heavyRow{Label: 1, Weight: 1, Values: slices.Repeat([]float64{1}, set.features)}
		for feature := range set.features {
			long.Index = append(long.Index, uint32(feature))
		}
		set.rows = append(set.rows, long)
		problem, settings := automatic(set.deal(1), kind, 0.01)
		result := mustRun(t, problem, settings)

		pass, visits := problem.workers[0].(*dataWorker).sampler.pass, 0.0
		for _, visit := range pass {
			visits += one(visit.Row == 2000) * float64(result.Steps) / float64(len(pass))
		}
		if above := set.excess(t)(result); above > 0.01 || visits > 500 {
			t.Errorf("%s: %.2f%% above the optimum, after %.0f visits to the long row", kind, 100*above, visits)
		}
	}
}

func TestWorkersSaveStepsOnVeryUnevenWeights(t *testing.T) {
	t.Parallel()
	set := drawSparse(loss.Squared, 10_000, 40, 10, func(random *rand.Rand) float64 { return math.Pow(random.Float64(), -1/0.7) })
	excess, steps := set.excess(t), map[int]int64{}
	for _, workers := range []int{1, 8} {
		result := runAutomatic(t, set.deal(workers), set.loss, 0.01)
		if above := excess(result); above > 0.01 {
			t.Errorf("P = %d: %.2f%% above the optimum", workers, 100*above)
		}
		steps[workers] = result.Steps
	}
	if 2*steps[8] > steps[1] {
		t.Errorf("%d steps at P = 1, and %d at P = 8", steps[1], steps[8])
	}
}
