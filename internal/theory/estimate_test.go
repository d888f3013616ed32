package theory

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"localsgd/collective"
	"localsgd/internal/data/schema"
	"localsgd/internal/objective/loss"
	"localsgd/internal/scoring/modelfile"
	"localsgd/kernels/rows"
)

// textbook is a table with its objective written out in full.
type textbook struct {
	meta            modelfile.Meta
	x               [][]float64
	labels, weights []float64
}

const features = 4

func newTextbook(kind string, intercept bool, rows int) *textbook {
	b := &textbook{
		meta: modelfile.Meta{
			Loss: kind, HuberDelta: 1, L2: 0.01, Intercept: intercept, Schema: schema.Schema{
				Task: loss.TaskOf(kind), Features: features,
			},
		},
	}
	b.meta.Labels = make([]schema.Label, map[schema.Task]int{schema.Binary: 2, schema.Multiclass: 3}[loss.TaskOf(kind)])
	draws := rand.New(rand.NewPCG(3, 4))
	for i := range rows {
		x := make([]float64, features+1)
		for j := range features {
			x[j] = (0.5 + draws.NormFloat64()) / float64(j+1) * float64(min(1, draws.IntN(3)))
		}
		if intercept {
			x[features] = 1
		}
		label := x[0] - 2*x[1] + draws.NormFloat64()
		switch loss.TaskOf(kind) {
		case schema.Binary:
			label = math.Copysign(1, label)
		case schema.Multiclass:
			label = max(0, min(2, math.Round(label)))
		case schema.Regression:
		}
		b.x, b.labels, b.weights = append(b.x, x), append(b.labels, label), append(b.weights, 0.5+float64(i%2))
	}
	return b
}

func (b *textbook) asObjective(sparse bool, threads int) Objective {
	shard := rows.New(rows.Layout{Features: features, Precision: rows.Float64, Sparse: sparse}, len(b.x), features*len(b.x))
	for i, x := range b.x {
		shard.Set(i, b.labels[i], b.weights[i], nil, x[:features])
	}
	return Objective{
		Comm: collective.Solo(), Shards: []*rows.Shard{shard}, Loss: b.loss(), L2: b.meta.L2, Intercept: b.meta.Intercept, Threads: threads,
	}
}

// rowGradient includes the penalty's.
func (b *textbook) rowGradient(i int, at []float64) []float64 {
	outputs, x := b.meta.Outputs(), b.x[i]
	scores, gradient := make([]float64, outputs), make([]float64, len(at))
	for n, weight := range at {
		scores[n%outputs] += weight * x[n/outputs]
	}
	b.loss().Gradient(scores, b.labels[i])
	for n := range at {
		gradient[n] = b.weights[i] * scores[n%outputs] * x[n/outputs]
		if n/outputs < features {
			gradient[n] += b.meta.L2 * at[n]
		}
	}
	return gradient
}

func (b *textbook) gradient(dst, at []float64) {
	clear(dst)
	for i := range b.x {
		floats.AddScaled(dst, 1/float64(len(b.x)), b.rowGradient(i, at))
	}
}

func (b *textbook) hessian(at []float64) *mat.SymDense {
	jacobian := mat.NewDense(len(at), len(at), nil)
	fd.Jacobian(jacobian, b.gradient, at, &fd.JacobianSettings{Formula: fd.Central, Step: 1e-6})
	return mat.NewSymDense(len(at), jacobian.RawMatrix().Data)
}

// curvatures leaves out the directions that no gradient points in: an intercept
// that is held, and a shift of all softmax scores, whose curvature is 0 or l2.
func (b *textbook) curvatures(at []float64) (least, largest float64) {
	var eigen mat.EigenSym
	eigen.Factorize(b.hessian(at), false)
	values := eigen.Values(nil)
	for _, least = range values {
		if least > 1e-8 && math.Abs(least-b.meta.L2) > 1e-8 {
			break
		}
	}
	return least, values[len(values)-1]
}

