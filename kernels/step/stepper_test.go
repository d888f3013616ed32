package step

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"localsgd/internal/objective/loss"
	"localsgd/kernels"
	"localsgd/kernels/rows"
)

// table is a problem kept in plain slices beside its stored form.
type table struct {
	x               [][]float64
	labels, weights []float64
	rows            *rows.Shard
}

func randomTable(random *rand.Rand, layout rows.Layout, loss Loss, n int) table {
	t := table{rows: rows.New(layout, n, n*layout.Features)}
	for i := range n {
		x := make([]float64, layout.Features)
		index, values := []uint32{}, []float64{}
		for j := range x {
			if random.IntN(3) > 0 && i%7 != 0 {
				x[j] = random.NormFloat64() / math.Sqrt(float64(len(x)))
				if layout.Precision == rows.Float32 {
					x[j] = float64(float32(x[j]))
				}
				index, values = append(index, uint32(j)), append(values, x[j])
			}
		}
		label := float64(2*random.IntN(2) - 1)
		if loss.Outputs() > 1 {
			label = float64(random.IntN(loss.Outputs()))
		}
		t.x, t.labels, t.weights = append(t.x, x), append(t.labels, label), append(t.weights, 0.5+random.Float64())
		if i%2 == 0 {
			t.rows.Set(i, label, t.weights[i], index, values)
		} else {
			t.rows.Set(i, label, t.weights[i], nil, x)
		}
	}
	return t
}

func plainScores(model, x []float64, outputs int) []float64 {
	z := slices.Clone(model[len(x)*outputs:])
	for j, value := range x {
		for k := range z {
			z[k] += value * model[j*outputs+k]
		}
	}
	return z
}

// plainGradient shares no code with the losses under test.
func plainGradient(l Loss, z []float64, y float64) []float64 {
	switch l.(loss.Loss).Name {
	case loss.Logistic:
		return []float64{-y / (1 + math.Exp(y*z[0]))}
	case loss.SquaredHinge:
		return []float64{-2 * y * math.Max(0, 1-y*z[0])}
	case loss.Huber:
		return []float64{math.Copysign(math.Min(math.Abs(z[0]-y), 0.7), z[0]-y)}
	case loss.Squared:
		return []float64{z[0] - y}
	}
	g := make([]float64, len(z))
	for k := range z {
		for _, other := range z {
			g[k] += math.Exp(other - z[k])
		}
		g[k] = 1 / g[k]
	}
	g[int(y)]--
	return g
}

func plainSteps(t table, c Config, model, sum []float64, visits []Visit, rates []float64) {
	outputs, d := c.Loss.Outputs(), len(t.x[0])
	for j, rate := range rates {
		gradient := make([]float64, len(model))
		for _, visit := range visits[j*c.Batch:][:c.Batch] {
			x := t.x[visit.Row]
			for k, g := range plainGradient(c.Loss, plainScores(model, x, outputs), t.labels[visit.Row]) {
				g *= t.weights[visit.Row] * float64(visit.Gain) / float64(c.Batch)
				for f, value := range x {
					gradient[f*outputs+k] += g * value
				}
				gradient[d*outputs+k] += g * c.InterceptRate
			}
		}
		for i := range model {
			if i < d*outputs {
				gradient[i] += c.L2 * model[i]
			}
			model[i] -= rate * gradient[i]
			sum[i] += model[i]
		}
	}
}

