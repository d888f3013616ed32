// Package deviance holds the losses of generalised linear models: half the unit deviance
// of a label y at a score z, which is 0 where the mean is the label, with its first two
// derivatives in z.
//
// The textbook formulas subtract terms of the size of y log y to leave about 1/2, which
// for counts in the millions loses half the digits. These work from z - log y instead.
package deviance

import "math"

// Tweedie has a log link, and a variance of mean^power. The power is from 1, which is
// Poisson, to 2, which is gamma. The label is above 0, or is 0 with a power below 2.
func Tweedie(power, z, y float64) (value, slope, curvature float64) {
	up, down := 2-power, 1-power
	if y == 0 {
		e, rise, _ := exponential(up * z)
		if up*z > steepest {
			return (1 + rise) / up, 1 + rise, up * e
		}
		return e / up, e, up * e
	}
	logY := logarithm(y)
	t := z - logY
	switch power {
	case 1:
		e, rise, bend := exponential(t)
		return y * bend, y * rise, y * e
	case 2:
		e, rise, bend := exponential(-t)
		return bend, -rise, e
	}
	size := math.Exp(up * logY)
	eUp, riseUp, bendUp := exponential(up * t)
	eDown, riseDown, bendDown := exponential(down * t)
	return size * (bendUp/up - bendDown/down), size * (riseUp - riseDown), size * (up*eUp - down*eDown)
}

// steepest is the exponent past which the exponential goes on as a parabola. A trial step
// that overshoots then has a finite loss, which is still convex. No optimum is out there,
// since that loss is 1e130 times the label.
const steepest = 300

// exponential returns e^t, e^t - 1 and e^t - 1 - t, each to nearly full precision.
func exponential(t float64) (e, rise, bend float64) {
	switch {
	case math.Abs(t) < 0.125:
		bend = t * t * (1./2 + t*(1./6+t*(1./24+t*(1./120+t*(1./720+t*(1./5040+t*(1./40320+t*(1./362880+t*(1./3628800+t/39916800)))))))))
		return 1 + (t + bend), t + bend, bend
	case t > steepest:
		e, past := math.Exp(steepest), t-steepest
		return e, e * (1 + past), e * (1 + past + past*past/2)
	}
	e = math.Exp(t)
	return e, e - 1, e - 1 - t
}

// smallLogs spare most counts a logarithm.
var smallLogs = func() (logs [256]float64) {
	for k := range logs {
		logs[k] = math.Log(float64(k))
	}
	return logs
}()

func logarithm(y float64) float64 {
	if k := uint8(int64(y)); float64(k) == y {
		return smallLogs[k]
	}
	return math.Log(y)
}

// Binomial has a logit link, and a label from 0 to 1. At 0 and 1 it is the logistic loss.
func Binomial(z, y float64) (value, slope, curvature float64) {
	sign := 1.0
	if z > 0 { // by symmetry, work with the smaller probability, which keeps its digits
		z, y, sign = -z, 1-y, -1
	}
	e := math.Exp(z)
	p := e / (1 + e)
	slope, curvature = sign*(p-y), p/(1+e)
	if y == 0 || y == 1 {
		return math.Log1p(e) - y*z, slope, curvature
	}
	t := z - math.Log(y/(1-y))
	if math.Abs(t) > 30 {
		return math.Log1p(e) - y*z + y*math.Log(y) + (1-y)*math.Log1p(-y), slope, curvature
	}
	// The loss is log(1-y + y e^t) - y t, whose linear terms cancel here without rounding.
	_, _, bendUp := exponential((1 - y) * t)
	_, _, bendDown := exponential(-y * t)
	return math.Log1p(y*bendUp + (1-y)*bendDown), slope, curvature
}
