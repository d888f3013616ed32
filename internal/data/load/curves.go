package load

import (
	"slices"

	"localsgd/internal/data/schema"
	"localsgd/internal/data/spline"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
)

// A Smoother finds the curves of --smooth.
type Smoother interface {
	// Plan gives the number of rows that it wants for so many smooth columns, or refuses the schema.
	// A mean row has so many values.
	Plan(s *schema.Schema, columns int, values float64) (rows int, err error)
	// Choose is called on rank 0 alone.
	Choose(sample *Sample) (Curves, error)
}

// Curves are what a [Smoother] has found.
type Curves struct {
	schema.Smoothing
	// Each has a curve for each of the columns, which has no knots if the column stays a line.
	Each  []spline.Curve
	Notes []string
}

// findCurves has the smoother look at a sample of the rows, which were staged with every column a line.
// It then stages them again, with the features of the curves. All ranks call it together.
func (l *loader) findCurves(data *Data, staged *stage) error {
	if l.Known != nil || len(l.Columns.Smooth) == 0 {
		return nil
	}
	table := data.Schema.Table
	columns, err := table.SmoothColumns(l.Columns.Smooth)
	if err != nil {
		return fault.Input("%s: %w", staged.Name(), err)
	}
	rows, err := l.Smoother.Plan(&data.Schema, len(columns), float64(staged.Nonzeros)/float64(staged.Rows))
	if err != nil {
		return err
	}
	// What these steps have to say is said when they are taken again.
	notes, cautions, warnings := l.notes, l.cautions, l.warnings
	trial := &Data{Schema: data.Schema}
	if err := l.planShards(trial, staged); err != nil {
		return err
	}
	classFactors, err := l.rescale(trial, staged)
	if err != nil {
		return err
	}
	sample := l.drawSample(trial, staged, classFactors, columns, rows)
	staged.Release()
	var found Curves
	if err := cluster.OnRoot(l.comm, func() (err error) { found, err = l.Smoother.Choose(sample); return err }); err != nil {
		return err
	}
	found = cluster.FromRoot(l.comm, found)
	l.notes, l.cautions, l.warnings = slices.Concat(notes, found.Notes), cautions, warnings
	if found.Chosen && l.FoldsOptional { // they were for the search for l2
		l.Folds, l.plan.Folds = 0, 0
	}
	curves := make([]*spline.Curve, len(columns))
	for k := range found.Each {
		if found.Each[k].Knots != nil {
			curves[k] = &found.Each[k]
		}
	}
	staged.SetCurves(&found.Smoothing, curves, l.forEach)
	data.Schema.Features = table.Features()
	again, err := l.stage(staged.input, stageOptions{known: &data.Schema})
	if err == nil {
		*staged = *again
	}
	return err
}
