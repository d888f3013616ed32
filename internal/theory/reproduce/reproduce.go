// Package reproduce runs the experiments that show each result of the theory,
// through the real trainer, and judges each claim by what was measured.
package reproduce

import (
	"fmt"
	"math"

	"localsgd/internal/report"
	"localsgd/internal/theory"
)

// An Experiment has a name that the user can ask for.
type Experiment struct {
	Name, Title string
	run         func(*study)
}

// Experiments lists them all, in the report's order.
var Experiments = []Experiment{
	{"oracle", "The trainer against the exact oracle", againstOracle},
	{"E1", "Step sizes", stepSizes},
	{"E2", "Linear speed-up", speedUp},
	{"E3", "The threshold", threshold},
	{"E4", "Least squares", leastSquares},
	{"E5", "Logistic regression", logisticData},
	{"E6", "The three parts of the error", decomposition},
	{"sqrt", "A step of c/sqrt(K)", squareRootStep},
	{"equal-rounds", "Mini-batches at equal rounds", equalRounds},
}

// OnRequest lists those that go beyond the theory's results, and run only when named.
var OnRequest = []Experiment{{"tightness", "Is the threshold tight?", tightness}}

const resultsFormat = 1

// Results holds the claims of the experiments that were run.
type Results struct {
	Format int      `json:"format"`
	Seed   uint64   `json:"seed"`
	Claims []*Claim `json:"claims"`

	sections []*report.Section
}

// NewResults starts with no experiment.
func NewResults(seed uint64) *Results { return &Results{Format: resultsFormat, Seed: seed} }

// study is one experiment under way.
type study struct {
	theory.Lab
	*report.Section
	name   string
	effort float64
	claims []*Claim
}

// Run adds an experiment. effort multiplies its numbers of runs. All ranks call it together.
func (r *Results) Run(e Experiment, lab theory.Lab, effort float64) {
	s := &study{Lab: lab, Section: &report.Section{Title: e.Name + ": " + e.Title}, name: e.Name, effort: effort}
	e.run(s)
	all := &report.Table{Header: []string{"claim", "case", "predicted", "measured", "verdict"}, Folded: true, Title: "Every comparison"}
	for _, claim := range s.claims {
		for _, check := range claim.Checks {
			all.Add(append([]string{claim.Statement}, check.cells(check.Holds)...)...)
		}
	}
	s.Add(all)
	r.Claims, r.sections = append(r.Claims, s.claims...), append(r.sections, s.Section)
}

func (s *study) runs(n float64) int { return max(2, int(math.Round(n*s.effort))) }

// Failed counts the claims that do not hold.
func (r *Results) Failed() (failed int) {
	for _, claim := range r.Claims {
		if !claim.Holds {
			failed++
		}
	}
	return failed
}

// Page is the report: the verdicts, then each experiment.
func (r *Results) Page() *report.Page {
	verdicts := &report.Table{
		Header: []string{"", "claim", "closest case", "predicted", "measured", "verdict"},
		Note: fmt.Sprintf("Each claim is shown at the case that came closest to failing, with the mean over runs and its standard error. "+
			"An exact value (=) must be met within %d standard errors, and a limit (< or >) by the mean itself.", standardErrors),
	}
	for _, claim := range r.Claims {
		verdicts.Add(append([]string{claim.Experiment, claim.Statement}, claim.closest().cells(claim.Holds)...)...)
		if !claim.Holds {
			verdicts.Mark()
		}
	}
	var outcome report.Block = report.Finding(fmt.Sprintf("All %d claims hold.", len(r.Claims)))
	if failed := r.Failed(); failed > 0 {
		outcome = report.Caution(fmt.Sprintf("%d of %d claims fail.", failed, len(r.Claims)))
	}
	page := &report.Page{Title: "The theory of Local SGD, reproduced", Subtitle: fmt.Sprintf("localsgd theory reproduce, seed %d", r.Seed)}
	page.Add("Verdicts",
		report.Paragraph("The results are those of Aymeric Dieuleveut and Kumar Kshitij Patel, \"Communication trade-offs for "+
			"Local-SGD with large step size\" (NeurIPS 2019), in the form that localsgd's docs/local-sgd.md gives them. "+
			"P workers each take K steps of size eta, and average their models after every N. Mini-batch averaging is N = 1, and "+
			"one-shot averaging N = K."),
		report.Paragraph("In the figures, markers are means over runs of the real trainer, with bars of two standard errors. "+
			"Dashed lines are exact values, and dotted lines are bounds."),
		verdicts, outcome)
	page.Sections = append(page.Sections, r.sections...)
	return page
}
