package load

import (
	"localsgd/internal/data/load/packed"
	"localsgd/internal/data/schema"
	"localsgd/internal/data/source/raw"
)

// Categories and means are learnt before the rows can be staged, and only staged rows can be held out.
// So where some rows are not trained on, the input is first staged on trial, to find which.

// trainingRows marks the lines of this rank's pieces that are trained on. If it is nil, all are.
type trainingRows map[pieceKey][]bool

type pieceKey struct {
	file   int
	offset int64
}

func (t trainingRows) has(r *raw.Record) bool {
	if t == nil {
		return true
	}
	lines := t[pieceKey{r.File, r.Piece}]
	return r.Line < int64(len(lines)) && lines[r.Line]
}

// findTrainingRows sets the input's training rows, unless those are all its rows. All ranks call it together.
func (l *loader) findTrainingRows(in *input, outlook *schema.Outlook) error {
	if l.Holdout == 0 && !l.Columns.CompleteRows || l.Columns.Rules.AllRowsAlike {
		return nil
	}
	trial := &input{Input: in.Input, Decoder: in.Decoder, matrix: in.matrix, held: in.held}
	switch {
	case in.matrix:
		trial.means = make([]float64, in.Stated().Features)
	case l.Columns.CompleteRows: // whether a cell is missed depends on its column's kind
		trial.Decoder = in.Trial()
		if err := newReader(l.comm, l.threads, l.dialect).profile(trial, outlook); err != nil {
			return err
		}
	default:
		trial.Decoder = in.WithoutFeatures()
	}
	staged, err := l.stage(trial, stageOptions{})
	if err != nil {
		return err
	}
	defer staged.Release()
	if err := l.plan.HoldOut(&staged.Stage); err != nil {
		return err
	}
	in.training = trainingRows{}
	for _, p := range staged.Pieces {
		var lines []bool
		p.EachTraining(func(_ int64, r packed.Row) {
			lines = append(append(lines, make([]bool, int(r.Worker)-len(lines))...), true)
		})
		if lines != nil {
			in.training[pieceKey{p.Span.File, p.Span.Offset}] = lines
		}
	}
	return nil
}
