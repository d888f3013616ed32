package control

import "math"

// History is the objective at each check, from step 0 on.
type History []Check

// Check is the objective after some steps.
type Check struct {
	Steps     int64
	Objective float64
}

func (h History) lowest() float64 {
	low := math.Inf(1)
	for _, c := range h {
		low = min(low, c.Objective)
	}
	return low
}

// at interpolates the objective on a log axis of steps.
func (h History) at(steps float64) float64 {
	for i := len(h) - 1; i > 1; i-- {
		if a, b := h[i-1], h[i]; float64(a.Steps) <= steps {
			return a.Objective + (b.Objective-a.Objective)*math.Log(steps/float64(a.Steps))/math.Log(float64(b.Steps)/float64(a.Steps))
		}
	}
	return h[0].Objective
}

// trend says how far the objective has fallen, as a share of itself.
type trend struct {
	// progress is the decrease over the last half of the steps, and earlier over the quarter before.
	progress, earlier float64
	// gain is the decrease since the last check, which was some doublings of the steps ago.
	gain, doublings float64
}

func (h History) trend(scale float64) trend {
	now, before := h[len(h)-1], h[len(h)-2]
	steps := float64(now.Steps)
	return trend{
		progress: (h.at(steps/2) - now.Objective) / scale, earlier: (h.at(steps/4) - h.at(steps/2)) / scale,
		gain: (before.Objective - now.Objective) / scale, doublings: math.Log2(steps / float64(before.Steps)),
	}
}

// excess estimates the decrease that is still to come.
//
// reach is the penalty times the sum of the steps. No direction is flatter than
// the penalty, so at a reach of 1 every direction is on its way, and until then
// each doubling of the steps may gain nearly as much as the last. After that the
// gains shrink at least as 1/k does, and if faster, their geometric series says so.
func (t trend) excess(reach float64) float64 {
	series := 1.0
	if ratio := t.progress / t.earlier; t.progress > 0 && ratio > 0 && ratio < 0.5 {
		series = max(leastSeries, ratio/(1-ratio))
	}
	return math.Abs(t.progress) * max(series, min(mostDoublings, -math.Log2(reach)-headStart))
}
