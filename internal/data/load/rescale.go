package load

import (
	"fmt"
	"math"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/data/scale"
	"localsgd/internal/data/schema"
	"localsgd/internal/sys/fault"
	"localsgd/kernels/rows"
)

// rescale measures the staged rows, and chooses the units of their features and each class's factor
// on its rows' weights. It stages them again if some column must be centred before it is rounded.
func (l *loader) rescale(data *Data, staged *stage) (classFactors []float64, err error) {
	s, scaling := &data.Schema, scale.Options{
		Scaling: l.Scale, Intercept: l.Intercept, Centre: l.Centre, Rules: l.Columns.Rules, Note: l.note,
	}
	if l.Scales != nil {
		scaling.Kept = l.Scales.Carry(l.initial, s)
	}
	wide := scale.IsWide(data.Layout)
	stats := scale.Measure(&staged.Stage, s, nil, wide, scaling.Rules)
	defer func() { stats.Release() }()
	data.Fingerprint = stats.Fingerprint
	l.review(staged, s)
	if l.resumed != nil {
		data.shift = l.resumed.Shift
	} else {
		data.shift = scaling.Shift(stats)
	}
	if data.shift != nil {
		staged.Release()
		stats.Release()
		again, err := l.stage(staged.input, stageOptions{known: s, transform: data.shift})
		if err != nil {
			return nil, err
		}
		*staged = *again
		if err := l.plan.HoldOut(&staged.Stage); err != nil {
			return nil, err
		}
		stats = scale.Measure(&staged.Stage, s, data.shift, wide, scaling.Rules)
	}
	// Rows that are not trained on may have been filled with a mean that the profile found.
	if l.Known == nil && s.Table != nil && (staged.Missing == 0 || l.Columns.Rules.AllRowsAlike) {
		stats.KeepMeans(s.Table)
	}
	if classFactors, err = l.chooseWeights(stats.ClassWeight, float64(data.Rows), s); err != nil {
		return nil, err
	}
	data.Deviations, data.MeanWeight, data.TotalWeight = stats.Deviations(), 1/classFactors[0], floats.Sum(stats.ClassWeight)
	data.Used, data.Means = stats.Used(), stats.Means(s.Table == nil)
	if data.Layout.Sparse && data.Layout.Form != rows.Floats && s.Table != nil { // features that were merged have their values added
		data.Layout = l.chooseLayout(s.Features, staged)
	}
	scaling.Packed = l.KeepPacked && wide && data.Layout.Form != rows.Floats && !l.Columns.Rules.CentresCounts
	if l.resumed != nil {
		data.afterShift = scaling.Restore(l.resumed.Transform, &staged.Stage, stats)
	} else {
		if outlier := scaling.FindOutliers(&staged.Stage, stats); outlier != nil {
			l.noteOutlier(staged, outlier, s)
		}
		data.afterShift = scaling.Choose(stats, isSparse(s.Features, staged))
	}
	data.Transform = data.afterShift.After(data.shift)
	data.Scales = scaling.Scales(l.comm, &data.Transform, s.Features)
	return classFactors, nil
}

// chooseWeights returns each class's factor on its rows' weights. They then
// average 1, so that the objective is the weighted mean of the losses.
func (l *loader) chooseWeights(classWeight []float64, rows float64, s *schema.Schema) ([]float64, error) {
	total, classes := floats.Sum(classWeight), floats.Count(func(w float64) bool { return w > 0 }, classWeight)
	switch {
	case total == 0 || math.IsInf(total, 0):
		return nil, fault.Input("the rows' weights add up to %v; give them ordinary positive numbers", total)
	case l.Balanced && s.Task == schema.Regression:
		return nil, fault.Input(
			"--class-weight needs classes, and the labels are fitted as quantities; add --loss softmax, or leave it out")
	case classes == 1 && s.Task != schema.Regression && l.Known == nil:
		return nil, fault.Input("only one class is left to train on; check the rows' weights and --holdout")
	}
	factors := make([]float64, len(classWeight))
	for class, weight := range classWeight {
		factors[class] = rows / total
		if l.Balanced && weight > 0 {
			factors[class] = rows / (float64(classes) * weight)
		}
	}
	return factors, nil
}

func (l *loader) noteOutlier(staged *stage, worst *scale.Outlier, s *schema.Schema) {
	value := strconv.FormatFloat(worst.Value, 'f', -1, int(l.Precision))
	name, advice, others := fmt.Sprintf("feature %d", worst.Feature+s.FirstIndex), "", ""
	if s.IDs != nil {
		name = "feature " + s.FeatureNames()[worst.Feature]
	} else if c := columnOf(s.Table, worst.Feature); c != nil {
		name = fmt.Sprintf("the column %q", c.Name)
		advice = fmt.Sprintf(". If that means missing, give --missing=%s; if the column is skewed, try --log %s", value,
			schema.ShellWord(c.Name))
	}
	if worst.Others > 0 {
		others = fmt.Sprintf(", as are %d more", worst.Others)
	}
	l.note("%s: %s holds %s, far from most of its values, and is scaled by a robust spread%s%s",
		staged.locate(position{worst.Span, worst.Line}), name, value, others, advice)
}

// columnOf finds the column of a table whose number or date a feature is, or returns nil.
func columnOf(table *schema.Table, feature int) *schema.Column {
	if table == nil {
		return nil
	}
	for first, c := range table.Spans() {
		if first == feature && c.IsValue() {
			return c
		}
	}
	return nil
}
