package smoothing

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/data/schema"
	"localsgd/internal/data/spline"
	"localsgd/internal/objective/loss"
	"localsgd/internal/sys/cluster"
)

// search fits the sample while it chooses the penalties: each Newton step is taken under those that suit its own
// quadratic best, as in Gu's performance iteration. Sums stand for sums over all rows, and penalties are on that scale.
type search struct {
	Problem
	outputs int
	wide    bool
	// units turns a penalty under the loss that is searched with into one under the model's.
	units float64
	// curves has one for each column, and groups those that may bend.
	curves []curve
	groups []*group
	// weights are feature by feature: the schema's, and then the curves'. scores are row by row.
	weights, scores []float64
	// ridge is the penalty of the schema's features.
	ridge, guess float64
	derivatives
	// freedom is the effective number of the weights that belong to no curve.
	freedom float64
}

// curve is a column with the choice that has been made for it so far.
type curve struct {
	*spline.Curve
	basis  *spline.Basis
	shares []float64
	// column is its place in the sample. line is a feature, and first that of the curve's first weight.
	column, line, first int
	choice
	// stiffest, if it has levels, is a choice that the losses have shown to be needed.
	stiffest choice
	freedom  float64
}

// derivatives are those of the rows' weighted losses at the scores.
type derivatives struct {
	slopes, curvatures []float64
	probabilities      []float32
	// dispersion is the variance of the gradient over the Hessian, which is 1 for a likelihood on rows that count alike.
	// dispersionOfAll is what that would be without sampling.
	dispersion, dispersionOfAll float64
	// leastDispersion is far below the first, and keeps a model that fits exactly from losing its penalties to rounding.
	leastDispersion float64
}

func newSearch(p Problem) (*search, error) {
	s := &search{Problem: p, outputs: p.Loss.Outputs(), units: 1, curves: make([]curve, len(p.Columns))}
	s.wide = p.Schema.Features*s.outputs > widestLines
	if p.Loss.Task == schema.Binary && !p.Loss.LogOdds {
		// A hinge is no likelihood, and ignores most rows. Its scores are about half the log-odds.
		s.Loss, s.units = loss.New(loss.Logistic, loss.Options{}), 4*math.Abs(p.Loss.Slope(0, 1))
	}
	cluster.ForEach(len(s.curves), p.Threads, func(k int) {
		values := make([]float64, len(p.Rows))
		for i := range p.Rows {
			values[i] = p.Rows[i].Numbers[k]
		}
		c := spline.New(p.Shapes[k], values, p.Lowest[k], p.Highest[k])
		s.curves[k] = curve{Curve: c, basis: c.Basis(), column: k, line: p.Schema.Table.FirstFeature(p.Columns[k])}
		if c != nil {
			s.curves[k].shares = c.Shares()
		}
	})
	features := p.Schema.Features
	for k := range s.curves {
		s.curves[k].first, features = features, features+s.curves[k].Size()
	}
	n := len(p.Rows)
	s.weights, s.scores = make([]float64, features*s.outputs), make([]float64, n*s.outputs)
	s.slopes, s.curvatures, s.probabilities = make([]float64, n*s.outputs), make([]float64, n), make([]float32, n*s.outputs)
	if err := s.start(); err != nil {
		return nil, err
	}
	s.formGroups()
	s.ridge = s.guess
	if p.ForErrors {
		const negligible = 1e-4
		s.ridge *= negligible
	}
	return s, nil
}

// run ends once the penalties stand still, and a pass over the groups gains far less than one more weight would.
func (s *search) run() {
	const mostPasses, settled = 20, 0.05
	for pass := range mostPasses {
		gain, moved := 0.0, false
		s.roundKink()
		for k, g := range s.groups {
			s.differentiate()
			q := s.newQuadratic(g)
			if pass == 0 && k == 0 {
				q.settleRidge()
			}
			size, changed := s.improve(q)
			gain, moved = gain+size/s.dispersion, moved || changed
		}
		if !moved && gain < settled*float64(len(s.groups)) {
			return
		}
	}
}

