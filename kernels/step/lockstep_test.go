package step

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/objective/loss"
	"localsgd/kernels"
	"localsgd/kernels/rows"
)

// alone takes one worker's round with the stepper that a rule names.
func (r Rule) alone(shard *rows.Shard, config Config, x, z []float64, visits []Visit, rates []float64) (lastX, lastZ []float64) {
	lastX, lastZ = make([]float64, len(x)), make([]float64, len(x))
	var s interface {
		SetModel([]float64) float64
		Step([]Visit, []float64)
		Model([]float64, float64, bool)
	} = New(shard, config)
	if r.Deferred {
		s = NewDeferred(shard, config)
	}
	if r.AcceleratedSteps > 0 {
		accelerated := NewAccelerated(shard, config, r.AcceleratedSteps)
		accelerated.SetAuxiliary(z)
		defer accelerated.AddAuxiliary(lastZ, 1)
		s = accelerated
	}
	s.SetModel(x)
	s.Step(visits, rates)
	s.Model(lastX, 1, false)
	return lastX, lastZ
}

// The penalty makes the long rounds fold, and a rate of 2 takes the scale through zero.
func TestLockstepIsItsWorkersOneByOne(t *testing.T) {
	const features, n = 21, 30
	random := rand.New(rand.NewPCG(7, 7))
	normals := func() (vector []float64) {
		for range features + 1 {
			vector = append(vector, random.NormFloat64())
		}
		return vector
	}
	for i, rule := range slices.Repeat([]Rule{{}, {Deferred: true}, {AcceleratedSteps: 5}}, 4) {
		function := loss.New([]string{loss.Logistic, loss.Squared}[i%2], loss.Options{}).Function
		config := Config{Loss: function, L2: 0.5, InterceptRate: 0.3, Tier: []kernels.Tier{"", kernels.Portable}[i/6]}
		shard := randomTable(random, rows.Layout{Features: features, Sparse: true, Precision: rows.Float32}, function, n).rows
		for _, workers := range []int{1, Lanes, 5*Lanes + 3} {
			group := NewLockstep(shard, config, rule, workers)
			for _, rates := range [][]float64{{0.1}, {0.3, 0.2, 2, 0.1, 2}, slices.Repeat([]float64{0.4}, 150)} {
				x, z, from, visits := normals(), normals(), normals(), make([][]Visit, workers)
				wantX, wantZ, drift := make([]float64, len(x)), make([]float64, len(x)), 0.0
				for p := range visits {
					for range rates {
						visits[p] = append(visits[p], Visit{uint32(random.IntN(n)), 0.5 + random.Float32()/2})
					}
					lastX, lastZ := rule.alone(shard, config, x, z, visits[p], rates)
					floats.Add(wantX, lastX)
					floats.Add(wantZ, lastZ)
					drift += math.Pow(floats.Distance(lastX, from, 2), 2)
				}
				gotX, gotZ := normals(), make([]float64, len(x))
				if group.SetModel(x); group.accelerated() {
					group.SetAuxiliary(z)
				}
				group.Round(rates, func(p int, into []Visit) { copy(into, visits[p]) }, true)
				if group.Model(gotX, 1, false); group.accelerated() {
					group.AddAuxiliary(gotZ, 1)
				}
				name := fmt.Sprintf("%+v, %d workers, %d steps", rule, workers, len(rates))
				if !floats.EqualApprox(gotX, wantX, 1e-9) || !floats.EqualApprox(gotZ, wantZ, 1e-9) {
					t.Fatalf("%s: the sums are\n%v %v, not\n%v %v", name, gotX, gotZ, wantX, wantZ)
				}
				if got := group.Drift(from); !(math.Abs(got/drift-1) < 1e-9) {
					t.Fatalf("%s: the drift is %v, not %v", name, got, drift)
				}
			}
		}
	}
}
