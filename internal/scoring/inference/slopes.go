package inference

import (
	"slices"

	"localsgd/internal/data/schema"
)

// slopes is a cross whose features [first, end) are a number's slopes for all the levels of a categorical
// column. They add up to the number less its centre, so they too are measured from the reference level's.
type slopes struct {
	first, end, reference int
	number                int
	centre                float64
}

func (a *analysis) listSlopes(categoricals []categorical) (list []slopes) {
	table := a.Schema.Table
	if table == nil || !a.Intercept {
		return nil
	}
	for first, cross := range table.Spans() {
		if cross.Role != schema.RoleSlopes {
			continue
		}
		levels, number := table.Parts(cross)
		k := slices.IndexFunc(categoricals, func(c categorical) bool { return c.first == table.FirstFeature(levels) })
		// Rows whose category is missing have the number's own slope, and so are the reference already.
		if k >= 0 && !categoricals[k].incomplete && table.Columns[levels].Missing == 0 {
			reference := first + categoricals[k].reference - categoricals[k].first
			list = append(list, slopes{first, first + cross.Width(), reference, table.FirstFeature(number), cross.Centres[0]})
		}
	}
	return list
}

// againstReferenceSlopes makes a number's term the slope of the reference level, and the others' terms their differences from it.
// The first term is the intercept.
func (a *analysis) againstReferenceSlopes(terms []term) []term {
	for _, s := range a.slopes {
		factor := a.factor(s.reference)
		terms[0].form = append(terms[0].form, summand{s.reference, -s.centre * factor})
		terms = slices.DeleteFunc(terms, func(t term) bool { return t.feature == s.reference })
		for i, t := range terms {
			if t.feature == s.number {
				terms[i].form = append(terms[i].form, summand{s.reference, factor})
			} else if t.feature >= s.first && t.feature < s.end {
				terms[i].form = append(terms[i].form, summand{s.reference, -factor})
			}
		}
	}
	return terms
}