// improve chooses a group's penalties, and takes a step under them.
//
// Rows that a curve predicts nearly perfectly have next to no curvature, so the quadratic thinks the curve of little use.
// A much stiffer choice therefore stands only if the losses bear it out.
func (s *search) improve(q *quadratic) (size float64, moved bool) {
	before, ridge := make([]choice, len(q.curves)), s.ridge
	for k, c := range q.curves {
		before[k] = c.choice
	}
	moved = q.choose()
	line := s.lineTo(q)
	const stiffer, notable = 10, 4 // times the penalty, and in the logarithm of the likelihood
	refuted := false
	for k, c := range q.curves {
		stiffened := c.levels < before[k].levels || before[k].levels > 0 && c.penalty > stiffer*before[k].penalty
		if stiffened && line.excess(1) > notable*s.dispersion {
			c.stiffest, refuted = before[k], true
		}
	}
	if refuted {
		for k, c := range q.curves {
			c.choice = before[k]
		}
		s.ridge = ridge
		return line.size, true
	}
	line.follow()
	return line.size, moved
}

func (s *search) allFreedom() float64 {
	freedom := s.freedom
	for k := range s.curves {
		freedom += s.curves[k].freedom
	}
	return freedom
}

// differentiate sets the derivatives.
func (s *search) differentiate() {
	var squares, ofAll, unweighted, byChance, curvature float64
	for i := range s.Rows {
		r, scores, slopes := &s.Rows[i], s.scores[i*s.outputs:][:s.outputs], s.slopes[i*s.outputs:][:s.outputs]
		weight := weightOf(r)
		if s.curvatures[i] = weight; s.outputs == 1 {
			slopes[0], s.curvatures[i] = s.Loss.Slope(scores[0], r.Label), weight*s.Loss.Curvature(scores[0], r.Label)
		} else {
			copy(slopes, scores)
			s.Loss.Gradient(slopes, r.Label)
			for k, slope := range slopes {
				s.probabilities[i*s.outputs+k] = float32(slope)
			}
			s.probabilities[i*s.outputs+int(r.Label)] = float32(slopes[int(r.Label)] + 1)
		}
		square := weight * floats.Dot(slopes, slopes)
		squares, ofAll, unweighted, byChance = squares+weight*square, ofAll+r.Weight*square, unweighted+square, byChance+square/r.Chance
		curvature += s.curvatures[i]
		floats.Scale(weight, slopes)
	}
	// A class varies as its probability says, and its row's weight only says how much it matters.
	s.dispersion, s.dispersionOfAll = squares/unweighted, ofAll/unweighted
	if s.Loss.Task == schema.Regression { // here a weight is a precision, and the residuals show the rest
		n := float64(len(s.Rows))
		unfitted := max(1, n-s.allFreedom()) / n
		s.dispersion, s.dispersionOfAll = byChance/curvature/unfitted, unweighted/curvature/unfitted
	}
	if !(s.dispersion > 0 && s.dispersion < math.Inf(1)) { // the labels are all alike
		s.dispersion, s.dispersionOfAll = 1, 1
	}
	const exact = 1e-12
	if s.leastDispersion == 0 {
		s.leastDispersion = exact * s.dispersion
	}
	raised := max(1, s.leastDispersion/s.dispersion)
	s.dispersion, s.dispersionOfAll = raised*s.dispersion, raised*s.dispersionOfAll
}

func (s *search) result() *Result {
	s.differentiate()
	// The prior's variance is the dispersion over the penalty.
	toL2 := s.units / s.AllRows * s.dispersionOfAll / s.dispersion
	result := &Result{Columns: make([]Column, len(s.curves)), L2: s.ridge * toL2, Wide: s.wide}
	if s.wide || s.ForErrors { // the guess is for rows that count 1 each
		result.L2 = s.ridge * s.units / s.AllRows
	}
	for k, c := range s.curves {
		if c.levels > 0 {
			c.Levels, c.Order = c.levels, c.order
			result.Columns[k] = Column{Curve: c.Curve, L2: c.penalty * toL2, Freedom: c.freedom / float64(max(1, s.outputs-1))}
		}
	}
	return result
}
