package inference

import "slices"

// term is a row of the table, as a function of the unknowns.
type term struct {
	name, class string
	// feature is the one whose being dependent leaves the term without an estimate.
	feature int
	form
}

// listTerms gives the coefficients in the user's units, with the levels of each categorical column
// measured from its reference, and softmax's classes from the first. A penalised model has a
// weight for each level and class, so these are differences of its weights.
func (a *analysis) listTerms() (terms []term) {
	name, intercept := a.Schema.FeatureNamer(), a.width-1
	constant := term{name: "intercept", feature: intercept, form: form{{intercept, 1}}}
	columns := a.categoricals
	for feature := range intercept {
		t := term{name: name(feature), feature: feature, form: form{{feature, a.factor(feature)}}}
		constant.form = append(constant.form, summand{feature, -a.Transform.Centre(feature) * a.factor(feature)})
		if len(columns) > 0 && feature == columns[0].end {
			columns = columns[1:]
		}
		if len(columns) == 0 || feature < columns[0].first || !a.hasReference(&columns[0]) {
			terms = append(terms, t)
			continue
		}
		c := &columns[0]
		less := summand{c.reference, -a.factor(c.reference)}
		if feature == c.reference {
			a.References, constant.form = append(a.References, t.name), append(constant.form, t.form...)
		} else {
			t.form = append(t.form, less)
			terms = append(terms, t)
		}
		if c.incomplete && feature == c.end-1 {
			terms = append(terms, term{name: c.name + " (missing)", feature: c.reference, form: form{less}})
		}
	}
	if a.Intercept {
		terms = slices.Insert(terms, 0, constant)
	}
	// A curve is shown by its plot, and its line alone would mislead.
	curves := a.Schema.Table.CurveFeatures()
	for feature := 0; feature < intercept && a.Intercept; feature++ {
		if curves[feature] != nil { // the intercept takes the curve's mean, from which its plot is measured
			terms[0].form = append(terms[0].form, summand{feature, a.mean(feature) * a.factor(feature)})
		}
	}
	terms = slices.DeleteFunc(a.againstReferenceSlopes(terms), func(t term) bool { return curves[t.feature] != nil })
	if a.Loss.Outputs() > 1 {
		return a.againstFirstClass(terms)
	}
	return terms
}

// hasReference is false of the levels that stand in for a missing intercept.
func (a *analysis) hasReference(c *categorical) bool {
	return a.Intercept || a.L2 == 0 && a.dependent[c.reference] && !c.incomplete
}

func (a *analysis) againstFirstClass(ofOne []term) (terms []term) {
	classes := a.Schema.ClassNames()
	a.ReferenceClass = classes[0]
	for class := 1; class < len(classes); class++ {
		for _, t := range ofOne {
			difference := term{name: t.name, class: classes[class], feature: t.feature}
			for _, s := range t.form {
				difference.form = append(difference.form, summand{class*a.width + s.unknown, s.factor}, summand{s.unknown, -s.factor})
			}
			terms = append(terms, difference)
		}
	}
	return terms
}

func (a *analysis) forms() (forms []form) {
	for _, t := range a.terms {
		forms = append(forms, t.form)
	}
	return forms
}