func TestEstimatesAgainstDenseAlgebra(t *testing.T) {
	for _, kind := range []string{loss.Squared, loss.Logistic, loss.Softmax, loss.SquaredHinge, loss.Huber} {
		for variant := range 4 {
			intercept, sparse := variant&1 > 0, variant&2 > 0
			t.Run(fmt.Sprint(kind, " ", intercept, " ", sparse), func(t *testing.T) {
				b := newTextbook(kind, intercept, 300)
				c := b.asObjective(sparse, 1).Estimate(nil)
				slope, noise, longest := make([]float64, len(c.Optimum)), 0.0, 0.0
				b.gradient(slope, c.Optimum)
				if floats.Norm(slope, 2) > 1e-7 || c.Doubts != nil {
					t.Fatalf("the gradient at the optimum is %v; %v", slope, c.Doubts)
				}
				for i, x := range b.x {
					noise += math.Pow(floats.Norm(b.rowGradient(i, c.Optimum), 2), 2) / float64(len(b.x))
					longest = max(longest, b.weights[i]*floats.Dot(x, x))
				}
				least, largest := b.curvatures(c.Optimum)
				got, want := []float64{c.L, c.Mu, c.Largest, c.Noise}, []float64{b.loss().MaxCurvature*longest + 0.01, least, largest, noise}
				if !floats.EqualApprox(got, want, 1e-5) || c.Convexity > c.Mu || noise > c.NoiseAnywhere {
					t.Errorf("got %+v, want L, mu, the largest and the noise %v", c, want)
				}
				if smooth := kind != loss.Huber && kind != loss.SquaredHinge; smooth != (c.Obstacle() == "") {
					t.Errorf("M is %v", c.M)
				}
			})
		}
	}
}

func TestMBoundsTheChangeOfTheHessian(t *testing.T) {
	for _, kind := range []string{loss.Logistic, loss.Softmax} {
		b, draws, steepest := newTextbook(kind, true, 60), rand.New(rand.NewPCG(5, 6)), 0.0
		c := b.asObjective(false, 1).Estimate(nil)
		for range 100 {
			from, to := make([]float64, len(c.Optimum)), make([]float64, len(c.Optimum))
			for i := range from {
				from[i] = 0.5 * draws.NormFloat64()
				to[i] = from[i] + 0.01*draws.NormFloat64()
			}
			var change mat.Dense
			var singular mat.SVD
			change.Sub(b.hessian(to), b.hessian(from))
			singular.Factorize(&change, mat.SVDNone)
			steepest = max(steepest, singular.Values(nil)[0]/floats.Distance(from, to, 2))
		}
		if steepest > c.M || steepest < c.M/10 {
			t.Errorf("%s: M is %v, and the Hessian changes at up to %v", kind, c.M, steepest)
		}
	}
}

func TestThreadsAndStartsChangeOnlyWhatTheyShould(t *testing.T) {
	b := newTextbook(loss.Softmax, true, 5000)
	alone := b.asObjective(false, 1).Estimate(nil)
	start := append([]float64(nil), alone.Optimum...)
	start[0], start[1] = start[0]+3, start[1]-3
	floats.AddConst(5, start[len(start)-3:]) // which changes no probability
	shared := b.asObjective(false, 2).Estimate(start)
	got, want := []float64{shared.Mu, shared.M, shared.Noise, shared.Minimum, shared.Distance}, []float64{alone.Mu, alone.M, alone.Noise,
		alone.Minimum, 3 * math.Sqrt2}
	if !floats.EqualApprox(got, want, 1e-6) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestHuberSettlesFromFarAway(t *testing.T) {
	b := newTextbook(loss.Huber, true, 300)
	floats.AddConst(1000, b.labels)
	c := b.asObjective(false, 1).Estimate(nil)
	slope := make([]float64, len(c.Optimum))
	b.gradient(slope, c.Optimum)
	if floats.Norm(slope, 2) > 1e-7 || c.Doubts != nil {
		t.Errorf("the gradient at the optimum is %v; %v", slope, c.Doubts)
	}
}

func TestDegenerateTablesAreNamed(t *testing.T) {
	flat := newTextbook(loss.Squared, true, 50)
	separable := newTextbook(loss.Logistic, true, 50)
	flat.meta.L2, separable.meta.L2 = 0, 0
	for i, x := range flat.x {
		x[1], separable.labels[i] = x[0], math.Copysign(1, separable.x[i][0]-0.2)
	}
	if c := flat.asObjective(false, 1).Estimate(nil); c.Mu != 0 || c.Advise(uneven).Theorem != nil {
		t.Errorf("with a repeated column: %+v", c)
	}
	if c := separable.asObjective(false, 1).Estimate(nil); c.Doubts == nil {
		t.Errorf("with separable classes: %+v", c)
	}
}

func (b *textbook) loss() loss.Loss {
	return loss.New(b.meta.Loss, loss.Options{Classes: len(b.meta.Labels), Parameter: b.meta.HuberDelta})
}
