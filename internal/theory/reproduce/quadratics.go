package reproduce

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/report"
	"localsgd/internal/report/plot"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd"
	"localsgd/internal/theory"
	"localsgd/internal/theory/synthetic"
)

func filled(dim int, value float64) []float64 { return slices.Repeat([]float64{value}, dim) }

// regression is least squares with unit noise, whose true weights are all alike.
func regression(dim int, spectrum, truth float64) *synthetic.Population {
	return synthetic.New(synthetic.Spec{
		Kind: synthetic.LeastSquares, Variances: synthetic.PowerLaw(dim, spectrum), Truth: filled(dim, truth), Noise: 1,
	})
}

func bounds(p *synthetic.Population, plan theory.Plan) theory.Bounds {
	return theory.Bounds{Constants: theory.Of(p), Plan: plan}
}

const matchesOracle, withinB7 = "the excess risk is the oracle's", "the excess risk is within B7"

func againstOracle(s *study) {
	s.Add(report.Paragraph("On a quadratic, a recursion gives every second moment of a run exactly. Here it is set against many short " +
		"runs: three features of variance 1, 0.5 and 0.1, and 20 steps of 0.2, with additive noise and with least squares. " +
		"Four workers take uneven rounds of 1, 4, 10 and 5 steps; each other run changes one thing: one worker, mini-batch or " +
		"one-shot averaging, a step of 0.2/sqrt(j), three samples a step, or the tail average."))
	plain := theory.Plan{
		Workers: 4, Steps: 20, Step: 0.2, Schedule: solver.List{{Steps: 1, Rounds: 1}, {Steps: 4, Rounds: 1}, {Steps: 10, Rounds: 1},
			{Steps: 5, Rounds: 1}}, Average: sgd.All,
	}
	cases := []struct {
		name   string
		change func(*theory.Plan)
	}{
		{"serial", func(p *theory.Plan) { p.Workers = 1 }},
		{"N=1", func(p *theory.Plan) { p.Schedule = solver.Every(1) }},
		{"N=K", func(p *theory.Plan) { p.Schedule = solver.OneShot() }},
		{"uneven", func(*theory.Plan) {}},
		{"decay", func(p *theory.Plan) { p.Decay = sgd.Decay{Power: 0.5} }},
		{"batch", func(p *theory.Plan) { p.Batch = 3 }},
		{"tail", func(p *theory.Plan) { p.Average = sgd.Tail }},
	}
	for _, kind := range []synthetic.Kind{synthetic.Additive, synthetic.LeastSquares} {
		population := synthetic.New(synthetic.Spec{
			Kind: kind, Variances: []float64{1, 0.5, 0.1}, Truth: []float64{-1, 1, -2}, Noise: 1, NoiseVariances: []float64{1, 0.5, 0.25},
		})
		f := s.figure("oracle-"+string(kind), "Measured over exact: "+string(kind), "", plot.Axis{Label: "run", Min: 0.5,
			Max: float64(len(cases)) + 0.5}, plot.Axis{Label: "ratio to the oracle"})
		agrees := s.claim(string(kind) + " runs have the oracle's moments")
		for i, c := range cases {
			plan, x := plain, float64(i+1)
			c.change(&plan)
			got, exact := s.Measure(population, plan, s.runs(2000)), theory.Oracle(population, plan)
			f.X.Ticks = append(f.X.Ticks, plot.Tick{Value: x, Label: c.name})
			f.series("", "", plot.Dashed).Add(x, 1)
			for k, moment := range []struct {
				name   string
				sample theory.Sample
				exact  float64
			}{{"consensus", got.Consensus, exact.Consensus}, {"risk", got.Risk, exact.Risk}, {"drift", got.Drift, exact.Drift}} {
				if moment.exact > 0 { // one worker has no drift
					agrees.equal(c.name+", "+moment.name, moment.sample, moment.exact)
					addSample(f.series(moment.name, moment.name, plot.Points), x+0.15*float64(k-1), scaled(moment.sample, 1/moment.exact))
				}
			}
		}
	}
}

func scaled(sample theory.Sample, factor float64) theory.Sample {
	return floats.ScaleTo(make([]float64, len(sample)), factor, sample)
}

