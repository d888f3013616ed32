package kernels

import (
	"math"
	"slices"

	"localsgd/internal/objective/loss/deviance"
)

// Loss is a function of a row's scores and its label. The zero value is [Squared].
type Loss struct {
	kind    lossKind
	delta   float64 // or Tweedie's power
	classes int
}

type lossKind int

const (
	squared lossKind = iota
	logistic
	squaredHinge
	huber
	softmax
	tweedie
	binomial
)

// Squared is (z-y)^2/2.
func Squared() Loss { return Loss{kind: squared} }

// Logistic is log(1+exp(-yz)), for labels -1 and +1.
func Logistic() Loss { return Loss{kind: logistic} }

// SquaredHinge is max(0, 1-yz)^2, for labels -1 and +1.
func SquaredHinge() Loss { return Loss{kind: squaredHinge} }

// Huber is (z-y)^2/2 within delta of the label, and linear beyond.
func Huber(delta float64) Loss { return Loss{kind: huber, delta: delta} }

// Tweedie is half the unit deviance of a mean exp(z), for a power from 1 (Poisson) to 2
// (gamma). Labels are above 0, or 0 with a power below 2. Its curvature has no bound.
func Tweedie(power float64) Loss {
	if !(power >= 1 && power <= 2) {
		panic("kernels: Tweedie's power must be from 1 to 2")
	}
	return Loss{kind: tweedie, delta: power}
}

// Binomial is half the unit deviance of a mean 1/(1+exp(-z)), for labels from 0 to 1.
func Binomial() Loss { return Loss{kind: binomial} }

// Softmax is log(sum_k exp(z_k)) - z_y, for labels 0 to classes-1.
func Softmax(classes int) Loss {
	if classes < 2 {
		panic("kernels: softmax needs at least two classes")
	}
	return Loss{kind: softmax, classes: classes}
}

// Outputs is the number of scores that a row has.
func (l Loss) Outputs() int { return max(1, l.classes) }

// Curvature bounds the second derivative in the scores.
func (l Loss) Curvature() float64 {
	switch l.kind {
	case logistic, binomial:
		return 0.25
	case tweedie:
		return math.Inf(1)
	case squaredHinge:
		return 2
	case softmax:
		return 0.5
	case squared, huber:
	}
	return 1
}

// Value is the loss of a row's scores.
func (l Loss) Value(scores []float64, label float64) float64 {
	z := scores[0]
	switch l.kind {
	case logistic:
		margin := label * z
		return max(-margin, 0) + math.Log1p(exp(-math.Abs(margin)))
	case squaredHinge:
		shortfall := max(0, 1-label*z)
		return shortfall * shortfall
	case huber:
		slope := l.Slope(z, label)
		return slope * (z - label - slope/2)
	case softmax:
		top, sum := slices.Max(scores), 0.0
		for _, score := range scores {
			sum += exp(score - top)
		}
		return top + math.Log(sum) - scores[int(label)]
	case tweedie, binomial:
		value, _, _ := l.deviance(z, label)
		return value
	case squared:
	}
	return (z - label) * (z - label) / 2
}

// Gradient replaces a row's scores by the derivative of the loss in each.
func (l Loss) Gradient(scores []float64, label float64) {
	if l.kind != softmax {
		scores[0] = l.Slope(scores[0], label)
		return
	}
	top, sum := slices.Max(scores), 0.0
	for k, score := range scores {
		scores[k] = exp(score - top)
		sum += scores[k]
	}
	inverse := 1 / sum
	for k := range scores {
		scores[k] *= inverse
	}
	scores[int(label)]--
}

// Derivatives is [Loss.Gradient], and also writes the second derivative to second,
// which is as long as scores. For softmax it writes the probabilities p, from
// which the Hessian in the scores is diag(p) - pp'.
func (l Loss) Derivatives(scores, second []float64, label float64) {
	z := scores[0]
	l.Gradient(scores, label)
	slope := math.Abs(scores[0])
	switch l.kind {
	case squared:
		second[0] = 1
	case logistic:
		second[0] = slope * (1 - slope)
	case squaredHinge:
		second[0] = 0
		if slope > 0 {
			second[0] = 2
		}
	case huber:
		second[0] = 0
		if math.Abs(z-label) <= l.delta {
			second[0] = 1
		}
	case softmax:
		copy(second, scores)
		second[int(label)]++
	case tweedie, binomial:
		_, _, second[0] = l.deviance(z, label)
	}
}

// Slope is the derivative of a one-output loss.
func (l *Loss) Slope(z, label float64) float64 {
	switch l.kind {
	case logistic:
		return -label / (1 + exp(label*z))
	case squaredHinge:
		return -2 * label * max(0, 1-label*z)
	case huber:
		return max(-l.delta, min(l.delta, z-label))
	case tweedie, binomial:
		_, slope, _ := l.deviance(z, label)
		return slope
	case squared, softmax: // softmax has many outputs, and never comes here
	}
	return z - label
}

func (l *Loss) deviance(z, label float64) (value, slope, curvature float64) {
	if l.kind == binomial {
		return deviance.Binomial(z, label)
	}
	return deviance.Tweedie(l.delta, z, label)
}
