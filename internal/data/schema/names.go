package schema

import (
	"fmt"
	"slices"
	"strconv"

	"localsgd/internal/data/source/cell"
)

// FeatureNamer returns what names a feature: by its column, or by its LIBSVM index.
func (s *Schema) FeatureNamer() func(feature int) string {
	names := s.FeatureNames()
	if names == nil {
		return func(feature int) string { return strconv.Itoa(feature + s.FirstIndex) }
	}
	return func(feature int) string { return names[feature] }
}

// ClassNames spells the labels.
func (s *Schema) ClassNames() (names []string) {
	for _, label := range s.Labels {
		names = append(names, label.String())
	}
	return names
}

// PositiveClass is nil unless there are two classes.
func (s *Schema) PositiveClass() *Label {
	if len(s.Labels) != 2 {
		return nil
	}
	return &s.Labels[1]
}

// FindPositive returns the place in Labels of the class that a user calls positive. Any
// spelling will do that a cell of the data could have.
func (s *Schema) FindPositive(name string) (int, error) {
	switch {
	case s.Task == Regression:
		return 0, fmt.Errorf("--positive %s needs two classes, and the labels are fitted as quantities; leave it out", name)
	case len(s.Labels) != 2:
		return 0, fmt.Errorf("--positive %s needs two classes, and there are %d (%s); leave it out, or relabel the others as one", name,
			len(s.Labels), ListLabels(s.Labels))
	}
	number, err := cell.Number([]byte(name), '.')
	for _, matches := range []func(Label) bool{
		func(l Label) bool { return l.Text == name || l.Text == "" && err == nil && l.Number == number },
		func(l Label) bool { return l.Text != "" && cell.Key(l.Text) == cell.Key(name) },
	} {
		if place := slices.IndexFunc(s.Labels, matches); place >= 0 {
			return place, nil
		}
	}
	return 0, fmt.Errorf("--positive %s is not one of the two labels (%s)", name, ListLabels(s.Labels))
}
