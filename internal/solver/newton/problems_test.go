package newton_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"localsgd/collective"
	"localsgd/internal/objective"
	"localsgd/internal/objective/loss"
	"localsgd/internal/objective/penalty"
	"localsgd/internal/solver"
	"localsgd/kernels/rows"
)

// problem is held as plain numbers, and shares no arithmetic with the solver.
type problem struct {
	loss           string
	l1, l2         float64
	quantile       float64
	bounds         []penalty.Bound
	features       int
	classes        int
	sparse, noBias bool
	rows           []row
}

type row struct {
	index         []uint32
	values        []float64
	label, weight float64
}

// dense makes rows of values that 32 bits hold exactly.
func dense(n, d int, fill func(x []float64)) *problem {
	p := &problem{features: d}
	for range n {
		r := row{values: make([]float64, d), weight: 1}
		fill(r.values)
		for j, x := range r.values {
			r.index, r.values[j] = append(r.index, uint32(j)), float64(float32(x))
		}
		p.rows = append(p.rows, r)
	}
	return p
}

// counts makes rows of words that are drawn by a power law.
func counts(r *rand.Rand, n, d int, length func() int) *problem {
	p := &problem{features: d, sparse: true}
	for range n {
		words := row{weight: 1}
		for range length() {
			word := uint32(math.Pow(float64(d+1), r.Float64()) - 1)
			if at := slices.Index(words.index, word); at >= 0 {
				words.values[at]++
			} else {
				words.index, words.values = append(words.index, word), append(words.values, 1)
			}
		}
		p.rows = append(p.rows, words)
	}
	return p
}

// labelled draws labels from random linear scores, which have the given mean and deviation.
func (p *problem) labelled(r *rand.Rand, kind string, l2, mean, deviation float64) *problem {
	p.loss, p.l2 = kind, l2
	best := slices.Repeat([]float64{math.Inf(-1)}, len(p.rows))
	for class := range p.outputs() {
		w, z := make([]float64, p.features), make([]float64, len(p.rows))
		for j := range w {
			w[j] = r.NormFloat64()
		}
		for i, x := range p.rows {
			for n, j := range x.index {
				z[i] += w[j] * x.values[n]
			}
		}
		centre, spread := stat.MeanStdDev(z, nil)
		for i := range p.rows {
			score, label := mean+deviation*(z[i]-centre)/spread, &p.rows[i].label
			switch kind {
			case loss.Softmax:
				if score -= math.Log(r.ExpFloat64()) + float64(class)/2; score > best[i] {
					best[i], *label = score, float64(class)
				}
			case loss.Logistic, loss.SquaredHinge, loss.Hinge:
				*label = math.Copysign(1, 1/(1+math.Exp(-score))-r.Float64())
			default:
				*label = score + r.NormFloat64()*max(1, deviation/10)
			}
		}
	}
	return p
}

func (p *problem) with(change func(p *problem)) *problem {
	change(p)
	return p
}

func (p *problem) outputs() int { return max(1, p.classes) }

func correlated(r *rand.Rand, noise float64) func([]float64) {
	return func(x []float64) {
		a, b := r.NormFloat64(), r.NormFloat64()
		for j := range x {
			x[j] = a*math.Cos(float64(j)) + b*math.Sin(float64(j)) + noise*r.NormFloat64()
		}
	}
}

func always(n int) func() int { return func() int { return n } }