func stepSizes(s *study) {
	const dim = 10
	population, lengths := regression(dim, 2, 1), []int64{100, 1000, 10_000, 100_000}
	c := theory.Of(population)
	s.Add(report.Paragraph("One worker on least squares with 10 features of variance 1/i^2. A constant step leaves the last iterate " +
		"at a floor, but its average falls as d/(2K) without knowing mu. The step 1/(mu j) does as well only if mu is right."))
	last := s.figure("e1-last", "The last iterate", "", ticked("steps K", lengths...), logAxis("excess risk"))
	mean := s.figure("e1-average", "The average of all iterates", "", ticked("steps K", lengths...), logAxis("excess risk"))
	agrees, bounded := s.claim(matchesOracle), s.claim(withinB7)
	var final []theory.Sample
	for _, rule := range []struct {
		name  string
		decay sgd.Decay
	}{
		{"constant", sgd.Decay{}}, {"1/sqrt(j)", sgd.Decay{Power: 0.5}},
		{"1/(mu j)", sgd.Decay{Inverse: true, Mu: c.Mu}}, {"1/(10 mu j)", sgd.Decay{Inverse: true, Mu: 10 * c.Mu}},
	} {
		for _, steps := range lengths {
			plan := theory.Plan{
				Workers: 1, Steps: steps, Schedule: solver.OneShot(), Step: c.SafeStep(), Decay: rule.decay, Average: sgd.All,
			}
			got, exact := s.Measure(population, plan, s.runs(max(128, 2e6/float64(steps+1000)))), theory.Oracle(population, plan)
			x, at := float64(steps), fmt.Sprintf("%s, K = %d", rule.name, steps)
			last.compare(rule.name, x, got.LastRisk, exact.LastRisk)
			mean.compare(rule.name, x, got.Risk, exact.Risk)
			agrees.equal(at+", last", got.LastRisk, exact.LastRisk)
			agrees.equal(at, got.Risk, exact.Risk)
			if b := bounds(population, plan); b.Safe() {
				mean.bound(rule.name, "B7, constant", x, b.Risk())
				mean.reference("d/(2K)", x, dim/(2*x))
				bounded.below(at, got.Risk, b.Risk())
			}
			if steps == slices.Max(lengths) {
				final = append(final, got.Risk)
			}
		}
	}
	s.claim("a constant step, averaged, nears d/(2K)").below("ratio at K = 100000", scaled(final[0], 2*float64(slices.Max(lengths))/dim),
		1.5)
	s.claim("1/(mu j) suffers if mu is overstated").above("10 mu over mu", final[3].Over(final[2]), 10)
}

func speedUp(s *study) {
	const dim, steps = 10, 5000
	teams := []int{1, 4, 16, 64}
	s.Add(report.Paragraph("Least squares with 10 features of variance 1/i, 5,000 steps of 0.1 and N = 10. Workers divide the noise, " +
		"so from the optimum the risk follows d/(2T) with T = PK. They do not shrink what is left of the start, which takes over as P " +
		"grows."))
	f := s.figure("e2", "Excess risk against workers", "", ticked("workers P", teams...), logAxis("excess risk of the average"))
	agrees, bounded := s.claim(matchesOracle), s.claim(withinB7)
	linear, stalls := s.claim("the speed-up is linear from the optimum"), s.claim("workers do not shrink the initial term")
	for truth, start := range []string{"from the optimum", "from afar"} {
		population := regression(dim, 1, float64(truth))
		for _, workers := range teams {
			plan := theory.Plan{Workers: workers, Steps: steps, Schedule: solver.Every(10), Step: 0.1, Average: sgd.All}
			got, exact := s.Measure(population, plan, s.runs(max(64, 1024/float64(workers)))), theory.Oracle(population, plan)
			x, at, ideal, limit := float64(workers), fmt.Sprintf("%s, P = %d", start, workers), dim/(2*float64(workers*steps)),
				bounds(population, plan).Risk()
			f.compare(start, x, got.Risk, exact.Risk)
			f.bound(start, "B7, "+start, x, limit)
			agrees.equal(at, got.Risk, exact.Risk)
			bounded.below(at, got.Risk, limit)
			at = fmt.Sprintf("over d/(2T), P = %d", workers)
			if truth == 0 {
				f.reference("d/(2T)", x, ideal)
				linear.below(at, scaled(got.Risk, 1/ideal), 1.5)
			} else if workers == slices.Max(teams) {
				stalls.above(at, scaled(got.Risk, 1/ideal), 5)
			}
		}
	}
}

