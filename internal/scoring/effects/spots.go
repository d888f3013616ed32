package effects

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/data/schema"
)

// tracer chooses where the columns are traced.
type tracer struct {
	*Model
	name func(feature int) string
}

func newTracer(m *Model) *tracer { return &tracer{m, m.FeatureNamer()} }

// mean is NaN for a feature that is not traced.
func (t *tracer) mean(feature int) float64 {
	if place, found := slices.BinarySearch(t.Weights.Features, uint32(feature)); found {
		return t.Means[place]
	}
	return math.NaN()
}

// lessMeans has the features from first to before end of a row in which they are 0.
func (t *tracer) lessMeans(first, end int) map[int]float64 {
	features := map[int]float64{}
	for feature := first; feature < end; feature++ {
		features[feature] = -t.mean(feature)
	}
	return features
}

// spotsOf gives the spots of each plot that a column has. A date has one for each cycle of its calendar.
func (t *tracer) spotsOf(first int, c *schema.Column) (plots [][]spot) {
	switch {
	case c.IsInteraction():
		plots = append(plots, t.interaction(first, c))
	case c.IsValue():
		if plots = t.calendar(first, c); !t.hasSlopes(c) {
			plots = append(plots, t.values(first, c))
		}
	default:
		plots = append(plots, t.levels(c.Name, first, first+c.Width(), c.Name))
	}
	return slices.DeleteFunc(plots, func(spots []spot) bool { return len(spots) < 2 })
}

// hasSlopes reports whether a column's slope depends on a category, so that its own term alone would mislead.
func (t *tracer) hasSlopes(c *schema.Column) bool {
	return slices.ContainsFunc(t.Table.Crosses, func(cross schema.Column) bool {
		_, number := t.Table.Parts(&cross)
		return cross.Role == schema.RoleSlopes && &t.Table.Columns[number] == c
	})
}

// levels has the commonest of some features that are each 1 for a level, in their own order. Their names start with a prefix.
func (t *tracer) levels(name string, first, end int, prefix string) (spots []spot) {
	const most = 24
	var features []int
	for feature := first; feature < end; feature++ {
		features = append(features, feature)
	}
	slices.SortStableFunc(features, func(a, b int) int { return cmp.Compare(t.mean(b), t.mean(a)) })
	for _, feature := range slices.Sorted(slices.Values(features[:min(most, len(features))])) {
		s := spot{Point{Column: name, Variable: name, Value: math.NaN(), Share: t.mean(feature)}, t.lessMeans(first, end), t.mean(feature)}
		s.Level = strings.TrimPrefix(t.name(feature), prefix)[1:] // after = or a space
		s.features[feature]++
		spots = append(spots, s)
	}
	return spots
}

func (t *tracer) calendar(first int, c *schema.Column) (plots [][]spot) {
	first++
	for cycle, levels := range c.Calendar.Levels() {
		name := c.CycleName(schema.Cycle(cycle))
		plots, first = append(plots, t.levels(name, first, first+len(levels), name)), first+len(levels)
	}
	var months []spot
	for month := 0; month < schema.Month.Size() && c.Calendar.Waves > 0; month++ {
		s := spot{features: t.lessMeans(first, first+2*c.Calendar.Waves), mass: 1 / float64(schema.Month.Size())}
		name := c.CycleName(schema.Month)
		s.Point = Point{Column: name, Variable: name, Level: time.Month(month + 1).String(), Value: math.NaN(), Share: math.NaN()}
		for place := range 2 * c.Calendar.Waves {
			s.features[first+place] += schema.Wave(place, month)
		}
		months = append(months, s)
	}
	return append(plots, months)
}