func requireClose(t *testing.T, what string, got, want []float64) {
	t.Helper()
	size := 1.0
	for _, value := range want {
		size = max(size, math.Abs(value))
	}
	for i := range want {
		if !(math.Abs(got[i]-want[i]) <= 1e-10*size) {
			t.Fatalf("%s[%d] = %v, the plain loop gives %v", what, i, got[i], want[i])
		}
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomCase(random *rand.Rand, tier kernels.Tier) (table, Config) {
	name := pick(random, loss.Squared, loss.Logistic, loss.Logistic, loss.SquaredHinge, loss.Huber, loss.Softmax)
	config := Config{
		Loss: loss.New(name, loss.Options{Parameter: 0.7, Classes: pick(random, 2, 3, 4, 7, 20, 53)}),
		L2:   pick(random, 0, 1e-4, 0.5), InterceptRate: pick(random, 0, 1, 0.3), Batch: pick(random, 1, 1, 1, 3), Tier: tier,
	}
	layout := rows.Layout{Features: random.IntN(101), Precision: pick(random, rows.Float32, rows.Float64), Sparse: random.IntN(2) == 0}
	return randomTable(random, layout, config.Loss, 1+random.IntN(40)), config
}

func randomSteps(random *rand.Rand, rows, batch, steps int) (visits []Visit, rates []float64) {
	for range steps {
		rates = append(rates, 0.15*random.Float64())
		for range batch {
			visits = append(visits, Visit{Row: uint32(random.IntN(rows)), Gain: pick[float32](random, 1, 0.5)})
		}
	}
	return visits, rates
}

func TestEveryTierMatchesThePlainLoop(t *testing.T) {
	for _, tier := range kernels.Tiers() {
		t.Run(string(tier), func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 2))
			for range 250 {
				data, config := randomCase(random, tier)
				n := (len(data.x[0]) + 1) * config.Loss.Outputs()
				model, sum := make([]float64, n), make([]float64, n)
				stepper := New(data.rows, config)
				for round := range 3 {
					visits, rates := randomSteps(random, len(data.x), config.Batch, pick(random, 0, 1, 2, 30, 600))
					stepper.Step(visits, rates)
					plainSteps(data, config, model, sum, visits, rates)

					got, gotSum := slices.Repeat([]float64{7}, n), make([]float64, n)
					stepper.Model(got, 1, false)
					stepper.AddSum(gotSum)
					requireClose(t, "model", got, model)
					requireClose(t, "sum", gotSum, sum)
					if round == 0 {
						stepper.ClearSum()
						clear(sum)
						continue
					}
					stepper.Model(got, 0.5, false)
					stepper.Model(got, 1.5, true)
					squares := 0.0
					for i := range model {
						if model[i] *= 2; i < n-config.Loss.Outputs() {
							squares += model[i] * model[i]
						}
					}
					requireClose(t, "squared norm", []float64{stepper.SetModel(got)}, []float64{squares})
				}
			}
		})
	}
}

func TestAPenaltyThatErasesTheWeightsInOneStep(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	config := Config{Loss: loss.New(loss.Logistic, loss.Options{}), L2: 2, InterceptRate: 1, Batch: 1}
	data := randomTable(random, rows.Layout{Features: 9, Precision: rows.Float64}, config.Loss, 10)
	visits, _ := randomSteps(random, 10, 1, 20)
	rates := slices.Repeat([]float64{0.5}, 20)
	stepper := New(data.rows, config)
	stepper.Step(visits, rates)
	got, model, sum := make([]float64, 10), make([]float64, 10), make([]float64, 10)
	plainSteps(data, config, model, sum, visits, rates)
	stepper.AddSum(got)
	requireClose(t, "sum", got, sum)
}

func TestRestoreContinuesBitForBit(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for range 100 {
		data, config := randomCase(random, kernels.Fastest())
		visits, rates := randomSteps(random, len(data.x), config.Batch, 50)
		unbroken, resumed := New(data.rows, config), New(data.rows, config)
		unbroken.Step(visits, rates)
		resumed.Restore(unbroken.State())
		unbroken.Step(visits, rates)
		resumed.Step(visits, rates)
		if !slices.Equal(unbroken.State(), resumed.State()) {
			t.Fatalf("%+v: the restored stepper went another way", config)
		}
	}
}

func TestStepDoesNotAllocate(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	for range 60 {
		data, config := randomCase(random, pick(random, kernels.Tiers()...))
		visits, rates := randomSteps(random, len(data.x), config.Batch, 20)
		stepper := New(data.rows, config)
		if n := testing.AllocsPerRun(5, func() { stepper.Step(visits, rates) }); n > 0 {
			t.Fatalf("%+v on %+v: %v allocations", config, data.rows.Layout(), n)
		}
	}
}