func threshold(s *study) {
	const dim = 10
	plan := theory.Plan{Workers: 16, Steps: 16_000, Step: 1.0 / 160, Average: sgd.All}
	s.Add(report.Paragraph("Additive noise in 10 dimensions, 16 workers, 16,000 steps of 1/160 from the optimum; mu = 0.1, so N* = " +
		"100. The consensus does not depend on the schedule at all: N shows only in how far a worker strays. Up to N* the bound B5 is " +
		"twice the bound for the consensus. That factor of 2 is between bounds: the true ratio at N* is near 3, and more if the " +
		"curvatures differ."))
	agrees, same := s.claim("a worker's distance is the oracle's"), s.claim("the consensus is the same for every N")
	b3, b4, b5 := s.claim("the consensus is within B3"), s.claim("a worker is within B4"), s.claim("a worker is within B5 up to N*")
	short, long := s.claim("at N*/2 a worker is within twice the consensus"), s.claim("at N* it is not: the 2 is between bounds")
	for _, problem := range []struct {
		name, title      string
		variances, noise []float64
		lengths          []int64
	}{
		{"equal", "Equal curvatures", filled(dim, 0.1), filled(dim, 1), []int64{1, 10, 50, 100, 400, 1600}},
		{"unequal", "Curvatures 1/i", synthetic.PowerLaw(dim, 1), synthetic.PowerLaw(dim, 1), []int64{1, 10, 100, 1600}},
	} {
		population := synthetic.New(synthetic.Spec{
			Kind: synthetic.Additive, Variances: problem.variances, NoiseVariances: problem.noise, Truth: filled(dim, 0),
		})
		f := s.figure("e3-"+problem.name, problem.title, "", ticked("local steps N", problem.lengths...),
			logAxis("squared distance to the optimum"))
		star := theory.Of(population).Threshold(plan.Step, plan.Workers)
		f.Rules = []plot.Tick{{Value: star, Label: "N*"}}
		var miniBatch theory.Sample
		for _, n := range problem.lengths {
			plan.Schedule = solver.Every(n)
			got, exact, b := s.Measure(population, plan, s.runs(48)), theory.Oracle(population, plan), bounds(population, plan)
			x, at := float64(n), fmt.Sprintf("%s, N = %d", problem.name, n)
			f.compare("worker", x, got.Local, exact.Local())
			f.compare("consensus", x, got.Consensus, exact.Consensus)
			f.bound("worker", "B4", x, b.B4())
			f.bound("consensus", "B3", x, b.B3())
			agrees.equal(at, got.Local, exact.Local())
			b3.below(at, got.Consensus, b.B3())
			b4.below(at, got.Local, b.B4())
			if !math.IsInf(b.B5(), 0) {
				f.bound("", "B5", x, b.B5())
				b5.below(at, got.Local, b.B5())
			}
			if n == 1 {
				miniBatch = got.Consensus
				continue
			}
			change := floats.DivTo(make([]float64, len(miniBatch)), got.Consensus, miniBatch)
			floats.AddConst(-1, change)
			same.vanishes(at, change)
			// The consensus's own share is taken as exact: it is the noisy part of the ratio.
			ratio := scaled(got.Drift, 1/exact.Consensus)
			floats.AddConst(1, ratio)
			switch math.Round(star) {
			case 2 * x:
				short.below(at, ratio, 2)
			case x:
				long.above(at, ratio, 2)
			}
		}
	}
}