var problems = map[string]func(r *rand.Rand) *problem{
	"correlated": func(r *rand.Rand) *problem {
		return dense(3000, 30, correlated(r, 0.1)).labelled(r, loss.Logistic, 1e-4, 0, 3)
	},
	"twin columns": func(r *rand.Rand) *problem {
		return dense(2000, 6, correlated(r, 0.002)).labelled(r, loss.Squared, 1e-8, 0, 1)
	},
	"powers": func(r *rand.Rand) *problem {
		return dense(1000, 8, func(x []float64) {
			u := r.Float64()
			for j := range x {
				x[j] = math.Pow(u, float64(j+1))
			}
		}).labelled(r, loss.Squared, 1e-8, 0, 3)
	},
	"raw units": func(r *rand.Rand) *problem {
		return dense(2000, 7, func(x []float64) {
			for j := range x {
				x[j] = math.Exp(r.NormFloat64()) * math.Pow(10, float64(j-2))
			}
		}).labelled(r, loss.Logistic, 1e-4, 0, 2)
	},
	"rare positives": func(r *rand.Rand) *problem {
		return dense(8000, 10, correlated(r, 1)).labelled(r, loss.Logistic, 1e-6, -8, 2)
	},
	"nearly separable": func(r *rand.Rand) *problem {
		return dense(2000, 10, correlated(r, 1)).labelled(r, loss.Logistic, 1e-6, 0, 100)
	},
	"far labels": func(r *rand.Rand) *problem {
		return dense(1000, 10, correlated(r, 1)).labelled(r, loss.Squared, 1e-4, 1e7, 3)
	},
	"absolute deviations": func(r *rand.Rand) *problem {
		return dense(2000, 5, correlated(r, 1)).labelled(r, loss.Huber, 1e-8, 3e4, 1e4)
	},
	"fewer rows than columns": func(r *rand.Rand) *problem {
		return dense(80, 200, correlated(r, 1)).labelled(r, loss.SquaredHinge, 1e-3, 0, 3)
	},
	"skewed weights": func(r *rand.Rand) *problem {
		return dense(2000, 20, correlated(r, 0.5)).labelled(r, loss.Logistic, 1e-4, 0, 2).with(func(p *problem) {
			for i := range p.rows {
				p.rows[i].weight = math.Exp(3*r.NormFloat64()) * float64(min(1, i%10))
			}
		})
	},
	"rare classes": func(r *rand.Rand) *problem {
		return dense(1500, 12, correlated(r, 1)).with(func(p *problem) { p.classes = 9 }).labelled(r, loss.Softmax, 1e-4, 0, 2)
	},
	"no intercept": func(r *rand.Rand) *problem {
		return counts(r, 1000, 150, always(6)).with(func(p *problem) { p.noBias = true }).labelled(r, loss.Logistic, 1e-4, 1, 2)
	},
	"word counts": func(r *rand.Rand) *problem {
		return counts(r, 1500, 300, func() int { return int(math.Exp(2 + r.NormFloat64())) }).labelled(r, loss.Logistic, 1e-4, 0, 4)
	},
	"words in classes": func(r *rand.Rand) *problem {
		return counts(r, 800, 60, always(8)).with(func(p *problem) { p.classes = 5 }).labelled(r, loss.Softmax, 1e-4, 0, 3)
	},
}

func (p *problem) dataset(workers, threads int) solver.Dataset {
	layout := rows.Layout{Features: p.features, Precision: rows.Float32, Sparse: p.sparse}
	spec := objective.Spec{
		Comm: collective.Solo(), Loss: loss.New(p.loss, loss.Options{Classes: p.classes, Parameter: cmp.Or(p.quantile, 1)}),
		Bounds: p.bounds, L1: p.l1, L2: p.l2, Intercept: !p.noBias, Threads: threads,
	}
	for worker := range workers {
		count, values := 0, 0
		for i := worker; i < len(p.rows); i += workers {
			count, values = count+1, values+len(p.rows[i].values)
		}
		shard, factor := rows.New(layout, count, values), float64(len(p.rows))/p.totalWeight()
		for n := range count {
			r := p.rows[worker+n*workers]
			shard.Set(n, r.label, factor*r.weight, append([]uint32{}, r.index...), r.values)
		}
		spec.Shards = append(spec.Shards, shard)
	}
	return solver.Dataset{Spec: spec, Workers: workers, Seed: 1}
}

func (p *problem) totalWeight() (total float64) {
	for _, r := range p.rows {
		total += r.weight
	}
	return total
}

