// Package loss holds the losses, one file a kind. A new one is a file, and a line in the list of kinds.
package loss

import (
	"fmt"
	"math"
	"slices"

	"localsgd/internal/data/schema"
)

// kinds lists the losses. The first of each task is that task's default.
var kinds = []kind{
	{Squared, schema.Regression, "", newSquared},
	{Logistic, schema.Binary, "", newLogistic},
	{Softmax, schema.Multiclass, "", newSoftmax},
	{SquaredHinge, schema.Binary, "", newSquaredHinge},
	{Hinge, schema.Binary, "", newHinge},
	{Quantile, schema.Regression, Quantile, newQuantile},
	{Huber, schema.Regression, HuberDelta, newHuber},
	{Poisson, schema.Regression, "", newPoisson},
	{Gamma, schema.Regression, "", newGamma},
	{Tweedie, schema.Regression, TweediePower, newTweedie},
}

type kind struct {
	// name is as flags and model files spell it.
	name string
	task schema.Task
	// parameter names the flag that gives [Options.Parameter], if the loss takes one.
	parameter string
	new       func(Options) Loss
}

// CrossEntropy is no kind of its own. It asks for [Logistic] if there are two labels, and for [Softmax] if there are more.
const CrossEntropy = "cross-entropy"

// Options complete a loss. Each loss reads only those that it needs.
type Options struct {
	Classes int
	// Parameter is the value of the flag that [ParameterOf] names.
	Parameter float64
	// Link is that of the data's schema. It tells the logistic loss of fractions from that of classes.
	Link schema.Link
}

// Function is a convex function of a row's scores and its label. Most kinds need only be a [Scalar].
type Function interface {
	// Outputs is the number of scores that a row has.
	Outputs() int
	Value(scores []float64, label float64) float64
	// Gradient replaces the scores by the derivative in each.
	Gradient(scores []float64, label float64)
	// Slope and Curvature are the two derivatives of a loss with one output.
	Slope(score, label float64) float64
	Curvature(score, label float64) float64
	// Derivatives fills in a batch, and returns the sum of its weighted losses.
	Derivatives(b *Batch) float64
}

// Loss is a function, with all else that training and theory know of it.
// Other packages ask for a property, and never for a name.
type Loss struct {
	Function
	Name string
	Task schema.Task
	// Response has the link that turns a regression's score into its prediction, and the range of its labels.
	schema.Response
	// Power is that of the mean to which a label's variance is in proportion, under a log link.
	Power float64
	// Kink is set for a loss that has no derivative at the label, and Quantile for one whose scores predict that of the labels.
	Kink     *Kink
	Quantile float64
	// LogOdds says that the scores are log-odds. A change of 1 in a score then
	// means the same on any data; other scores are in the label's units.
	LogOdds bool
	Bounds
	// BestIntercept turns the mean label, or each class's share, into the intercepts
	// for a model without weights. Every share counts as larger by smoothing.
	BestIntercept func(means []float64, smoothing float64)
}

// Bounds hold for any scores and label. Each is infinite where there is none.
type Bounds struct {
	// These bound the squared length of the gradient in the scores, and the second and third derivatives.
	MaxSquaredSlope, MaxCurvature, MaxThird float64
}

var unbounded = math.Inf(1)

func meanLabel([]float64, float64) {}

// Names lists the losses.
func Names() (names []string) {
	for _, k := range kinds {
		names = append(names, k.name)
	}
	return names
}

// kindOf returns the zero kind for a name that is no loss.
func kindOf(name string) kind {
	if i := slices.Index(Names(), name); i >= 0 {
		return kinds[i]
	}
	return kind{}
}

// New returns the loss of a name, which must be one of [Names].
func New(name string, o Options) Loss {
	k := kindOf(name)
	if k.new == nil {
		panic(fmt.Sprintf("loss: there is no loss %q", name))
	}
	l := k.new(o)
	l.Name, l.Task = name, TaskFor(name, o.Link)
	return l
}

// ParameterOf names the flag that gives a loss its parameter, or is empty.
func ParameterOf(name string) string { return kindOf(name).parameter }

// TaskOf is the kind of label that a loss needs, or empty for a name that is no loss.
func TaskOf(name string) schema.Task { return kindOf(name).task }

// TaskFor is [TaskOf] for data whose link is settled.
func TaskFor(name string, link schema.Link) schema.Task {
	if name == Logistic && link == schema.LogitLink {
		return schema.Regression
	}
	return TaskOf(name)
}

// ResponseOf is how a loss treats labels that are quantities. The name need not be a loss's.
func ResponseOf(name string, parameter float64) schema.Response {
	if TaskOf(name) == "" {
		return schema.Response{}
	}
	return New(name, Options{Parameter: parameter, Link: schema.LogitLink}).Response
}

// HasKink reports whether a name is that of a loss with a [Kink].
func HasKink(name string) bool { return TaskOf(name) != "" && New(name, Options{}).Kink != nil }

// Default names the usual loss for a task.
func Default(task schema.Task) string {
	return kinds[slices.IndexFunc(kinds, func(k kind) bool { return k.task == task })].name
}

// Quadratic reports whether the second derivative is the same everywhere.
func (l Loss) Quadratic() bool { return l.MaxThird == 0 }

// Likelihood reports whether the loss is half the deviance of a distribution of the labels.
func (l Loss) Likelihood() bool { return l.Quadratic() || l.LogOdds || l.Link != "" }

// BoundedSlope reports whether the gradient stays bounded however wrong a score is.
func (l Loss) BoundedSlope() bool { return !math.IsInf(l.MaxSquaredSlope, 1) }

// ScaledSlopeGap bounds what it adds to a duality gap to multiply the rows' slopes by a
// scale in [0, 1], given the rows' mean loss and odds.
//
// By convexity that is at most 1-scale of the loss. For classes it is a Kullback-Leibler
// divergence, which the chi-squared one bounds.
func (l Loss) ScaledSlopeGap(scale, loss, odds float64) float64 {
	switch short := 1 - scale; {
	case short == 0:
		return 0
	case l.Quadratic():
		return short * short * loss
	case l.LogOdds && l.Task != schema.Regression:
		return short * min(loss, short*odds)
	default:
		return short * loss
	}
}