func leastSquares(s *study) {
	const steps = 4000
	population, lengths := regression(20, 0, 0), []int64{1, 2, 10, 100, steps}
	safe := theory.Of(population).SafeStep()
	s.Add(report.Paragraph("Least squares with 20 features of variance 1, 16 workers and 4,000 steps from the optimum. A stray worker " +
		"has noisier gradients, which is all that long rounds cost here. At the safe step, 1/44, even one-shot averaging loses " +
		"little. At 0.08 one worker is close to diverging, and no bound applies."))
	f := s.figure("e4", "Excess risk against the length of a round", "N = 4,000 is one-shot averaging.",
		ticked("local steps N", lengths...), logAxis("excess risk of the average"))
	ratios := s.figure("e4-ratio", "What longer rounds cost", "", ticked("local steps N", lengths...),
		plot.Axis{Label: "excess risk over mini-batch's", Zero: true})
	agrees, bounded := s.claim(matchesOracle), s.claim(withinB7)
	for _, step := range []float64{safe, 0.08} {
		name := fmt.Sprintf("step %.3g", step)
		var miniBatch, ratio theory.Sample
		var exactMiniBatch float64
		for _, n := range lengths {
			plan := theory.Plan{Workers: 16, Steps: steps, Schedule: solver.Every(n), Step: step, Average: sgd.All}
			got, exact := s.Measure(population, plan, s.runs(64)), theory.Oracle(population, plan)
			at := fmt.Sprintf("%s, N = %d", name, n)
			f.compare(name, float64(n), got.Risk, exact.Risk)
			agrees.equal(at, got.Risk, exact.Risk)
			if b := bounds(population, plan); b.Safe() {
				f.bound(name, "B7, "+name, float64(n), b.Risk())
				bounded.below(at, got.Risk, b.Risk())
			}
			if n == 1 {
				miniBatch, exactMiniBatch = got.Risk, exact.Risk
			}
			ratio = got.Risk.Over(miniBatch)
			ratios.compare(name, float64(n), ratio, exact.Risk/exactMiniBatch)
		}
		if step == safe {
			s.claim("at the safe step one-shot loses little").below("over mini-batch", ratio, 1.5)
		} else {
			s.claim("near divergence it loses much").above("over mini-batch", ratio, 4)
		}
	}
}

func squareRootStep(s *study) {
	const c, workers = 3, 8
	population, lengths := regression(10, 1, 1), []int64{1000, 4000, 16_000, 64_000}
	constants := theory.Of(population)
	s.Add(report.Paragraph("With eta = c/sqrt(K) the threshold is N* = sqrt(T)/(c mu P^1.5), so the rounds grow only as sqrt(K). " +
		"Here c = 3, with 8 workers on least squares with 10 features of variance 1/i. The rounds are those that --schedule theory chose."))
	risk := s.figure("sqrt-risk", "Excess risk", "The markers of the two schedules cover each other.", ticked("steps K", lengths...),
		logAxis("excess risk of the average"))
	rounds := s.figure("sqrt-rounds", "Rounds", "", ticked("steps K", lengths...), logAxis("rounds"))
	agrees, bounded := s.claim(matchesOracle), s.claim(withinB7)
	asGood, saves := s.claim("N* is as good as mini-batch averaging"), s.claim("rounds are sqrt(T)/(c mu P^1.5) steps long")
	for _, steps := range lengths {
		x, at := float64(steps), fmt.Sprintf("K = %d", steps)
		plan := theory.Plan{Workers: workers, Steps: steps, Step: c / math.Sqrt(x), Average: sgd.All}
		settings := plan.Settings()
		settings.Schedule = constants.Schedule(workers)
		chosen := s.Run(solo(population, plan, s.Seed), settings)
		if chosen == nil {
			saves.equal(at, theory.Sample{math.NaN()}, 1)
			continue
		}
		n, predicted := float64(chosen.Schedule[0].Steps), math.Floor(math.Sqrt(x*workers)/(c*constants.Mu*math.Pow(workers, 1.5)))
		saves.equal(at, theory.Sample{n, n}, predicted)

		var risks []theory.Sample
		for i, name := range []string{"mini-batch", "theory"} {
			plan.Schedule = []solver.List{solver.Every(1), chosen.Schedule}[i]
			got, exact, limit := s.Measure(population, plan, s.runs(max(48, 4e5/x))), theory.Oracle(population, plan),
				bounds(population, plan).Risk()
			risk.compare(name, x, got.Risk, exact.Risk)
			risk.bound(name, "B7, "+name, x, limit)
			agrees.equal(name+", "+at, got.Risk, exact.Risk)
			bounded.below(name+", "+at, got.Risk, limit)
			risks = append(risks, got.Risk)
		}
		rounds.series("mini-batch", "mini-batch", plot.Measured).Add(x, x)
		rounds.series("theory", "theory", plot.Points).Add(x, float64(chosen.Rounds))
		rounds.series("theory", "c mu P sqrt(K)", plot.Dashed).Add(x, c*constants.Mu*workers*math.Sqrt(x))
		asGood.below("ratio at "+at, risks[1].Over(risks[0]), 1.5)
	}
}
