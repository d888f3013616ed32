package schema

import "sort"

// Term is a column or a cross, whose features are from First to before End. It may have none.
type Term struct {
	Name       string
	First, End uint32
}

// Terms are a table's, in the order of their features.
type Terms []Term

// Terms lists the columns, and then the crosses.
func (s *Table) Terms() (terms Terms) {
	for first, c := range s.Spans() {
		terms = append(terms, Term{c.Name, uint32(first), uint32(first + c.Width())})
	}
	return terms
}

// Of is the place of a feature's term, or their number if it has none.
func (t Terms) Of(feature uint32) int {
	return sort.Search(len(t), func(i int) bool { return feature < t[i].End })
}
