package inference

import (
	"math"
	"slices"

	"localsgd/internal/scoring/effects"
)

// margins gives [Result.Margins], for intervals that reach so many standard errors.
func (a *analysis) margins(reach float64) func([][]effects.Summand) []float64 {
	return func(sums [][]effects.Summand) []float64 {
		forms := make([]form, len(sums))
		for i, sum := range sums {
			for _, s := range sum {
				forms[i] = append(forms[i], summand{s.Output*a.width + s.Feature, s.Factor * a.factor(s.Feature)})
			}
		}
		margins := a.variancesOf(forms)
		for i, variance := range margins {
			margins[i] = reach * math.Sqrt(max(0, variance))
			if slices.ContainsFunc(sums[i], func(s effects.Summand) bool { return a.withoutEstimate[s.Feature] }) {
				margins[i] = math.NaN()
			}
		}
		return margins
	}
}
