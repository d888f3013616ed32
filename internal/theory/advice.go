package theory

import (
	"encoding/json"
	"math"

	"localsgd/internal/report/format"
	"localsgd/internal/solver"
	"localsgd/internal/theory/synthetic"
)

// Figure is a number that is null in JSON when it does not exist.
type Figure float64

// Exists reports whether the figure is finite.
func (f Figure) Exists() bool { return !math.IsNaN(float64(f)) && !math.IsInf(float64(f), 0) }

// MarshalJSON implements [json.Marshaler].
func (f Figure) MarshalJSON() ([]byte, error) {
	if !f.Exists() {
		return []byte("null"), nil
	}
	return json.Marshal(float64(f))
}

const adviceFormat = 1

// Advice is all that the theory says of one problem and plan.
type Advice struct {
	Format int `json:"format"`
	// Exact is false if the constants are estimates from data.
	Exact     bool `json:"exact"`
	Constants struct {
		L             Figure `json:"L"`
		Mu            Figure `json:"mu"`
		Convexity     Figure `json:"mu_anywhere"`
		Largest       Figure `json:"lambda_max"`
		M             Figure `json:"M"`
		Noise         Figure `json:"sigma2"`
		NoiseAnywhere Figure `json:"sigma2_anywhere"`
		Distance      Figure `json:"distance"`
		Minimum       Figure `json:"minimum"`
	} `json:"constants"`
	// Shards is set if a partition was named.
	Shards   *Heterogeneity `json:"shards,omitempty"`
	Workers  int            `json:"workers"`
	Batch    int            `json:"batch"`
	Steps    int64          `json:"steps"`
	Step     Figure         `json:"step"`
	SafeStep Figure         `json:"safe_step"`
	// Theorem is null if the theorem does not apply.
	Theorem     *Theorem     `json:"theorem"`
	Assumptions []Assumption `json:"assumptions"`
	Schedules   []*Outlook   `json:"schedules"`
	// Rates are known only up to constants.
	Rates struct {
		MiniBatch Rate `json:"minibatch"`
		OneShot   Rate `json:"oneshot"`
	} `json:"rates"`
	Doubts []string `json:"doubts,omitempty"`
}

// Theorem says how little a plan need communicate to be as good as mini-batch averaging.
type Theorem struct {
	// Threshold is 1/(mu eta P), at the first step.
	Threshold Figure `json:"threshold"`
	// First and Longest are the lengths of the forecast's rounds.
	First   int64 `json:"first_local_steps"`
	Longest int64 `json:"local_steps"`
	Rounds  int64 `json:"rounds"`
	// Saved is against mini-batch averaging, which takes a round for each step.
	Saved int64 `json:"rounds_saved"`
}

// Outlook is what to expect of one schedule.
type Outlook struct {
	Name   string `json:"schedule"`
	Rounds int64  `json:"rounds"`
	// Bounds holds B1 to B7, and Risk under the name excess_risk.
	Bounds map[string]Figure `json:"bounds"`
	// Oracle is set where there is one, and Measured once runs have been made.
	Oracle   map[string]Figure   `json:"oracle,omitempty"`
	Measured map[string]Estimate `json:"measured,omitempty"`
	plan     Plan
}

// Estimate is a mean over runs.
type Estimate struct {
	Mean  Figure `json:"mean"`
	Error Figure `json:"standard_error"`
}

// String writes the mean, and the error as a share of it.
func (e Estimate) String() string {
	switch {
	case !e.Mean.Exists():
		return "diverged"
	case e.Mean == 0 || !e.Error.Exists():
		return format.Number(float64(e.Mean), 3)
	}
	return format.Number(float64(e.Mean), 3) + " ± " + format.Percent(float64(e.Error/e.Mean), 1)
}

// Estimate sums up a sample.
func (s Sample) Estimate() Estimate { return Estimate{Figure(s.Mean()), Figure(s.Error())} }

