package reproduce

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"localsgd/internal/report"
	"localsgd/internal/report/format"
	"localsgd/internal/report/plot"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd"
	"localsgd/internal/theory"
	"localsgd/internal/theory/synthetic"
)

// crossing is the length of a round at which a worker is twice as far from the optimum,
// in squared distance, as the model of mini-batch averaging.
type crossing struct {
	workers                 int
	step, threshold, length float64
}

// findCrossing brackets the length between powers of two, and interpolates. It is NaN if
// there is none from 1 to the first power of two past N*.
func (s *study) findCrossing(p *synthetic.Population, workers int, step float64, runs int) crossing {
	constants := theory.Of(p)
	c := crossing{workers, step, constants.Threshold(step, workers), math.NaN()}
	// The run ends with a whole round, once the start's squared distance has shrunk by e^12.
	longest := int64(1) << max(0, int(math.Ceil(math.Log2(c.threshold))))
	plan := theory.Plan{
		Workers: workers, Step: step, Average: sgd.Last, Steps: longest * int64(math.Ceil(6/(constants.Mu*step)/float64(longest))),
	}
	distances := func(n int64) (consensus, worker float64) {
		plan.Schedule = solver.Every(n)
		if theory.HasOracle(p) {
			exact := theory.Oracle(p, plan)
			return exact.Consensus, exact.Local()
		}
		got := s.Measure(p, plan, runs)
		return got.Consensus.Mean(), got.Local.Mean()
	}
	miniBatch, _ := distances(1)
	// excess is 0 at the crossing, and nearly linear in log N.
	excess := func(n int64) float64 {
		_, worker := distances(n)
		return math.Log(max(worker/miniBatch-1, 1e-3))
	}
	n := max(1, longest/4)
	for here := excess(n); !math.IsNaN(here); {
		next := 2 * n
		if here > 0 {
			next = n / 2
		}
		if next < 1 || next > longest {
			break
		}
		there := excess(next)
		if (here > 0) != (there > 0) {
			c.length = float64(n) * math.Pow(float64(next)/float64(n), here/(here-there))
			break
		}
		n, here = next, there
	}
	return c
}

type exponent struct{ value, standardError float64 }

func (e exponent) String() string { return fmt.Sprintf("%.3f ± %.3f", e.value, e.standardError) }

// exponents fits length = c P^a step^b by least squares on the logarithms. On a full grid
// the two are uncorrelated, so each has a regression of its own. The errors come from the residuals.
func exponents(grid []crossing) (ofWorkers, ofStep exponent) {
	var workers, steps, lengths, residuals []float64
	for _, c := range grid {
		workers, steps, lengths = append(workers, math.Log(float64(c.workers))), append(steps, math.Log(c.step)),
			append(lengths, math.Log(c.length))
	}
	_, a := stat.LinearRegression(workers, lengths, nil, false)
	_, b := stat.LinearRegression(steps, lengths, nil, false)
	for i := range grid {
		residuals = append(residuals, lengths[i]-a*workers[i]-b*steps[i])
	}
	estimate := func(slope float64, along []float64) exponent {
		return exponent{slope, math.Sqrt(stat.Variance(residuals, nil) / stat.Variance(along, nil) / float64(len(grid)-3))}
	}
	return estimate(a, workers), estimate(b, steps)
}

func additive(variances []float64) *synthetic.Population {
	return synthetic.New(synthetic.Spec{
		Kind: synthetic.Additive, Variances: variances, NoiseVariances: variances, Truth: filled(len(variances), 0),
	})
}

func tightness(s *study) {
	s.Add(report.Paragraph("The theorem allows rounds of N* = 1/(mu eta P). For each P and step eta, this finds the longest N at " +
		"which a worker, at the end of a round in the long run, is within twice the squared distance to the optimum that mini-batch " +
		"averaging has: the quantity that B5 bounds. If the threshold is tight, that N is a fixed share of N*, and both exponents are " +
		"-1. The quadratics have additive noise in 10 dimensions with mu = 0.1, and come from the oracle. The logistic problem is " +
		"that of E6, run by the trainer."))
	lengths := s.figure("tightness", "The longest round within a factor of 2", "Each marker is one P and one step.",
		logAxis("the threshold N* = 1/(mu eta P)"), logAxis("longest N within a factor of 2"))
	shares := s.figure("tightness-share", "The longest round as a share of the threshold", "Each marker is one step. "+
		"Those of a quadratic coincide.", ticked("workers P", 4, 8, 16, 32, 64, 128, 256), plot.Axis{Label: "longest N over N*",
		Zero: true})
	fits := &report.Table{
		Header: []string{"problem", "points", "exponent of P", "of P - 1", "of the step", "N over N*"},
		Note: "Least squares on the logarithms. The standard errors come from the residuals, which for an exact quadratic show only " +
			"how far it is from a power law. A worker strays from the mean only by the noise of the other P - 1, so a second fit has " +
			"that in place of P.",
	}
	above, below := s.claim("the longest round is over a tenth of N*"), s.claim("the longest round is under N*")
	teams, steps := []int{8, 16, 32, 64, 128, 256}, []float64{1.0 / 512, 1.0 / 1024, 1.0 / 2048, 1.0 / 4096}
	var thresholds []float64
	for _, problem := range []struct {
		name       string
		population *synthetic.Population
		teams      []int
		steps      []float64
	}{
		{"quadratic, equal curvatures", additive(filled(10, 0.1)), teams, steps},
		{"quadratic, curvatures 1/i", additive(synthetic.PowerLaw(10, 1)), teams, steps},
		{"logistic", classification(), []int{4, 8, 16, 32}, []float64{1.0 / 32, 1.0 / 64, 1.0 / 128}},
	} {
		var grid []crossing
		var ratios []float64
		for _, workers := range problem.teams {
			for _, step := range problem.steps {
				c := s.findCrossing(problem.population, workers, step, s.runs(64))
				ratio, at := c.length/c.threshold, fmt.Sprintf("%s, P = %d, step 1/%g", problem.name, workers, 1/step)
				grid, ratios, thresholds = append(grid, c), append(ratios, ratio), append(thresholds, c.threshold)
				lengths.series(problem.name, problem.name, plot.Points).Add(c.threshold, c.length)
				shares.series(problem.name, problem.name, plot.Points).Add(float64(workers), ratio)
				above.above(at, theory.Sample{ratio}, 0.1)
				below.below(at, theory.Sample{ratio}, 1)
			}
		}
		ofWorkers, ofStep := exponents(grid)
		for i := range grid {
			grid[i].workers--
		}
		ofOthers, _ := exponents(grid)
		fits.Add(problem.name, fmt.Sprint(len(grid)), ofWorkers.String(), ofOthers.String(), ofStep.String(),
			format.Number(slices.Min(ratios), 2)+" to "+format.Number(slices.Max(ratios), 2))
	}
	for _, end := range []float64{slices.Min(thresholds), slices.Max(thresholds)} {
		lengths.bound("", "N = N*", end, end)
	}
	s.Add(fits)
}
