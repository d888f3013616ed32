// Package smoothing chooses how far each column of --smooth may bend, before training begins.
//
// A ridge is a normal prior on the weights, so the penalties can be those under which the labels are most likely:
// restricted maximum likelihood, on the quadratic that Newton's method sees. They are found on a sample of the rows, on
// one rank. A prior's variance does not depend on the number of rows, so what suits the sample suits them all.
// The result is a scale on each curve's features. Training is then an ordinary fit, with its ordinary proof.
package smoothing

import (
	"math"

	"localsgd/internal/data/load"
	"localsgd/internal/data/spline"
	"localsgd/internal/objective/loss"
	"localsgd/kernels"
)

// Problem is what the search needs.
type Problem struct {
	*load.Sample
	// Shapes has that of each of the sample's columns.
	Shapes []spline.Shape
	Loss   loss.Loss
	// FindsDelta says that the loss is Huber's, and its delta not yet known.
	FindsDelta bool
	Intercept  bool
	// ForErrors leaves the features that belong to no curve next to unpenalised, and a curve all its levels.
	ForErrors bool
	Tier      kernels.Tier
	Threads   int
}

// Result has penalties in the terms of --l2, for all the training rows.
type Result struct {
	Columns []Column
	// L2 is that of the features that belong to no curve. It is a guess if there are too many of them, and Wide is then set.
	L2   float64
	Wide bool
}

// Column is one of the sample's.
type Column struct {
	// Curve is nil if the column stays a line. Its scale is 1, and L2 is the penalty on its weights.
	Curve *spline.Curve
	L2    float64
	// Freedom is the effective number of the curve's weights in the sample, for one output.
	Freedom float64
}

// MostClasses is the limit for softmax, where a curve has weights for each class and the work grows with their cube.
const MostClasses = 64

const (
	// widestLines is the most weights outside the curves that are fitted with them, and widestGroup the most of curves fitted together.
	widestLines, widestGroup = 512, 512
	// curveSize is about the number of a curve's features.
	curveSize = 16
)

// Rows is the size of the sample for so many smooth columns, in a model of some features and outputs whose mean row has so many values.
//
// A curve that the most rows do not show is worth under 0.01% of the loss. Fewer are taken where those would cost more than
// a fraction of a second for each Hessian, or some hundred megabytes.
func Rows(columns, features, outputs int, values float64) int {
	const most, fewest, products, numbers = 1 << 15, 1 << 12, 1 << 33, 1 << 24
	unknowns := float64(curveSize * columns * outputs)
	groups := math.Ceil(max(1, unknowns/widestGroup))
	each := unknowns/groups + float64(min(features*outputs, widestLines))
	affordable := min(products/(groups*each*each), numbers/(groups*values+float64(curveSize*columns)))
	return int(max(fewest, min(most, affordable)))
}

// Choose finds the penalties.
func Choose(p Problem) (*Result, error) {
	s, err := newSearch(p)
	if err != nil {
		return nil, err
	}
	s.run()
	return s.result(), nil
}
