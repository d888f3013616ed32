package inference

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

func (a *analysis) warn(format string, args ...any) {
	a.Warnings = append(a.Warnings, fmt.Sprintf(format, args...))
}

func (a *analysis) warnUnfinished(separable bool) {
	a.Covariance, a.Distribution = "", ""
	switch {
	case separable:
		a.warn("there are no standard errors, since the classes separate and the coefficients have no optimum")
	case !a.Loss.Likelihood():
		a.warn("there are no standard errors, since too few rows lie where the %s loss is curved; "+
			"try a larger --l2 or, for the Huber loss, a larger --huber-delta", a.Loss.Name)
	default:
		a.warn("there are no standard errors, since Newton's method found no optimum with a Hessian that can be inverted; " +
			"some features may predict their rows perfectly. Leave those out, or give a larger --l2")
	}
}

// explain says what the table alone would hide.
func (a *analysis) explain() {
	const fewClusters = 30
	if a.Clusters >= 2 && a.Clusters < fewClusters {
		a.warn("--group gives only %d clusters, and with fewer than about %d the errors tend to be too small", a.Clusters, fewClusters)
	}
	if a.L2 > 0 && !a.FreeLines {
		errors := "so the standard errors are those of a Bayesian fit that takes the penalty for its prior"
		if slices.Contains([]string{Sandwich, Robust, Cluster}, a.Covariance) {
			errors = "and the standard errors leave out that bias"
		}
		a.warn("--l2 %g shrinks the coefficients towards 0, %s. "+
			"The p-values are not valid tests, and the intervals need not cover the true values 95%% of the time; "+
			"leave out --l2 for the usual ones", a.L2, errors)
	}
	if collinear := a.describeCollinear(); collinear != "" && a.L2 > 0 {
		a.warn("collinear columns: %s. Only the penalty divides the weight between them", collinear)
	} else if collinear != "" {
		a.warn("collinear columns: %s. Each is left out of the fit, and has no standard error", collinear)
	}
	if len(a.Unbounded) > 0 {
		a.warn("no finite estimate for %s: some rows are predicted perfectly, as when all of a category have one label. "+
			"Those coefficients are arbitrary and have no standard error; the others stand. "+
			"Merge the categories, or give --l2 a value above 0", list(a.Unbounded))
	}
}

// describeCollinear also sets Collinear.
func (a *analysis) describeCollinear() string {
	const shown = 5
	var parts []string
	name, seen := a.Schema.FeatureNamer(), make([]bool, a.width)
	for _, t := range a.terms {
		if !a.dependent[t.feature] || seen[t.feature] || a.isSpareLevel(t.feature) {
			continue
		}
		a.Collinear, seen[t.feature] = append(a.Collinear, t.name), true
		if len(parts) == shown {
			continue
		}
		var partners []string
		for _, partner := range a.partners(t.feature) {
			partners = append(partners, name(partner))
		}
		if partners == nil {
			parts = append(parts, fmt.Sprintf("%q is constant", t.name))
		} else {
			parts = append(parts, fmt.Sprintf("%q follows from %s", t.name, list(partners)))
		}
	}
	if more := len(a.Collinear) - shown; more > 0 {
		parts = append(parts, fmt.Sprintf("summary.json names %d more", more))
	}
	return strings.Join(parts, "; ")
}

// isSpareLevel is true of the one level that the others of a complete column always imply.
func (a *analysis) isSpareLevel(feature int) bool {
	return slices.ContainsFunc(a.categoricals, func(c categorical) bool { return c.reference == feature && !c.incomplete })
}

func list(names []string) string {
	const shown = 6
	var quoted []string
	for _, name := range names[:min(shown, len(names))] {
		quoted = append(quoted, strconv.Quote(name))
	}
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), len(names)-shown)
	}
	return strings.Join(quoted, ", ")
}
