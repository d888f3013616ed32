package reproduce

import (
	"fmt"
	"math"
	"slices"

	"localsgd/collective"
	"localsgd/internal/data/load"
	"localsgd/internal/data/schema"
	"localsgd/internal/objective/loss"
	"localsgd/internal/report"
	"localsgd/internal/report/format"
	"localsgd/internal/report/plot"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd"
	"localsgd/internal/theory"
	"localsgd/internal/theory/synthetic"
	"localsgd/kernels/rows"
)

// classification has five standard normal features, and true weights of length 2.
func classification() *synthetic.Population {
	return synthetic.New(synthetic.Spec{Kind: synthetic.Logistic, Variances: filled(5, 1), Truth: filled(5, 2/math.Sqrt(5)), L2: 0.02})
}

func solo(p *synthetic.Population, plan theory.Plan, seed uint64) sgd.Problem {
	return synthetic.NewProblem(collective.Solo(), p, plan.Team(seed))
}

// sharedData is a data set that every worker samples whole, through the kernels
// that train on files. Its own objective is the one to minimise.
type sharedData struct {
	*theory.Constants
	rows *rows.Shard
	loss loss.Loss
	l2   float64
}

func drawData(p *synthetic.Population, n int, seed uint64) *sharedData {
	t := &sharedData{
		rows: rows.New(rows.Layout{Features: p.Dim(), Precision: rows.Float64}, n, 0),
		loss: loss.New(loss.Logistic, loss.Options{}), l2: p.L2,
	}
	sampler := p.Sampler(seed, 0)
	for i := range n {
		x, label := sampler.Draw(int64(i))
		t.rows.Set(i, label, 1, nil, x)
	}
	t.Constants = theory.Objective{Comm: collective.Solo(), Shards: []*rows.Shard{t.rows}, Loss: t.loss, L2: t.l2}.Estimate(nil)
	return t
}

// measure returns the excess risks and the rounds of some runs.
func (t *sharedData) measure(s *study, plan theory.Plan, schedule solver.Schedule, runs int) (risk, rounds theory.Sample) {
	data := &load.Data{
		Schema: schema.Schema{Task: schema.Binary, Features: t.rows.Layout().Features}, Layout: t.rows.Layout(),
		Shards:  slices.Repeat([]*rows.Shard{t.rows}, plan.Workers),
		Workers: plan.Workers, Rows: int64(plan.Workers * t.rows.Len()),
	}
	settings := plan.Settings()
	settings.Schedule = schedule
	s.Repeat(runs, func(seed uint64) []float64 {
		options := sgd.DataOptions{Loss: t.loss, L2: t.l2, Sampling: sgd.Replace, Seed: seed}
		result := s.Run(sgd.NewDataProblem(collective.Solo(), data, options), settings)
		if result == nil {
			return nil
		}
		return []float64{result.Final.Objective - t.Minimum, float64(result.Rounds)}
	}, &risk, &rounds)
	return risk, rounds
}

