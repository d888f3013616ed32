package sgd

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"localsgd/internal/solver/sgd/round"
	"localsgd/internal/sys/fault"
)

// Decay says how the step size eta falls with a worker's step j = 1, 2, ...
// The zero value keeps it constant.
type Decay struct {
	// Power gives eta/j^Power.
	Power float64
	// Inverse gives min(eta, 1/(Mu*j)). A Mu of 0 stands for the problem's convexity.
	Inverse bool
	Mu      float64
}

// ParseDecay reads constant, sqrt, inverse, inverse:MU or power:ALPHA.
func ParseDecay(text string) (Decay, error) {
	name, argument, _ := strings.Cut(text, ":")
	value, err := strconv.ParseFloat(argument, 64)
	switch {
	case text == "constant":
		return Decay{}, nil
	case text == "sqrt":
		return Decay{Power: 0.5}, nil
	case text == "inverse":
		return Decay{Inverse: true}, nil
	case name == "inverse" && err == nil && value > 0 && !math.IsInf(value, 0):
		return Decay{Inverse: true, Mu: value}, nil
	case name == "power" && err == nil && value >= 0 && value <= 1:
		return Decay{Power: value}, nil
	}
	return Decay{}, errors.New("use constant, sqrt, inverse, inverse:MU with MU above 0, or power:ALPHA with ALPHA from 0 to 1")
}

// Resolve fills in the mu of an inverse decay that names none.
func (d *Decay) Resolve(facts round.Facts) error {
	if !d.Inverse || d.Mu > 0 {
		return nil
	}
	if d.Mu = facts.Convexity; d.Mu == 0 {
		return fault.Input("--decay inverse is min(step, 1/(mu j)), and no mu is known with --l2 0 or with an intercept, " +
			"which is not penalised; give inverse:MU, such as the mu that localsgd theory prints, or --no-intercept")
	}
	return nil
}

// Rate is the size of step j.
func (d Decay) Rate(eta float64, j int64) float64 {
	switch {
	case d.Inverse:
		return min(eta, 1/(d.Mu*float64(j)))
	case d.Power == 0:
		return eta
	case d.Power == 0.5:
		return eta / math.Sqrt(float64(j))
	default:
		return eta * math.Pow(float64(j), -d.Power)
	}
}

// Sum adds up the sizes of the steps after from, up to to.
func (d Decay) Sum(eta float64, from, to int64) (sum float64) {
	if d == (Decay{}) {
		return eta * float64(to-from)
	}
	for j := from + 1; j <= to; j++ {
		sum += d.Rate(eta, j)
	}
	return sum
}

// Fill writes the sizes of the steps that follow the first done.
func (d Decay) Fill(rates []float64, eta float64, done int64) {
	if d == (Decay{}) {
		for i := range rates {
			rates[i] = eta
		}
		return
	}
	for i := range rates {
		rates[i] = d.Rate(eta, done+int64(i)+1)
	}
}
