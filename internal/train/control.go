package train

import (
	"math"
	"os"
	"strconv"
)

var tunes = map[string]float64{}

func tune(name string, v float64) float64 {
	if x, ok := tunes[name]; ok {
		return x
	}
	if x, err := strconv.ParseFloat(os.Getenv("T_"+name), 64); err == nil {
		v = x
	}
	tunes[name] = v
	return v
}

// controller holds the automatic settings. Now and then it checks the objective
// of the recent mean, and from how that falls it sets the step and the length of
// a round, and decides when to stop. It counts steps and never reads the clock.
type controller struct {
	// Due is the step of the next check.
	Due    int64   `json:"due"`
	Checks []check `json:"checks"`
	// Noise is the share of the objective that the jitter of one iterate may add.
	Noise float64 `json:"noise"`
	// Caution multiplies the step; each recovery lowers it.
	Caution    float64 `json:"caution"`
	Recoveries int     `json:"recoveries"`
	// Longest is the most steps in a round that the workers' drift allows.
	Longest float64 `json:"longest"`
	Link    link    `json:"link"`

	// It is active if it steers the step, chooses the rounds of a table, or stops the run.
	active, steers, stops bool
	best                  []float64 // the recent mean with the lowest objective
	capped                bool
	gap                   float64
}

type check struct {
	Steps     int64   `json:"steps"`
	Objective float64 `json:"objective"`
}

const shortestRound = 64

func (c *controller) configure(r *run) {
	c.steers = r.Step == 0 && r.table != nil && r.table.Steered
	c.stops = r.Steps == 0 && r.Rounds == 0
	c.active = c.steers || c.stops || r.table != nil && r.Schedule == nil
	c.Longest = math.MaxInt32
}

func (c *controller) begin(r *run) {
	found := r.table.probe(r.consensus)
	c.Noise, c.Caution, c.Due = tune("NMAX", 0.25), 1, 8*shortestRound
	c.Longest = shortestRound
	c.Checks = []check{{0, found.objective}}
	if c.steers {
		c.best = append(r.newVector()[:0], r.consensus...)
		r.Eta = c.step(r, found)
	}
	if r.EvalEvery != 0 {
		r.record(Point{Evaluation: Evaluation{Objective: found.objective}, Sampled: found.sampled})
	}
}

func (c *controller) length(r *run) int64 {
	n := max(shortestRound, float64(r.Done)/tune("G", 128), tune("RC", 8)*float64(r.facts.Size)/r.facts.StepCost)
	if r.facts.Workers == 1 {
		return int64(max(n, float64(c.Due-r.Done)))
	}
	return int64(max(min(n, c.Longest), c.Link.Shortest)) &^ 3
}

func (c *controller) step(r *run, found probe) float64 {
	return c.Caution * min(r.table.stableStep(found.objective), 4*c.Noise*found.objective/max(found.noise, 1e-300))
}

func (c *controller) lowest() float64 {
	low := math.Inf(1)
	for _, k := range c.Checks {
		low = min(low, k.Objective)
	}
	return low
}

func (c *controller) objectiveAt(steps float64) float64 {
	for i := len(c.Checks) - 1; i > 1; i-- {
		if a, b := c.Checks[i-1], c.Checks[i]; float64(a.Steps) <= steps {
			return a.Objective + (b.Objective-a.Objective)*math.Log(steps/float64(a.Steps))/math.Log(float64(b.Steps)/float64(a.Steps))
		}
	}
	return c.Checks[0].Objective
}

func (c *controller) review(r *run, found probe, lossDrift float64) (stop bool) {
	f := found.objective
	last := c.Checks[len(c.Checks)-1]
	lowest := c.lowest()
	if c.steers && !(f < 2*lowest+1e-9*r.Tracer.Baseline) || r.hopeless(f, divergedOnTheWay) {
		if !c.recover(r) {
			r.status = Diverged
		}
		return false
	}
	if c.steers && f < lowest {
		copy(c.best, r.Mean.recent)
	}
	c.Checks = append(c.Checks, check{r.Done, f})
	k := float64(r.Done)
	scale := f + 1e-9*r.Tracer.Baseline + 1e-300
	late, early := (c.objectiveAt(k/2)-f)/scale, (c.objectiveAt(k/4)-c.objectiveAt(k/2))/scale
	doublings := math.Log2(k / max(k/2, float64(last.Steps)))
	if f > last.Objective+tune("RS", 0.1)*r.Tol*scale && r.Outer.ramps {
		r.Outer.restart()
	}
	floor := 0.0
	if c.stops {
		floor = tune("FL", 0.25) * r.Tol
	}
	wanted := min(tune("NMAX", 0.25), tune("C", 0.8)*math.Sqrt(max(late, floor)))
	if r.table.quadratic() {
		wanted = max(wanted, tune("QN", 0.2))
	}
	drift := lossDrift / scale
	n := float64(r.History[len(r.History)-1].Steps)
	allowed := tune("D", 0.5) * c.Noise
	c.Longest = max(shortestRound, n*min(2, max(0.5, allowed/max(drift, 1e-300))))
	if drift > 2*allowed {
		wanted = min(wanted, c.Noise*2*allowed/drift)
	}
	c.Noise = max(wanted, c.Noise*math.Exp2(-doublings*tune("DN", 1)))
	if os.Getenv("T_V") != "" {
		println(r.Done, r.Round, int(n), strconv.FormatFloat(f, 'g', 6, 64), strconv.FormatFloat(late, 'g', 3, 64), "nu", strconv.FormatFloat(c.Noise, 'g', 3, 64), "eta", strconv.FormatFloat(r.Eta, 'g', 3, 64), "drift", strconv.FormatFloat(drift, 'g', 3, 64))
	}
	if c.steers {
		r.Eta = c.step(r, found)
	}
	certificate := 1 / (r.facts.L2 * r.Decay.Rate(r.Eta, r.Done) * k / (1 - r.Outer.beta()))
	factor := tune("F", 2)
	if ratio := late / early; ratio > 0 {
		factor = max(factor, tune("A", 1.5)*min(ratio, 0.95)/(1-min(ratio, 0.95)))
	}
	c.gap = math.Abs(late) * max(tune("F0", 2), min(certificate, factor))
	c.Due = int64(k * 2)
	if c.gap < tune("NEAR", 8)*r.Tol {
		c.Due = int64(k * math.Exp2(0.25))
	} else if c.gap < 40*r.Tol {
		c.Due = int64(k * math.Exp2(0.5))
	}
	if !c.stops {
		return false
	}
	gradients := k * float64(r.facts.Workers*r.facts.Batch)
	work := k * float64(r.facts.Workers) * r.facts.StepCost
	if c.gap <= r.Tol && len(c.Checks) > 4 && work >= tune("W", 4e7) {
		return true
	}
	c.capped = gradients >= 100*float64(r.table.data.Rows) && work >= 5e10 && k >= 1<<14
	return c.capped
}

// recover goes back to the best model so far, with a smaller step.
func (c *controller) recover(r *run) bool {
	const attempts = 20
	if !c.steers || c.Recoveries == attempts {
		return false
	}
	c.Recoveries, c.Caution, r.Eta = c.Recoveries+1, c.Caution/2, r.Eta/2
	c.Due = r.Done + max(shortestRound, r.Done/8)
	copy(r.consensus, c.best)
	r.team.setModels(r.consensus)
	r.Outer.restart()
	r.forgetAll()
	return true
}
