package schema

// Rules are the ways in which an earlier release read and scaled data otherwise than this one.
// Its checkpoints and sweeps hold no schema, so they are finished by its rules. The zero value
// is today's. A checkpoint now holds its schema and scaling, so a later default needs no rule.
type Rules struct {
	// OldLayout is raw.Hints.FirstRules.
	OldLayout bool
	// NoCodes reads digits with leading zeros as quantities.
	NoCodes bool
	// NoDashZeros never reads a dash among sums of money as 0.
	NoDashZeros bool
	// PlainIndices renumbers LIBSVM indices only if it must, and ignores a comment on how they count.
	PlainIndices bool
	// NoGrowth gives the model of --init no new categories.
	NoGrowth bool
	// UniqueLabels accepts text labels that never repeat.
	UniqueLabels bool
	// NoSpreadTests makes --scale auto look for neither low variance nor outliers.
	NoSpreadTests bool

	// AllRowsAlike learns from held-out rows too, whatever their weights, and holds rows out whatever their group.
	AllRowsAlike bool
	// PlainColumns reads nothing from a column's name, gives a date no calendar and no bounds, marks missing
	// cells only on request, ignores letter case, and makes tables of revision 0.
	PlainColumns bool
	// NoDoubts guesses the label, the loss and what is missing, even where the file leaves them open.
	NoDoubts bool
	// CentresCounts centres the common columns of wide indicators and counts, and so stores those rows as floats.
	CentresCounts bool
	// CrossesCategories makes both columns of a cross categorical.
	CrossesCategories bool
}

// RulesOf gives the rules for the value of data-rules that a run or a sweep has stored.
func RulesOf(version int) (r Rules) {
	if version == 1 {
		r.OldLayout, r.NoCodes, r.NoDashZeros, r.PlainIndices = true, true, true, true
		r.NoGrowth, r.UniqueLabels, r.NoSpreadTests = true, true, true
	}
	if version > 0 {
		r.AllRowsAlike, r.PlainColumns, r.NoDoubts, r.CentresCounts, r.CrossesCategories = true, true, true, true, true
	}
	return r
}
