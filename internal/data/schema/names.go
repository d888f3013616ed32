package schema

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"localsgd/internal/data/source/cell"
)

// FeatureNamer returns what names a feature: by its column, or by its LIBSVM index.
func (s *Schema) FeatureNamer() func(feature int) string {
	if s.Table != nil && s.Table.Features() > 1 {
		return s.Table.featureNamer()
	}
	names := s.FeatureNames()
	if names == nil {
		return func(feature int) string { return strconv.Itoa(feature + s.FirstIndex) }
	}
	return func(feature int) string { return names[feature] }
}

// featureNamer makes no names but those that are asked for, since there may be millions of categories. Threads may share it.
func (s *Table) featureNamer() func(feature int) string {
	var firsts []int
	var namers []func(place int) string
	for first, c := range s.Spans() {
		if c.Width() == 0 {
			continue
		}
		all := sync.OnceValue(func() []string { return s.appendNames(nil, c) })
		firsts, namers = append(firsts, first), append(namers, func(place int) string {
			if c.hasVocabulary() && !c.IsInteraction() && place < len(c.Categories)+len(c.Buckets) {
				return c.levelName(place)
			}
			return all()[place]
		})
	}
	return func(feature int) string {
		after, _ := slices.BinarySearch(firsts, feature+1)
		return namers[after-1](feature - firsts[after-1])
	}
}

// levelName names a category or a bucket.
func (c *Column) levelName(place int) string {
	if place < len(c.Categories) {
		return c.Name + "=" + strings.ReplaceAll(c.Categories[place], PairSeparator, ":")
	}
	return c.bucketName(place - len(c.Categories))
}

// appendNames adds those of a column's features.
func (s *Table) appendNames(names []string, c *Column) []string {
	switch {
	case c.IsInteraction():
		return s.appendInteractionNames(names, c)
	case c.Log:
		names = append(names, "log("+c.Name+")")
	case c.IsValue():
		names = append(names, c.Name)
		for cycle, levels := range c.Calendar.Levels() {
			for _, level := range levels {
				names = append(names, c.CycleName(Cycle(cycle))+"="+Cycle(cycle).levelName(level))
			}
		}
		for place := range 2 * c.Calendar.Waves {
			names = append(names, fmt.Sprintf("%s %s%d", c.CycleName(Month), [...]string{"sin", "cos"}[place%2], place/2+1))
		}
	case c.hasVocabulary():
		for place := range len(c.Categories) + len(c.Buckets) {
			names = append(names, c.levelName(place))
		}
	}
	for k := range c.Curve.Size() {
		names = append(names, fmt.Sprintf("%s (curve %d)", c.Name, k+1))
	}
	if c.Pooled {
		names = append(names, c.Name+" (rare)")
	}
	if c.Marked {
		names = append(names, c.Name+" (missing)")
	}
	return names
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
