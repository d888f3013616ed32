package reproduce

import (
	"cmp"
	"math"
	"slices"

	"localsgd/internal/report/format"
	"localsgd/internal/theory"
)

// A Claim holds if all its checks do.
type Claim struct {
	Experiment string  `json:"experiment"`
	Statement  string  `json:"claim"`
	Holds      bool    `json:"holds"`
	Checks     []Check `json:"checks"`
}

// Check compares one measurement with its prediction.
type Check struct {
	Case string `json:"case"`
	// Relation is that of the measurement to the prediction: =, < or >.
	Relation  string          `json:"relation"`
	Predicted theory.Figure   `json:"predicted"`
	Measured  theory.Estimate `json:"measured"`
	Runs      int             `json:"runs"`
	Holds     bool            `json:"holds"`
	// strain is 1 at the edge of failing.
	strain float64
}

const (
	standardErrors = 4
	// A wild run widens the error as much as it moves the mean, so agreement counts
	// only where the error is at most this share of the prediction.
	widestError = 0.25
	// rounding is the most by which an identity may miss.
	rounding = 1e-10
)

func (s *study) claim(statement string) *Claim {
	c := &Claim{Experiment: s.name, Statement: statement}
	s.claims = append(s.claims, c)
	return c
}

func (c *Claim) add(at, relation string, predicted float64, sample theory.Sample, strain float64) {
	if math.IsNaN(strain) || math.IsInf(predicted, 0) { // a run diverged, or a bound does not apply
		strain = math.Inf(1)
	}
	c.Checks = append(c.Checks, Check{at, relation, theory.Figure(predicted), sample.Estimate(), len(sample), strain <= 1, strain})
	c.Holds = c.closest().Holds
}

func (c *Claim) equal(at string, sample theory.Sample, exact float64) {
	strain := math.Abs(sample.Mean()-exact) / (standardErrors*sample.Error() + rounding*exact)
	if sample.Error() > widestError*exact {
		strain = math.Inf(1)
	}
	c.add(at, "=", exact, sample, strain)
}

func (c *Claim) below(at string, sample theory.Sample, limit float64) {
	c.add(at, "<", limit, sample, sample.Mean()/limit)
}

func (c *Claim) above(at string, sample theory.Sample, limit float64) {
	c.add(at, ">", limit, sample, limit/max(0, sample.Mean()))
}

// vanishes holds every run to zero, not only their mean.
func (c *Claim) vanishes(at string, sample theory.Sample) {
	c.below(at, theory.Sample{max(slices.Max(sample), -slices.Min(sample))}, rounding)
}

// closest is the check that came nearest to failing. A claim has none if the runs
// that it needed diverged.
func (c *Claim) closest() Check {
	if len(c.Checks) == 0 {
		missing := theory.Figure(math.NaN())
		return Check{Predicted: missing, Measured: theory.Estimate{Mean: missing}}
	}
	return slices.MaxFunc(c.Checks, func(a, b Check) int { return cmp.Compare(a.strain, b.strain) })
}

func (c Check) cells(holds bool) []string {
	verdict := "FAILS"
	if holds {
		verdict = "holds"
	}
	return []string{c.Case, c.Relation + " " + format.Number(float64(c.Predicted), 3), c.Measured.String(), verdict}
}
