package load

import (
	"strconv"

	"localsgd/internal/data/scale"
	"localsgd/internal/data/schema"
)

// review looks for signs that the data was not read as the user meant. It changes nothing.
// All ranks call it together.
func (l *loader) review(staged *stage, s *schema.Schema) {
	if l.HuberDelta > 0 && s.Task == schema.Regression {
		l.checkHuberDelta(staged)
	}
}

// checkHuberDelta warns if nearly every residual will be past the delta. No row can then
// pull harder than the delta, and the penalty keeps the weights far too small.
func (l *loader) checkHuberDelta(staged *stage) {
	const farRatio, deltaShare = 100, 0.5
	if spread := scale.LabelSpread(&staged.Stage); spread > farRatio*l.HuberDelta {
		suggested, _ := strconv.ParseFloat(strconv.FormatFloat(deltaShare*spread, 'g', 1, 64), 64)
		l.warn("the labels vary by about %.0f and --huber-delta is %g, in the same units, so the penalty may swamp the loss; "+
			"try --huber-delta %s",
			spread, l.HuberDelta, strconv.FormatFloat(suggested, 'f', -1, 64))
	}
}
