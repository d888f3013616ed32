package reproduce

import (
	"fmt"
	"math"

	"localsgd/internal/report"
	"localsgd/internal/report/format"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd"
	"localsgd/internal/theory"
	"localsgd/internal/theory/synthetic"
)

func equalRounds(s *study) {
	s.Add(report.Paragraph("Elsewhere mini-batch averaging is granted a round for every step. Here it has only Local SGD's rounds, " +
		"and spends each on one step with a batch of N x P rows: the same samples and the same messages. Each method takes its best " +
		"step from a grid sqrt(2) apart, found by the oracle or on other seeds. Local steps win where the start is hard to forget, as " +
		"on a badly conditioned quadratic. They lose where many workers must take large steps on a loss that is not quadratic, unless " +
		"the bias that this leaves happens to cancel the start's."))
	tuned := &report.Table{
		Folded: true, Title: "The steps that were chosen", Header: []string{"problem", "rounds", "Local SGD", "mini-batch"},
	}
	// With equal variances the workers' bias and the start's lie along one line, a
	// tuned step cancels them, and the two methods tie.
	uneven := synthetic.New(synthetic.Spec{Kind: synthetic.Logistic, Variances: synthetic.PowerLaw(5, 1), Truth: filled(5, 1.5), L2: 0.02})
	counts := []int64{4, 16, 64, 256}
	wins, loses := s.claim("Local SGD wins on a hard quadratic"), s.claim("Local SGD loses on a logistic loss")
	agrees := s.claim(matchesOracle)
	for _, problem := range []struct {
		name, title string
		population  *synthetic.Population
		workers     int
		steps       int64
	}{
		{"least-squares", "Least squares, variances 1/i^2, 8 workers", regression(10, 2, 1), 8, 4096},
		{"logistic", "Logistic, variances 1/i, 256 workers", uneven, 256, 256},
	} {
		f := s.figure("equal-rounds-"+problem.name, problem.title, fmt.Sprintf("Each worker draws %s samples.",
			format.Count(problem.steps)),
			ticked("rounds", counts...), logAxis("excess risk of the tail average"))
		for _, rounds := range counts {
			n, at := problem.steps/rounds, fmt.Sprintf("%d rounds", rounds)
			row, risks := []string{problem.name, fmt.Sprint(rounds)}, []theory.Sample{}
			for i, plan := range []theory.Plan{{Steps: problem.steps, Schedule: solver.Every(n)},
				{Steps: rounds, Schedule: solver.Every(1), Batch: int(n)}} {
				plan.Workers, plan.Average = problem.workers, sgd.Tail
				plan.Step = s.bestStep(problem.population, plan)
				name, risk := []string{"Local SGD", "mini-batch of N x P"}[i], s.Measure(problem.population, plan, s.runs(64)).Risk
				if theory.HasOracle(problem.population) {
					exact := theory.Oracle(problem.population, plan).Risk
					f.compare(name, float64(rounds), risk, exact)
					agrees.equal(name+", "+at, risk, exact)
				} else {
					f.measured(name, float64(rounds), risk)
				}
				row, risks = append(row, format.Number(plan.Step, 3)), append(risks, risk)
			}
			tuned.Add(row...)
			if ratio := risks[0].Over(risks[1]); rounds == 16 && theory.HasOracle(problem.population) {
				wins.below("ratio at "+at, ratio, 0.5)
			} else if rounds == 16 {
				loses.above("ratio at "+at, ratio, 1.25)
			}
		}
	}
	s.Add(tuned)
}

// bestStep goes down from the edge of stability, as long as the risk falls.
func (s *study) bestStep(p *synthetic.Population, plan theory.Plan) (best float64) {
	pilot, lowest := s.Lab, math.Inf(1)
	pilot.Seed++
	const candidates = 24
	plan.Step = 2 / theory.Of(p).Largest
	for range candidates {
		plan.Step /= math.Sqrt2
		var risk float64
		if theory.HasOracle(p) {
			risk = theory.Oracle(p, plan).Risk
		} else {
			risk = pilot.Measure(p, plan, s.runs(8)).Risk.Mean()
		}
		if risk < lowest || best == 0 {
			best = plan.Step
		}
		if risk < lowest {
			lowest = risk
		} else if risk > 2*lowest {
			break
		}
	}
	return best
}
