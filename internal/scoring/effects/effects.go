// Package effects traces what each column of a table adds to a model's scores, at the values that the training data has.
// An effect is measured from that of the mean row, as the reasons for a prediction are.
package effects

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"localsgd/internal/data/schema"
	"localsgd/internal/sys/scatter"
)

// Point is a column's effect at one value or level. A number that it lacks is NaN.
type Point struct {
	// Column may be a cross. Variable is then the one of its two that has the Value, and is otherwise the same.
	Column, Variable string
	// Series names the class, or the other column's level in a cross, or both.
	Series string
	// Level is a category, or spells the Value of a date. Without a Value it may say that the cell is missing.
	Level string
	Value float64
	// Share is that of the rows which have the level, or a value up to this one.
	Share float64
	// The band from Low to High holds 95%.
	Effect, Low, High float64
}

// Summand is a weight in the user's units, times a factor.
type Summand struct {
	Feature, Output int
	Factor          float64
}

// Model is what the effects are made from.
type Model struct {
	*schema.Schema
	// Weights and Means have the features that [Features] lists.
	Weights scatter.Table
	Means   []float64
	// Samples has some of the training rows' values, sorted, for the first feature of each column of numbers or dates.
	Samples map[int][]float64
	// Margins, if not nil, gives half the width of the band of each of some sums.
	Margins func(sums [][]Summand) []float64
}

// mostLevels is the most categories that a column may have to be traced, and mostFeatures the most of all columns together.
const mostLevels, mostFeatures = 1000, 1 << 14

// traced lists the columns and crosses whose effects can be shown, by their first feature.
func traced(table *schema.Table, visit func(first int, c *schema.Column)) {
	features := 0
	for first, c := range table.Spans() {
		if width := c.Width(); width > 0 && width <= mostLevels && c.HashBits == 0 && features+width <= mostFeatures {
			features += width
			visit(first, c)
		}
	}
}

// Features lists those that the effects of a table need.
func Features(table *schema.Table) (features []uint32) {
	traced(table, func(first int, c *schema.Column) {
		for k := range c.Width() {
			features = append(features, uint32(first+k))
		}
	})
	return features
}

// spot is a point that has yet to be scored, with its features less the mean row's.
type spot struct {
	Point
	features map[int]float64
	// mass is the share of the rows that it stands for.
	mass float64
}

// Trace gives the points of every column that it can, and first those of the column that moves the scores most.
func (m *Model) Trace() []Point {
	type column struct {
		points []Point
		spread float64
	}
	var columns []column
	t := newTracer(m)
	traced(m.Table, func(first int, c *schema.Column) {
		for _, spots := range t.spotsOf(first, c) {
			points, spread := m.score(spots)
			columns = append(columns, column{points, spread})
		}
	})
	slices.SortStableFunc(columns, func(a, b column) int { return cmp.Compare(b.spread, a.spread) })
	var points []Point
	for _, c := range columns {
		points = append(points, c.points...)
	}
	return points
}

// score also gives the effects' variance over the rows.
func (m *Model) score(spots []spot) (points []Point, variance float64) {
	var sums [][]Summand
	for output := range m.Outputs() {
		for _, s := range spots {
			p, sum := s.Point, m.sumOf(s.features, output)
			if m.Outputs() > 1 {
				p.Series = joined(m.Labels[output].String(), p.Series)
			}
			for _, term := range sum {
				place, _ := slices.BinarySearch(m.Weights.Features, uint32(term.Feature))
				p.Effect += term.Factor * m.Weights.At(place)[term.Output]
			}
			p.Low, p.High, variance = math.NaN(), math.NaN(), variance+s.mass*p.Effect*p.Effect
			if points = append(points, p); m.Margins != nil {
				sums = append(sums, sum)
			}
		}
	}
	if m.Margins != nil {
		for i, margin := range m.Margins(sums) {
			points[i].Low, points[i].High = points[i].Effect-margin, points[i].Effect+margin
		}
	}
	return points, variance
}

// sumOf measures a class's score from the mean of all classes', since softmax sees only their differences.
func (m *Model) sumOf(features map[int]float64, output int) (sum []Summand) {
	for _, feature := range slices.Sorted(maps.Keys(features)) {
		sum = append(sum, Summand{feature, output, features[feature]})
		for other := 0; other < m.Outputs() && m.Outputs() > 1; other++ {
			sum = append(sum, Summand{feature, other, -features[feature] / float64(m.Outputs())})
		}
	}
	return sum
}

func joined(a, b string) string {
	if b == "" {
		return a
	}
	return a + ", " + b
}