func logisticData(s *study) {
	table := drawData(classification(), 20_000, s.Seed)
	s.Add(report.Paragraph(fmt.Sprintf("A table of 20,000 rows with 5 features, l2 = 0.02 and mu = %.3g, sampled with replacement at "+
		"step 0.05. The loss is not quadratic, so stray workers leave a bias that no averaging removes: rounds of N* = 1/(mu eta P) "+
		"cost little, and longer ones more and more. There is no oracle. The model is the tail average, since in the average of all "+
		"iterates this bias can cancel against the start's.", table.Mu)))
	ratios := s.figure("e5-ratio", "What longer rounds cost", "The last point of each line is one-shot averaging.",
		logAxis("local steps N, over N*"), logAxis("excess risk over mini-batch's"))
	ratios.Rules = []plot.Tick{{Value: 1, Label: "N*"}}
	risks := s.figure("e5-risk", "Excess risk and its bound", "", logAxis("local steps N"), logAxis("excess risk of the tail average"))
	near, far := s.claim("at N* the risk is near mini-batch's"), s.claim("one-shot averaging is far worse")
	adaptive, bounded := s.claim("--schedule theory is near mini-batch"), s.claim(withinB7)
	summary := &report.Table{
		Folded: true, Title: "Rounds and risks", Header: []string{"run", "schedule", "rounds", "excess risk", "over mini-batch"},
	}
	for i, plan := range []theory.Plan{{Workers: 32, Steps: 16_000}, {Workers: 8, Steps: 100_000}} {
		plan.Step, plan.Average = 0.05, sgd.Tail
		name, star, runs := fmt.Sprintf("P = %d", plan.Workers), int64(table.Threshold(plan.Step, plan.Workers)), s.runs(32)
		var miniBatch theory.Sample
		for _, n := range []int64{1, star, 4 * star, 16 * star, plan.Steps} {
			plan.Schedule = solver.Every(n)
			risk, rounds := table.measure(s, plan, plan.Schedule, runs)
			if n == 1 {
				miniBatch = risk
			}
			at, ratio, limit := fmt.Sprintf("%s, N = %d", name, n), risk.Over(miniBatch), theory.Bounds{Constants: table.Constants,
				Plan: plan}.Risk()
			ratios.measured(name, float64(n)/float64(star), ratio)
			risks.measured(name, float64(n), risk)
			risks.bound(name, "B7, "+name, float64(n), limit)
			bounded.below(at, risk, limit)
			summary.Add(name, fmt.Sprint(n), format.Count(rounds.Mean()), risk.Estimate().String(), ratio.Estimate().String())
			// The theorem leaves its constant open. It grows with K, and 1.5 is that of the shorter run.
			if n == star && i == 0 {
				near.below(at, ratio, 1.5)
			} else if n == plan.Steps {
				far.above(name, ratio, 3)
			}
		}
		if i == 0 {
			risk, rounds := table.measure(s, plan, table.Schedule(plan.Workers), runs)
			adaptive.below(fmt.Sprintf("%s, %s rounds", name, format.Count(rounds.Mean())), risk.Over(miniBatch), 1.5)
			summary.Add(name, "theory", format.Count(rounds.Mean()), risk.Estimate().String(), risk.Over(miniBatch).Estimate().String())
		}
	}
	s.Add(summary)
}

func decomposition(s *study) {
	population, lengths := classification(), []int64{1000, 4000, 16_000}
	s.Add(report.Paragraph("In every run H(pre - optimum) is the sum of an initial, a noise and a residual part, where pre is the " +
		"mean of the iterates before each step. This is the model of E5 on fresh samples, with 32 workers at step 0.1. The initial " +
		"part falls as 1/K and the noise as 1/sqrt(K). The residual falls with them under mini-batch averaging, but under one-shot " +
		"averaging it stays at a floor."))
	closes, floor, falls := s.claim("the three parts add up to the error"), s.claim("one-shot's residual stays at a floor"),
		s.claim("the initial part falls as 1/K")
	b1, b2, b6, b7 := s.claim("the consensus is within B1"), s.claim("a worker is within B2"), s.claim("the error is within B6"),
		s.claim(withinB7)
	var finals []theory.Parts
	for i, name := range []string{"Mini-batch", "One-shot"} {
		f := s.figure("e6-"+name, name+" averaging", "", ticked("steps K", lengths...), logAxis("mean length"))
		var series []theory.Parts
		for _, steps := range lengths {
			plan := theory.Plan{
				Workers: 32, Steps: steps, Schedule: []solver.List{solver.Every(1), solver.OneShot()}[i], Step: 0.1, Average: sgd.All,
			}
			parts, moments, b := s.Decompose(population, plan, s.runs(6)), s.Measure(population, plan, s.runs(6)), bounds(population, plan)
			x, at := float64(steps), fmt.Sprintf("%s, K = %d", name, steps)
			f.measured("error", x, parts.Error)
			f.measured("initial", x, parts.Initial)
			f.measured("noise", x, parts.Noise)
			f.measured("residual", x, parts.Residual)
			f.bound("error", "B6", x, b.B6())
			closes.vanishes(at, parts.Mismatch)
			if i == 0 {
				b1.below(at, moments.Consensus, b.B1())
			}
			b2.below(at, moments.Local, b.B2())
			b6.below(at, parts.Error, b.B6())
			b7.below(at, parts.PreRisk, b.B7())
			series = append(series, parts)
		}
		first, last := series[0], series[len(series)-1]
		falls.above(name+", fall in 16 K", first.Initial.Over(last.Initial), 14)
		finals = append(finals, last)
	}
	floor.above("over mini-batch's", finals[1].Residual.Over(finals[0].Residual), 5)
}