// derive returns a row's loss, and its first and second derivatives in the scores.
func (p *problem) derive(z []float64, y float64) (f float64, g []float64, h func(k, l int) float64) {
	scalar := func(f, g, h float64) (float64, []float64, func(int, int) float64) {
		return f, []float64{g}, func(int, int) float64 { return h }
	}
	switch e, short := z[0]-y, max(0, 1-y*z[0]); {
	case p.loss == loss.Squared || p.loss == loss.Huber && math.Abs(e) < 1:
		return scalar(e*e/2, e, 1)
	case p.loss == loss.Huber:
		return scalar(math.Abs(e)-0.5, math.Copysign(1, e), 1e-3/math.Abs(e))
	case p.loss == loss.Hinge:
		return scalar(short, -y*math.Ceil(min(1, short)), 0)
	case p.loss == loss.Quantile:
		return scalar(max(-p.quantile*e, (1-p.quantile)*e), 0.5-p.quantile+math.Copysign(0.5, e), 0)
	case p.loss == loss.SquaredHinge:
		return scalar(short*short, -2*y*short, 2*math.Ceil(min(1, short)))
	case p.loss == loss.Logistic:
		wrong := 1 / (1 + math.Exp(y*z[0]))
		return scalar(floats.LogSumExp([]float64{0, -y * z[0]}), -y*wrong, wrong*(1-wrong))
	}
	total, shares := floats.LogSumExp(z), make([]float64, len(z))
	for k := range z {
		shares[k] = math.Exp(z[k] - total)
	}
	g = slices.Clone(shares)
	g[int(y)]--
	return total - z[int(y)], g, func(k, l int) float64 {
		if k == l {
			return shares[k] * (1 - shares[k])
		}
		return -shares[k] * shares[l]
	}
}

// expand returns the objective. It adds the smooth part's gradient and Hessian to those that are not nil.
func (p *problem) expand(model, gradient []float64, hessian *mat.SymDense) (value float64) {
	outputs, total := p.outputs(), p.totalWeight()
	for _, r := range p.rows {
		index, values := r.index, r.values
		if !p.noBias {
			index, values = append(slices.Clip(index), uint32(p.features)), append(slices.Clip(values), 1)
		}
		z, share := make([]float64, outputs), r.weight/total
		for n, j := range index {
			floats.AddScaled(z, values[n], model[int(j)*outputs:][:outputs])
		}
		f, g, h := p.derive(z, r.label)
		value += share * f
		for n := 0; n < len(index) && gradient != nil; n++ {
			floats.AddScaled(gradient[int(index[n])*outputs:][:outputs], share*values[n], g)
		}
		for kl := 0; kl < outputs*outputs && hessian != nil; kl++ {
			k, l, raw := kl/outputs, kl%outputs, hessian.RawSymmetric()
			for n, i := range index {
				line, factor := raw.Data[(int(i)*outputs+k)*raw.Stride:], share*h(k, l)*values[n]
				for m, j := range index {
					line[int(j)*outputs+l] += factor * values[m]
				}
			}
		}
	}
	for i, w := range model[:p.features*outputs] {
		value += p.l2/2*w*w + p.l1*math.Abs(w)
		if gradient != nil {
			gradient[i] += p.l2 * w
		}
		if hessian != nil {
			hessian.SetSym(i, i, hessian.At(i, i)+p.l2)
		}
	}
	return value
}

// optimum is damped Newton's method with gonum's dense algebra. It returns an objective that some model has.
func (p *problem) optimum() float64 {
	size := (p.features + 1) * p.outputs()
	model := make([]float64, size)
	for {
		gradient, hessian := make([]float64, size), mat.NewSymDense(size, nil)
		value := p.expand(model, gradient, hessian)
		for i := range size {
			hessian.SetSym(i, i, hessian.At(i, i)*(1+1e-12)+1e-30)
		}
		var factors mat.Cholesky
		if !factors.Factorize(hessian) {
			panic("the reference Hessian is not positive definite")
		}
		step := mat.NewVecDense(size, nil)
		_ = factors.SolveVecTo(step, mat.NewVecDense(size, gradient)) // it may warn of the conditioning
		promise, trial := floats.Dot(gradient, step.RawVector().Data), make([]float64, size)
		for length := 1.0; ; length /= 2 {
			if length*promise < 1e-12*value {
				return value
			}
			if p.expand(floats.AddScaledTo(trial, model, -length, step.RawVector().Data), nil, nil) < value-1e-4*length*promise {
				break
			}
		}
		model = trial
	}
}