// grid has a sample's values if those are few. Otherwise it has some quantiles, so that it is dense where
// the rows are, and some even steps. It leaves out the outermost values, which would squeeze the rest of a plot.
func grid(sample []float64) []float64 {
	const few, steps, tail = 20, 30, 200
	if values := slices.Compact(slices.Clone(sample)); len(values) <= few {
		return values
	}
	sample = sample[len(sample)/tail : len(sample)-len(sample)/tail]
	values := floats.Span(make([]float64, steps+1), sample[0], sample[len(sample)-1])
	values[steps] = sample[len(sample)-1] // to the last bit
	for k := 1; k < steps; k++ {
		values = append(values, sample[k*len(sample)/steps])
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// at has the features of a number or date, without its calendar, where its first one has some value.
func (t *tracer) at(first int, c *schema.Column, x float64) map[int]float64 {
	features := t.lessMeans(first+c.CurveStart(), first+c.Width())
	features[first] = x - t.mean(first)
	if c.Curve != nil {
		index, values := c.Curve.Basis().Append(nil, nil, uint32(first+c.CurveStart()), x)
		for k, feature := range index {
			features[int(feature)] += values[k]
		}
	}
	return features
}

func (t *tracer) values(first int, c *schema.Column) (spots []spot) {
	sample, below := t.Samples[first], 0.0
	for _, x := range grid(sample) {
		share := float64(sort.Search(len(sample), func(i int) bool { return sample[i] > x })) / float64(len(sample))
		s := spot{Point{Column: c.Name, Variable: c.Name, Value: x, Share: share}, t.at(first, c, x), share - below}
		if below = share; c.Log {
			s.Value = math.Copysign(math.Expm1(math.Abs(x)), x)
		} else if c.Role == schema.RoleDate {
			const secondsADay = 24 * 60 * 60
			s.Level = time.Unix(int64(math.Round(x*secondsADay)), 0).UTC().Format(time.DateTime)
		}
		spots = append(spots, s)
	}
	if mark := first + c.Width() - 1; c.Marked && spots != nil {
		p := Point{Column: c.Name, Variable: c.Name, Level: "(missing)", Value: math.NaN(), Share: t.mean(mark)}
		s := spot{p, t.at(first, c, c.Mean), t.mean(mark)}
		s.features[mark]++
		spots = append(spots, s)
	}
	return spots
}

// interaction traces a number's effect, with that of the other column and of their cross, for a few levels or values of the other.
func (t *tracer) interaction(first int, cross *schema.Column) (spots []spot) {
	i, j := t.Table.Parts(cross)
	other, firstOther, firstNumber := &t.Table.Columns[i], t.Table.FirstFeature(i), t.Table.FirstFeature(j)
	if math.IsNaN(t.mean(firstOther) + t.mean(firstNumber)) {
		return nil
	}
	series := t.seriesOf(firstOther, other)
	for _, level := range series {
		for _, s := range t.values(firstNumber, &t.Table.Columns[j]) {
			if math.IsNaN(s.Value) {
				continue
			}
			s.Column, s.Series, s.mass = cross.Name, level.Series, s.mass/float64(len(series))
			number := s.features[firstNumber] + t.mean(firstNumber) - cross.Centres[len(cross.Centres)-1]
			maps.Copy(s.features, level.features)
			maps.Copy(s.features, t.lessMeans(first, first+cross.Width()))
			for k := range cross.Width() {
				factor := level.features[firstOther+k] + t.mean(firstOther+k)
				if cross.Role == schema.RoleProduct {
					factor -= cross.Centres[0]
				}
				s.features[first+k] += factor * number
			}
			spots = append(spots, s)
		}
	}
	return spots
}

// seriesOf has a column's few commonest levels, or a low, a middling and a high value.
func (t *tracer) seriesOf(first int, c *schema.Column) (series []spot) {
	const most = 6
	if !c.IsValue() {
		series = t.levels(c.Name, first, first+c.Width(), c.Name)
		slices.SortStableFunc(series, func(a, b spot) int { return cmp.Compare(b.Share, a.Share) })
		series = series[:min(most, len(series))]
		for k := range series {
			series[k].Series = c.Name + " " + series[k].Level
		}
		return series
	}
	values := t.values(first, c)
	for _, share := range []float64{0.1, 0.5, 0.9} {
		if k := slices.IndexFunc(values, func(s spot) bool { return s.Share >= share }); k >= 0 && values[k].Series == "" {
			values[k].Series = c.Name + " " + cmp.Or(values[k].Level, strconv.FormatFloat(values[k].Value, 'g', 4, 64))
			series = append(series, values[k])
		}
	}
	return series
}
