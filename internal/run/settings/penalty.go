package settings

import (
	"fmt"
	"slices"
	"strings"

	"localsgd/fit/config"
	"localsgd/internal/solver/crossval"
	"localsgd/internal/sys/fault"
)

// cv asks for a penalty to be chosen from a range that the data decides, and auto for a good l2 at the least cost.
const cv, auto = "cv", "auto"

// automaticFolds are those that the rows are put in for auto, which holds out as few of them as it needs.
const automaticFolds = 10

// PerRow is the L2 penalty of scikit-learn's C=1: one over the training rows' total weight.
const PerRow = "1/rows"

// L2For is the L2 penalty for training rows of a total weight, unless it is to be chosen.
func (v *Values) L2For(totalWeight float64) float64 {
	if v.L2 == PerRow {
		return 1 / totalWeight
	}
	return Number(v.L2)
}

// parsePenalty takes a number, auto, cv, 1/rows, or a list of numbers, which it puts in falling order.
func parsePenalty(text string) (string, error) {
	const most = 1000
	if text == auto || text == cv || text == PerRow {
		return text, nil
	}
	var values []float64
	for word := range strings.SplitSeq(text, ",") {
		value, err := NonNegative.Parse(strings.TrimSpace(word))
		if err != nil {
			return "", fmt.Errorf("%w, several with commas between, or cv", err)
		}
		// 0,5 may be a half.
		word = strings.TrimSpace(word)
		if strings.Count(text, ",") == 1 && strings.HasPrefix(text, "0,") && word != "0" && strings.Trim(word, "0123456789") == "" {
			return "", fmt.Errorf("write 0.%s for a fraction, or %s,0 for a list", word, word)
		}
		values = append(values, max(0, value)) // not -0
	}
	if len(values) > most {
		return "", fmt.Errorf("list at most %d values", most)
	}
	slices.Sort(values)
	var words []string
	for _, value := range slices.Backward(slices.Compact(values)) {
		words = append(words, fmt.Sprintf("%g", value))
	}
	return strings.Join(words, ","), nil
}

// penalties lists the values of a penalty, which for cv and auto are none.
func penalties(value config.Value) (values []float64) {
	if value == cv || value == auto {
		return nil
	}
	for word := range strings.SplitSeq(string(value), ",") {
		values = append(values, Number(word))
	}
	return values
}

// MayLackPenalty reports whether the fit, or one of a cross-validation's, has no penalty at all.
func (v *Values) MayLackPenalty() bool {
	return v.LacksRidge() && slices.Contains(penalties(v.L1), 0)
}

// L2WasChosenWithCurves reports whether loading has put a number in the place of auto.
func (v *Values) L2WasChosenWithCurves() bool { return v.Text("l2") == auto && v.L2 != auto }

// LacksRidge reports whether the fit, or one of a cross-validation's, has no penalty on the squared weights.
func (v *Values) LacksRidge() bool {
	return v.Anchor == 0 && v.L2 != PerRow && slices.Contains(penalties(v.L2), 0)
}

// CrossValidation is the search for the penalties, or nil if each is one number.
func (v *Values) CrossValidation() *crossval.Plan {
	plan := &crossval.Plan{Folds: v.Folds, Metric: crossval.Metric(v.Metric), L1: penalties(v.L1), L2: penalties(v.L2)}
	if len(plan.L1) == 1 && len(plan.L2) == 1 {
		return nil
	}
	plan.Automatic, plan.Grouped, plan.Released = v.L2 == auto && len(plan.L1) == 1, v.Group != "", v.DataRules != 0 && v.L2 != auto
	plan.InTime = v.Time != ""
	if plan.Automatic {
		plan.Folds = automaticFolds
	} else {
		plan.Proven = v.Given("tol")
	}
	return plan
}

// chooseObjective gives the defaults that depend on the method and on the other penalties.
func (v *Values) chooseObjective() {
	for _, s := range All {
		switch {
		case v.Given(s.Name):
		case s.SGDDefault != "" && (v.Method != Newton || v.FixedObjective && s.Name != "tol"):
			v.useDefault(s, s.SGDDefault)
		case s.Name == "l2" && (v.L1 != "0" || v.Anchor > 0 || v.StdErrors) && (len(v.Smooth) == 0 || v.Anchor > 0):
			v.useDefault(s, "0")
		}
	}
}

// checkCrossValidation needs the method to be settled.
func (v *Values) checkCrossValidation() error {
	plan := v.CrossValidation()
	switch {
	case v.L1 == PerRow || v.L1 == auto:
		return fault.Input("only --l2 can be %s; give --l1 a number, or cv", v.L1)
	case v.L1 != "0" && v.Method != Newton:
		return NeedsNewton("--l1")
	case len(v.Smooth) > 0 && v.LacksRidge():
		return fault.Input("--smooth needs an --l2 above 0, which is what keeps a curve smooth; leave out --l2, or give a small one")
	case v.L2 == auto && len(v.Smooth) > 0 && v.Init == "" && len(plan.L1) != 1: // the curves bring their l2, and leave one search
	case v.L2 == auto && len(plan.L1) != 1:
		return fault.Input("--l2 auto needs one value of --l1; to search both, give each a list, or one of them cv")
	case plan == nil || plan.Automatic:
		for _, name := range []string{"folds", "metric"} {
			if v.Given(name) {
				return fault.Input("--%s belongs to cross-validation; add --l2 cv or --l1 cv, or leave it out", name)
			}
		}
	case v.Method != Newton:
		return NeedsNewton("cross-validation")
	case len(plan.L1)+len(plan.L2) == 0:
		return fault.Input("only one of --l1 and --l2 can be cv; give the other a value or a list, as in --l1 cv --l2 0,1e-4,1e-2")
	}
	return nil
}
