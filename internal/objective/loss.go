// Package objective defines what training minimises: the table of losses, and
// the passes over all rows that give the objective's value and derivatives.
package objective

import (
	"fmt"
	"math"
	"slices"

	"localsgd/internal/data/schema"
	"localsgd/kernels"
)

// The names of the losses, as flags and model files spell them.
const (
	Squared      = "squared"
	Logistic     = "logistic"
	Softmax      = "softmax"
	SquaredHinge = "squared-hinge"
	Huber        = "huber"
	Poisson      = "poisson"
	Gamma        = "gamma"
	Tweedie      = "tweedie"
)

// CrossEntropy is no loss of the table. It asks for [Logistic] if there are two labels, and for [Softmax] if there are more.
const CrossEntropy = "cross-entropy"

// Parameters complete a loss. Each loss reads only those that it needs.
type Parameters struct {
	Classes      int
	HuberDelta   float64
	TweediePower float64
	// Link is that of the data's schema. It tells the logistic loss of fractions from that of classes.
	Link schema.Link
}

// Loss is a kernel's loss, with all else that training and theory know of it.
// Other packages ask for a property, and never for a name.
type Loss struct {
	kernels.Loss
	Name string
	Task schema.Task
	// Link turns a regression's score into its prediction. Under a log link, a label's variance
	// is in proportion to its mean to this Power.
	Link  schema.Link
	Power float64
	// LogOdds says that the scores are log-odds. A change of 1 in a score then
	// means the same on any data; other scores are in the label's units.
	LogOdds bool
	// MaxSquaredSlope bounds the squared length of the gradient in the scores, and
	// MaxThird the third derivative. Each is infinite where there is no bound.
	MaxSquaredSlope, MaxThird float64
	// BestIntercept turns the mean label, or each class's share, into the intercepts
	// for a model without weights. Every share counts as larger by smoothing.
	BestIntercept func(means []float64, smoothing float64)

	derivatives derivativesFunc
}

// definition is a row of the table. The linter makes each row state every field.
type definition struct {
	name            string
	task            schema.Task
	kernel          func(Parameters) kernels.Loss
	logOdds         bool
	maxSquaredSlope func(Parameters) float64
	maxThird        float64
	bestIntercept   func(means []float64, smoothing float64)
	// derivatives is rowByRow, or a faster form of it.
	derivatives derivativesFunc
	// power is nil unless the link is the logarithm.
	power func(Parameters) float64
}

// losses is the table. The first loss of each task is that task's default.
var losses = []definition{
	{
		name: Squared, task: schema.Regression, kernel: always(kernels.Squared()), logOdds: false,
		maxSquaredSlope: always(math.Inf(1)), maxThird: 0, bestIntercept: meanLabel, derivatives: squaredBatch, power: nil,
	},
	{
		name: Logistic, task: schema.Binary, kernel: always(kernels.Logistic()), logOdds: true,
		maxSquaredSlope: always(1.0), maxThird: logisticThird, bestIntercept: logOdds, derivatives: logisticBatch, power: nil,
	},
	{
		name: Softmax, task: schema.Multiclass, kernel: func(p Parameters) kernels.Loss { return kernels.Softmax(p.Classes) }, logOdds: true,
		// The third derivative is a third central moment of scores that span at most sqrt(2) times their length.
		maxSquaredSlope: always(2.0), maxThird: logisticThird * (2 * math.Sqrt2), bestIntercept: logShares, derivatives: softmaxBatch, power: nil,
	},
	{
		name: SquaredHinge, task: schema.Binary, kernel: always(kernels.SquaredHinge()), logOdds: false,
		maxSquaredSlope: always(math.Inf(1)), maxThird: math.Inf(1), bestIntercept: meanLabel, derivatives: rowByRow, power: nil,
	},
	{
		name: Huber, task: schema.Regression, kernel: func(p Parameters) kernels.Loss { return kernels.Huber(p.HuberDelta) }, logOdds: false,
		// The mean is the best intercept only if no label lies in the linear part. It serves as a start.
		maxSquaredSlope: func(p Parameters) float64 { return p.HuberDelta * p.HuberDelta }, maxThird: math.Inf(1), bestIntercept: meanLabel, derivatives: huberBatch, power: nil,
	},
	tweedie(Poisson, always(1.0)),
	tweedie(Gamma, always(2.0)),
	tweedie(Tweedie, func(p Parameters) float64 { return p.TweediePower }),
}

var logisticThird = 1 / (6 * math.Sqrt(3))

func always[T any](value T) func(Parameters) T { return func(Parameters) T { return value } }

func meanLabel([]float64, float64) {}

func logOdds(means []float64, smoothing float64) {
	means[0] = math.Log((1 + means[0] + smoothing) / (1 - means[0] + smoothing))
}

func logShares(shares []float64, smoothing float64) {
	for class, share := range shares {
		shares[class] = math.Log((share + smoothing) * float64(len(shares)))
	}
}

// LossNames lists the losses.
func LossNames() (names []string) {
	for _, d := range losses {
		names = append(names, d.name)
	}
	return names
}

// TaskOf is the kind of label that a loss needs, or empty for a name that is no loss.
func TaskOf(name string) schema.Task {
	if i := slices.Index(LossNames(), name); i >= 0 {
		return losses[i].task
	}
	return ""
}

// TaskFor is [TaskOf] for data whose link is settled.
func TaskFor(name string, link schema.Link) schema.Task {
	if name == Logistic && link == schema.LogitLink {
		return schema.Regression
	}
	return TaskOf(name)
}

// DefaultLoss names the usual loss for a task.
func DefaultLoss(task schema.Task) string {
	return losses[slices.IndexFunc(losses, func(d definition) bool { return d.task == task })].name
}

// NewLoss returns the loss of a name, which must be one of [LossNames].
func NewLoss(name string, p Parameters) Loss {
	i := slices.Index(LossNames(), name)
	if i < 0 {
		panic(fmt.Sprintf("objective: there is no loss %q", name))
	}
	d := &losses[i]
	if TaskFor(name, p.Link) != d.task {
		d = &fractions
	}
	loss := Loss{
		Loss: d.kernel(p), Name: d.name, Task: d.task, LogOdds: d.logOdds,
		MaxSquaredSlope: d.maxSquaredSlope(p), MaxThird: d.maxThird, BestIntercept: d.bestIntercept, derivatives: d.derivatives,
	}
	if d.task == schema.Regression {
		loss.Link = ResponseOf(name, p).Link
	}
	if d.power != nil {
		loss.Power = d.power(p)
	}
	return loss
}

// Quadratic reports whether the second derivative is the same everywhere.
func (l Loss) Quadratic() bool { return l.MaxThird == 0 }

// Likelihood reports whether the loss is half the deviance of a distribution of the labels.
func (l Loss) Likelihood() bool { return l.Quadratic() || l.LogOdds || l.Link != "" }

// BoundedSlope reports whether the gradient stays bounded however wrong a score is.
func (l Loss) BoundedSlope() bool { return !math.IsInf(l.MaxSquaredSlope, 1) }
