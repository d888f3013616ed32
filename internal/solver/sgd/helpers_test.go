package sgd

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"localsgd/internal/data/scale"
	"localsgd/internal/objective/loss"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"localsgd/collective"
	"localsgd/internal/data/load"
	"localsgd/internal/solver"
	"localsgd/kernels/rows"
)

const testL2 = 1e-4

// rowSet is a data set in memory, for references that share no code with the trainer.
type rowSet struct {
	x [][]float64
	y []float64
}

// draw makes rows whose score under a fixed truth is given to label.
func draw(rows, features int, shape func(row int, x []float64), label func(score float64, random *rand.Rand) float64) rowSet {
	random := rand.New(rand.NewPCG(1, 2))
	normals := func() []float64 {
		x := make([]float64, features)
		for j := range x {
			x[j] = random.NormFloat64()
		}
		return x
	}
	var set rowSet
	truth := normals()
	for row := range rows {
		x := normals()
		set.y = append(set.y, label(floats.Dot(x, truth)/math.Sqrt(float64(features)), random))
		if shape != nil {
			shape(row, x)
		}
		set.x = append(set.x, x)
	}
	return set
}

func noisySign(noise, bias float64) func(float64, *rand.Rand) float64 {
	return func(score float64, random *rand.Rand) float64 {
		return math.Copysign(1, score+bias+noise*random.NormFloat64())
	}
}

func noisyValue(noise float64) func(float64, *rand.Rand) float64 {
	return func(score float64, random *rand.Rand) float64 { return 1000 + score + noise*random.NormFloat64() }
}

func (s rowSet) load(t *testing.T, options load.Options) *load.Data {
	t.Helper()
	var text strings.Builder
	for i, x := range s.x {
		fmt.Fprint(&text, s.y[i])
		for j, value := range x {
			fmt.Fprintf(&text, " %d:%v", j+1, value)
		}
		text.WriteByte('\n')
	}
	path := filepath.Join(t.TempDir(), "rows.svm")
	if err := os.WriteFile(path, []byte(text.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	options.Paths, options.Seed, options.Scale, options.Precision = []string{path}, 1, scale.None, rows.Float64
	options.Intercept, options.Centre = true, true
	data, err := load.Load(collective.Solo(), options)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// reference is a loss with its first two derivatives.
type reference func(z, y float64) (value, slope, curvature float64)

func logistic(z, y float64) (value, slope, curvature float64) {
	p := 1 / (1 + math.Exp(y*z))
	return max(0, -y*z) + math.Log1p(math.Exp(-math.Abs(z))), -y * p, p * (1 - p)
}

func squared(z, y float64) (value, slope, curvature float64) { return (z - y) * (z - y) / 2, z - y, 1 }

func squaredHinge(z, y float64) (value, slope, curvature float64) {
	short := max(0, 1-y*z)
	return short * short, -2 * y * short, 2 * one(short > 0)
}

// huber's curvature is that of the quadratic that bounds it, which keeps Newton's method stable.
func huber(z, y float64) (value, slope, curvature float64) {
	if r := math.Abs(z - y); r > 1 {
		return r - 0.5, (z - y) / r, 1 / r
	}
	return squared(z, y)
}

func (s rowSet) objective(loss reference, model []float64) (sum float64) {
	d := len(model) - 1
	for i, x := range s.x {
		value, _, _ := loss(floats.Dot(x, model[:d])+model[d], s.y[i])
		sum += value
	}
	return sum/float64(len(s.x)) + testL2/2*floats.Dot(model[:d], model[:d])
}

// optimum is the lowest objective, by Newton's method with a halving line search.
func (s rowSet) optimum(t *testing.T, loss reference) float64 {
	t.Helper()
	d, n := len(s.x[0]), float64(len(s.x))
	model := make([]float64, d+1)
	for range 200 {
		gradient, hessian := mat.NewVecDense(d+1, nil), mat.NewSymDense(d+1, nil)
		for i, x := range s.x {
			row := mat.NewVecDense(d+1, append(x[:d:d], 1))
			_, slope, curvature := loss(floats.Dot(row.RawVector().Data, model), s.y[i])
			gradient.AddScaledVec(gradient, slope/n, row)
			hessian.SymRankOne(hessian, curvature/n, row)
		}
		for j := range d {
			gradient.SetVec(j, gradient.AtVec(j)+testL2*model[j])
			hessian.SetSym(j, j, hessian.At(j, j)+testL2)
		}
		var step mat.VecDense
		if err := step.SolveVec(hessian, gradient); err != nil {
			t.Fatal(err)
		}
		before := s.objective(loss, model)
		if mat.Dot(&step, gradient) < 1e-7*before {
			return before
		}
		next := make([]float64, d+1)
		for length := 1.0; length == 1 || s.objective(loss, next) > before; length /= 2 {
			floats.AddScaledTo(next, model, -length, step.RawVector().Data)
		}
		model = next
	}
	t.Fatal("Newton's method did not converge")
	return 0
}

// automatic is what train does with no flags.
func automatic(data *load.Data, kind string, tol float64) (*DataProblem, Settings) {
	problem := NewDataProblem(collective.Solo(), data, DataOptions{
		Loss: loss.New(kind, loss.Options{Parameter: 1}), L2: testL2, Intercept: true, Sampling: Shuffle, Seed: 1,
		Steered: true, Tol: tol,
	})
	return problem, Settings{Momentum: Ramp, Average: Tail, Tol: tol, EvalEvery: solver.EvalAuto}
}

func mustRun(t *testing.T, problem Problem, settings Settings) *solver.Result {
	t.Helper()
	result, err := Run(collective.Solo(), problem, settings)
	if err != nil {
		t.Fatal(err)
	}
	if result.Status != solver.Completed {
		t.Fatalf("the run ended as %s after %d steps", result.Status, result.Steps)
	}
	return result
}

// excess is how far above the optimum a result lies, relatively, on the original rows.
func (s rowSet) excess(data *load.Data, result *solver.Result, loss reference, optimum float64) float64 {
	w := solver.ShareOf(collective.Solo(), result.Model, 1)
	data.Transform.ToUser(collective.Solo(), w.Table, w.Intercepts)
	return s.objective(loss, result.Model)/optimum - 1
}

func runAutomatic(t *testing.T, data *load.Data, loss string, tol float64) *solver.Result {
	t.Helper()
	problem, settings := automatic(data, loss, tol)
	return mustRun(t, problem, settings)
}
