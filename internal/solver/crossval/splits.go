package crossval

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/sys/fault"
)

// Census is the weight of all ranks' rows in each fold and stratum. The strata are the classes. For
// quantities stratum 1 has the labels that a fit cannot do without: under a log link those above 0, and otherwise all.
type Census struct {
	// Weights has the strata of the first fold, and then those of the next.
	Weights []float64
	Strata  int
	Classes bool
}

// Split divides the rows for one fit.
type Split struct {
	// Weight is that of the rows that are held out.
	Weight float64

	fold   int
	inTime bool
	// unseen marks the strata that the other folds lack, so that no penalty could predict their rows.
	unseen []bool
	factor float64
}

// Holds reports whether the fit is measured on the rows of a fold and stratum.
func (s *Split) Holds(fold, stratum int) bool { return fold == s.fold && !s.unseen[stratum] }

// Factor multiplies the weights of those rows in the fit. It keeps the mean of all weights.
func (s *Split) Factor(fold, stratum int) float64 {
	if s.Holds(fold, stratum) || s.inTime && fold >= s.fold {
		return 0
	}
	return s.factor
}

func (c Census) of(fold int) []float64 { return c.Weights[fold*c.Strata:][:c.Strata] }

// sum adds up some folds, stratum by stratum.
func (c Census) sum(counts func(fold int) bool) []float64 {
	sums := make([]float64, c.Strata)
	for fold := range len(c.Weights) / c.Strata {
		if counts(fold) {
			floats.Add(sums, c.of(fold))
		}
	}
	return sums
}

// Telling is the share of the rows that count as evidence: where one outcome is nearly all, twice the others.
func (c Census) Telling() float64 {
	all := c.sum(func(int) bool { return true })
	commonest := all[0]
	if c.Classes {
		commonest = floats.Max(all)
	}
	return min(1, 2*(1-commonest/floats.Sum(all)))
}

func present(strata []float64) int {
	return floats.Count(func(w float64) bool { return w > 0 }, strata)
}

// split reports whether the training rows have anything to learn from.
func (c Census) split(plan Plan, fold int) (s Split, learns bool) {
	s = Split{fold: fold, inTime: plan.InTime, unseen: make([]bool, c.Strata), factor: 1}
	training := c.sum(func(other int) bool { return other < fold || other > fold && !plan.InTime })
	kept := 0.0
	for stratum, weight := range c.of(fold) {
		s.unseen[stratum] = c.Classes && training[stratum] == 0 && !plan.Released
		if s.Holds(fold, stratum) {
			s.Weight += weight
		}
		kept += training[stratum] + weight*s.Factor(fold, stratum)
	}
	s.factor = floats.Sum(c.Weights) / kept
	if c.Classes {
		return s, present(training) > one(c.Strata == 2 || !plan.Released)
	}
	return s, training[1] > 0
}

// Splits lists those that a search goes through, the latest first if they are in time. An automatic one takes
// as many as it needs of those that are of use, which may be none. Any other is refused unless all are.
func (c Census) Splits(plan Plan, shape Shape) (splits []Split, err error) {
	const advice = "use fewer --folds or another --group, or more data"
	for fold := one(plan.InTime); fold < plan.RowFolds(); fold++ {
		split, learns := c.split(plan, fold)
		switch {
		case plan.InTime && (!learns || split.Weight == 0), plan.Automatic && learns && split.Weight == 0:
			continue
		case plan.Automatic && !learns: // the other folds would hold out one outcome alone
			return nil, nil
		case !learns && c.Classes:
			return nil, fault.Input("fold %d holds every row of a class, so the other folds have nothing to learn from; %s", fold+1, advice)
		case !learns:
			return nil, fault.Input("fold %d holds every label above 0, so the other folds have nothing to learn from; %s", fold+1, advice)
		case split.Weight == 0:
			return nil, fault.Input("fold %d holds only classes that the other folds lack; %s", fold+1, advice)
		case c.Strata == 2 && plan.Metric == AUC && present(c.of(fold)) < 2:
			return nil, fault.Input("fold %d holds only one class, so it has no AUC; leave out --metric, or %s", fold+1, advice)
		}
		splits = append(splits, split)
	}
	if plan.InTime {
		slices.Reverse(splits)
	}
	switch {
	case plan.Automatic && plan.InTime: // a fit on fewer than half the rows would want another penalty
		return splits[:min((len(splits)+1)/2, shape.automaticFolds(plan))], nil
	case plan.Automatic:
		return splits[:min(len(splits), shape.automaticFolds(plan))], nil
	case len(splits) == 0:
		return nil, fault.Input("the rows before the last --time have nothing to learn from, so no later ones can be held out; " +
			"choose another column, or leave it out")
	}
	return splits, nil
}