// Obstacle says why the theorem gives no schedule, or is empty.
func (c *Constants) Obstacle() string {
	switch {
	case math.IsInf(c.M, 0):
		return "the loss's second derivative jumps, so it has no M; the squared, logistic and softmax losses have one"
	case c.Mu == 0:
		return "the objective is flat in some direction, so mu is 0; give a larger --l2"
	}
	return ""
}

// Advise compares mini-batch averaging, the theorem's schedule, the plan's own if
// it has one, and one-shot averaging.
func (c *Constants) Advise(plan Plan) *Advice {
	a := &Advice{
		Format: adviceFormat, Exact: c.Exact, Workers: plan.Workers, Batch: int(plan.batch()), Steps: plan.Steps,
		Step: Figure(plan.Step), SafeStep: Figure(c.SafeStep()), Doubts: c.Doubts,
	}
	k := &a.Constants
	k.L, k.Mu, k.Convexity, k.Largest, k.M = Figure(c.L), Figure(c.Mu), Figure(c.Convexity), Figure(c.Largest), Figure(c.M)
	k.Noise, k.NoiseAnywhere, k.Distance, k.Minimum = Figure(c.Noise), Figure(c.NoiseAnywhere), Figure(c.Distance), Figure(c.Minimum)
	a.Rates.MiniBatch, a.Rates.OneShot = Bounds{c, plan}.Rates()

	add := func(name string, schedule solver.List) *Outlook {
		b := Bounds{c, plan}
		b.Plan.Schedule = schedule
		o := &Outlook{Name: name, plan: b.Plan, Bounds: map[string]Figure{
			"B1": Figure(b.B1()), "B2": Figure(b.B2()), "B3": Figure(b.B3()), "B4": Figure(b.B4()),
			"B5": Figure(b.B5()), "B6": Figure(b.B6()), "B7": Figure(b.B7()), "excess_risk": Figure(b.Risk()),
		}}
		o.Rounds, _, _ = b.Rounds()
		a.Schedules = append(a.Schedules, o)
		return o
	}
	var longest int64 // of the plan's rounds, or failing that the theorem's
	add("minibatch", solver.Every(1))
	if c.Obstacle() == "" {
		o := add("theory", c.Forecast(plan))
		_, longest, _ = o.plan.Rounds()
		a.Theorem = &Theorem{
			Threshold: Figure(c.Threshold(plan.Decay.Rate(plan.Step, 1), plan.Workers)),
			First:     min(o.plan.Schedule[0].Steps, plan.Steps), Longest: longest, Rounds: o.Rounds, Saved: plan.Steps - o.Rounds,
		}
	}
	if plan.Schedule != nil {
		var rounds int64
		if rounds, longest, _ = plan.Rounds(); rounds > 1 && rounds < plan.Steps {
			add(plan.Schedule.String(), plan.Schedule)
		}
	}
	add("oneshot", solver.OneShot())
	a.Assumptions = c.assumptions(plan, longest)
	return a
}

// OracleLimit is the most steps times dimensions for which [Advice.Solve] runs the oracle.
const OracleLimit = 1e8

// Solve adds the oracle's values, if the population has one and the plan is within [OracleLimit].
func (a *Advice) Solve(p *synthetic.Population) {
	if !HasOracle(p) || float64(a.Steps)*float64(p.Dim()) > OracleLimit {
		return
	}
	for _, o := range a.Schedules {
		m := Oracle(p, o.plan)
		o.Oracle = map[string]Figure{"consensus": Figure(m.Consensus), "local": Figure(m.Local()), "excess_risk": Figure(m.Risk)}
	}
}

// Measure adds the means of real runs, and of the parts of their errors.
func (a *Advice) Measure(lab Lab, p *synthetic.Population, runs int) {
	for _, o := range a.Schedules {
		m, parts := lab.Measure(p, o.plan, runs), lab.Decompose(p, o.plan, runs)
		o.Measured = map[string]Estimate{
			"consensus": m.Consensus.Estimate(), "local": m.Local.Estimate(), "excess_risk": m.Risk.Estimate(),
			"error": parts.Error.Estimate(), "initial": parts.Initial.Estimate(), "noise": parts.Noise.Estimate(),
			"residual": parts.Residual.Estimate(),
		}
	}
}
