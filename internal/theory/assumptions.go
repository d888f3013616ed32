package theory

import (
	"fmt"
	"math"

	"localsgd/internal/report/format"
)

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

// Sampling says where a plan's workers get their samples. The zero value stands for fresh ones.
type Sampling struct {
	// Rows is the size of the data set. Shared says that every worker draws from all of it.
	Rows   int64
	Shared bool
	// InPasses says that the rows are visited in turn, and not drawn independently.
	InPasses bool
}

// unbiased judges A3, for rounds of at most so many steps.
func (p Plan) unbiased(longest int64) (Standing, string) {
	s := p.Sampling
	if s.Rows > 0 && !s.Shared && p.Workers > 1 {
		if beyond := RoundBeyondShard(longest, int(p.batch()), s.Rows/int64(p.Workers)); beyond != "" {
			return Fails, beyond
		}
		return Estimated, "each worker samples only its own shard, and small or sorted ones add a bias; not so with --partition shared"
	}
	if s.InPasses {
		return Estimated, "the rows of a pass are not independent draws, as they are with --sampling replace"
	}
	return Holds, ""
}

// RoundBeyondShard is a caution if a round of several steps reads more rows than a shard has, and otherwise empty.
func RoundBeyondShard(steps int64, batch int, shardRows int64) string {
	if steps < 2 || float64(steps)*float64(batch) <= float64(shardRows) {
		return ""
	}
	return fmt.Sprintf("a round of %s is longer than a shard of %s, so each worker fits its own rows and the mean is biased; "+
		"with --partition shared every worker samples all rows", format.Counted(steps, "step"), format.Counted(shardRows, "row"))
}

// assumptions are judged for rounds of at most so many steps.
func (c *Constants) assumptions(plan Plan, longest int64) []Assumption {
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
	unbiased := add("A3", "independent, unbiased samples", true, "")
	unbiased.Standing, unbiased.Note = plan.unbiased(longest)
	add("A4", "bounded noise", !math.IsInf(c.NoiseAnywhere, 0), "the noise grows with the distance to the optimum")
	add("A5", "co-coercive gradients", true, "")
	add("A6", "finite noise at the optimum", true, "")
	b := Bounds{c, plan}
	if step := add("step", "constant, and at most 1/(2L)", b.Safe(), "the step is above the safe step"); !b.constant() {
		step.Note = "the step decays, and the bounds are for one that does not"
	}
	return list
}
