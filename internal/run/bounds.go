package run

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"localsgd/internal/data/load"
	"localsgd/internal/data/schema"
	"localsgd/internal/data/spline"
	"localsgd/internal/objective/penalty"
	"localsgd/internal/scoring/modelfile"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/scatter"
)

// planBounds gives a task those of --bounds and --monotone, for its objective in the units of the stored rows.
// All ranks call it together.
func (j *Job) planBounds(task *Task, data *load.Data, initial *modelfile.Model) (err error) {
	c := j.Config
	task.Meta.Monotone, task.Meta.Bounds = c.Monotone, c.Bounds
	if len(c.Monotone)+len(c.Bounds) == 0 {
		if initial != nil && len(initial.Monotone)+len(initial.Bounds) > 0 {
			task.warnings = append(task.warnings, fmt.Sprintf("%s was trained with %s, which this run does not keep; give that again",
				c.Init, initial.ConstraintFlags()))
		}
		return nil
	}
	if task.bounds, err = j.userBounds(&task.Meta.Schema); err != nil {
		return err
	}
	// A weight of 1 in the stored rows' units is this many of the user's.
	units := scatter.Table{Width: 1, Values: slices.Repeat([]float64{1}, len(task.bounds))}
	for _, bound := range task.bounds {
		units.Features = append(units.Features, bound.Feature)
	}
	data.Transform.ToUser(j.comm, units, []float64{0})
	for i, bound := range task.bounds {
		bound.Low, bound.High = bound.Low/units.Values[i], bound.High/units.Values[i]
		task.Dataset.Bounds = append(task.Dataset.Bounds, bound)
	}
	return nil
}

// userBounds are in the order of their features. One that is named twice keeps to both bounds.
func (j *Job) userBounds(s *schema.Schema) ([]penalty.Bound, error) {
	constraints, _ := j.Config.Constraints() // which have been checked
	byFeature := map[int]penalty.Bound{}
	for _, c := range constraints {
		flag, find := "--bounds", s.BoundedFeatures
		if c.Monotone {
			flag, find = "--monotone", s.MonotoneFeatures
		}
		if s.Outputs() > 1 {
			return nil, fault.Input("%s is for a model with one score, and softmax has one for each class; leave it out, "+
				"or fit one class against the rest", flag)
		}
		features, err := find(c.Columns)
		if err != nil {
			return nil, fault.Input("%w", err)
		} else if len(features) == 0 {
			return nil, fault.Input("%s %q finds no column that it can apply to; leave it out", flag, c.Columns)
		}
		for _, feature := range features {
			bound := penalty.Bound{Feature: uint32(feature), Low: c.Low, High: c.High}
			if other, found := byFeature[feature]; found {
				bound.Low, bound.High = max(bound.Low, other.Low), min(bound.High, other.High)
			}
			if byFeature[feature] = bound; bound.Low > bound.High {
				return nil, fault.Input("--bounds and --monotone leave no weight for %q, since they contradict each other; widen one",
					s.FeatureNamer()(feature))
			}
		}
	}
	bounds := make([]penalty.Bound, 0, len(byFeature))
	for _, feature := range slices.Sorted(maps.Keys(byFeature)) {
		bounds = append(bounds, byFeature[feature])
	}
	return withCurves(bounds, s.Table)
}

// restoreBounds puts a weight exactly on its bound, where the change to the user's units has rounded it off.
func restoreBounds(bounds []penalty.Bound, weights scatter.Table) {
	const rounding = 0x1p-50
	for i := 0; i < len(weights.Features) && len(bounds) > 0; i++ {
		place, found := penalty.Find(bounds, weights.Features[i])
		if !found {
			continue
		}
		for _, end := range []float64{bounds[place].Low, bounds[place].High} {
			if w := &weights.Values[i]; math.Abs(*w-end) <= rounding*math.Abs(*w) {
				*w = end
			}
		}
	}
}

// A bound on a smooth column is on its slope, at every value. That slope is the sum of the line's and the ramps'.

// shapeWithin is that of a curve whose line is some feature.
func shapeWithin(bounds []penalty.Bound, line int) spline.Shape {
	place, found := penalty.Find(bounds, uint32(line))
	switch {
	case !found || math.IsInf(bounds[place].Low, -1) && math.IsInf(bounds[place].High, 1):
		return spline.Free
	case math.IsInf(bounds[place].High-bounds[place].Low, 1):
		return spline.Ramps
	}
	return spline.Slopes
}

// withCurves adds to the bounds of the columns' lines those that keep their curves within the same.
func withCurves(bounds []penalty.Bound, table *schema.Table) ([]penalty.Bound, error) {
	if !table.HasCurves() {
		return bounds, nil
	}
	all := slices.Clone(bounds)
	for first, c := range table.Spans() {
		shape := shapeWithin(bounds, first)
		if c.Curve == nil || shape == spline.Free {
			continue
		} else if shape != c.Curve.Shape {
			return nil, fault.Input("the model's curve for the column %q was not made for these --monotone and --bounds; "+
				"give those that it was trained with, or train a new model", c.Name)
		}
		place, _ := penalty.Find(bounds, uint32(first))
		line := &all[place]
		low, high := line.Low, line.High
		// The ramps may use all that the line leaves. With one bound, that is any amount on its other side.
		taken := low
		if shape == spline.Slopes { // the line is held as near to 0 as it may be, where the penalty draws a plain column's
			taken = min(max(0, low), high)
			line.Low, line.High = taken, taken
		} else if math.IsInf(low, -1) {
			taken = high
		}
		for k, peak := range c.Curve.Peaks() {
			ramp := uint32(first + c.CurveStart() + k)
			all = append(all, penalty.Bound{Feature: ramp, Low: (low - taken) / peak, High: (high - taken) / peak})
		}
	}
	slices.SortFunc(all, func(a, b penalty.Bound) int { return cmp.Compare(a.Feature, b.Feature) })
	return all, nil
}
