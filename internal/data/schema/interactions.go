package schema

import (
	"fmt"
	"slices"
)

// A cross with a number in it is made from the features of its two columns, and not from their cells. So it sees a
// logarithm, a date's bounds and the mean for a missing cell as they do. Each number is measured from its mean:
// otherwise the cross would nearly repeat the other column, and the penalty would depend on where the number's 0 lies.

// IsInteraction reports a cross with a number in it.
func (c *Column) IsInteraction() bool { return c.Role == RoleSlopes || c.Role == RoleProduct }

// Parts gives the places among the columns of a cross's two. For slopes, that of the categories comes first.
func (s *Table) Parts(cross *Column) (a, b int) {
	if a, b = cross.Of[0], cross.Of[1]; cross.Role == RoleSlopes && s.Columns[a].IsValue() {
		return b, a
	}
	return a, b
}

// isCrossed reports whether column i is part of a cross.
func (s *Table) isCrossed(i int) bool {
	return slices.ContainsFunc(s.Crosses, func(cross Column) bool { return slices.Contains(cross.Of, i) })
}

// settleInteractions gives their role to the crosses that have a number in them, once the columns have theirs.
func (s *Table) settleInteractions() {
	for i := range s.Crosses {
		cross := &s.Crosses[i]
		for _, part := range cross.Of {
			if c := &s.Columns[part]; c.IsValue() {
				cross.Centres = append(cross.Centres, c.Mean)
				cross.Role = [...]Role{1: RoleSlopes, 2: RoleProduct}[len(cross.Centres)]
			}
		}
	}
	s.countSlopes()
}

// countSlopes gives a slope to each category that has a feature.
func (s *Table) countSlopes() {
	for i := range s.Crosses {
		if cross := &s.Crosses[i]; cross.Role == RoleSlopes {
			categories, _ := s.Parts(cross)
			cross.Slopes, cross.Pooled = s.Columns[categories].own(), s.Columns[categories].Pooled
		}
	}
}

// appendInteractionNames adds those of a cross's features, in the user's order of its columns.
func (s *Table) appendInteractionNames(names []string, cross *Column) []string {
	a, b := s.Parts(cross)
	others, number := s.appendNames(nil, &s.Columns[a]), s.appendNames(nil, &s.Columns[b])[0]
	for k := range cross.Width() {
		if a == cross.Of[0] {
			names = append(names, others[k]+":"+number)
		} else {
			names = append(names, number+":"+others[k])
		}
	}
	return names
}

// FirstFeature is the place of the first feature of column i.
func (s *Table) FirstFeature(i int) (first int) {
	for k := range i {
		first += s.Columns[k].Width()
	}
	return first
}

func (s *Table) validateInteraction(cross *Column) error {
	if len(cross.Of) == 2 && min(cross.Of[0], cross.Of[1]) >= 0 && max(cross.Of[0], cross.Of[1]) < len(s.Columns) {
		i, j := s.Parts(cross)
		a, b := &s.Columns[i], &s.Columns[j]
		product := cross.Role == RoleProduct && a.IsValue() && len(cross.Centres) == 2 && !cross.Pooled
		slopes := cross.Role == RoleSlopes && a.Role == RoleText && len(cross.Centres) == 1 &&
			cross.Slopes == a.own() && cross.Pooled == a.Pooled
		if (product || slopes) && b.IsValue() && !cross.Marked && cross.Curve == nil {
			return nil
		}
	}
	return fmt.Errorf("cannot be the %s of the columns %v", cross.Role, cross.Of)
}

// addInteraction needs the row to have the features of the table's columns.
func (e *encoder) addInteraction(row *Row, cross *columnEncoder) {
	a, b := &e.columns[cross.parts[0]], &e.columns[cross.parts[1]]
	number := row.value(b.first) - cross.Centres[len(cross.Centres)-1]
	if cross.Role == RoleProduct {
		row.add(cross.first, (row.value(a.first)-cross.Centres[0])*number)
	} else if k, _ := slices.BinarySearch(row.Index, a.first); k < len(row.Index) && row.Index[k]-a.first < cross.end-cross.first {
		row.add(cross.first+row.Index[k]-a.first, number)
	}
}

func (r *Row) value(feature uint32) float64 {
	if k, found := slices.BinarySearch(r.Index, feature); found {
		return r.Values[k]
	}
	return 0
}
