package theory

import "math"

// Standing says how far an assumption can be relied on.
type Standing string

// The standings.
const (
	Holds     Standing = "holds"
	Estimated Standing = "estimated"
	Fails     Standing = "fails"
)

// Assumption is one condition of the analysis.
type Assumption struct {
	Name      string   `json:"name"`
	Statement string   `json:"statement"`
	Standing  Standing `json:"standing"`
	Note      string   `json:"note,omitempty"`
}

func (c *Constants) assumptions(plan Plan) []Assumption {
	var list []Assumption
	add := func(name, statement string, holds bool, otherwise string) *Assumption {
		a := Assumption{Name: name, Statement: statement, Standing: Holds}
		if !holds {
			a.Standing, a.Note = Fails, otherwise
		}
		list = append(list, a)
		return &list[len(list)-1]
	}
	convex := add("A1", "strongly convex", c.Mu > 0, "the objective is flat in some direction")
	switch {
	case c.Mu == 0:
	case c.Convexity == 0:
		convex.Standing, convex.Note = Estimated, "known only near the optimum; the bounds take mu = 0"
	case !c.Quadratic():
		convex.Note = "the bounds take mu = l2"
	case !c.Exact:
		convex.Standing, convex.Note = Estimated, "mu comes from an iteration"
	}
	add("A2", "bounded third derivative", !math.IsInf(c.M, 0), "the second derivative jumps")
	add("Q1", "quadratic", c.Quadratic(), "so N also depends on the distance to the optimum")
	if shared := add("A3", "independent, unbiased samples", true, ""); !c.Exact {
		shared.Standing, shared.Note = Estimated, "each worker re-reads its own shard; small or sorted shards add a bias"
	}
	add("A4", "bounded noise", !math.IsInf(c.NoiseAnywhere, 0), "the noise grows with the distance to the optimum")
	add("A5", "co-coercive gradients", true, "")
	add("A6", "finite noise at the optimum", true, "")
	b := Bounds{c, plan}
	if step := add("step", "constant, and at most 1/(2L)", b.Safe(), "the step is above the safe step"); !b.constant() {
		step.Note = "the step decays, and the bounds are for one that does not"
	}
	return list
}
