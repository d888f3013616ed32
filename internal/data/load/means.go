package load

import (
	"errors"
	"fmt"
	"io"
	"math"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/data/scale"
	"localsgd/internal/data/schema"
	"localsgd/internal/data/source"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/sys/cluster"
)

// NaN in a matrix is a missing value. As in a table, it counts as its column's mean, and
// a row whose label is missing is left out.

// Decode makes a row of a record.
func (in *input) Decode(r *raw.Record, row *schema.Row) error {
	err := in.Decoder.Decode(r, row)
	if in.matrix {
		row.Blank, row.Missing = false, 0
		if r.HasNaN && err == nil {
			return in.fillMissing(row)
		}
	}
	return err
}

func (in *input) fillMissing(row *schema.Row) error {
	if math.IsNaN(row.Label.Number) {
		row.Label.Number, row.HasLabel, row.Blank = 0, false, true
	}
	kept := 0
	for k, feature := range row.Index {
		value := row.Values[k]
		if math.IsNaN(value) {
			if int(feature) >= len(in.means) {
				in.lacksMeans.Store(true)
				return fmt.Errorf("column %d (from 0) is NaN, and the model has no mean for it, since its training data had no "+
					"missing values; fill in the value", feature-row.Lowest)
			}
			value = in.means[feature]
			row.Missing++
		}
		if value != 0 {
			row.Index[kept], row.Values[kept] = feature, value
			kept++
		}
	}
	row.Index, row.Values = row.Index[:kept], row.Values[:kept]
	return nil
}

// withMeans runs a pass. If that meets a missing value in a new matrix, it finds the
// columns' means over the rows that findRows chooses, and runs it again. All ranks call it together.
func (l *reader) withMeans(in *input, findRows, pass func() error) error {
	err := pass()
	if err == nil || !in.matrix || in.OwnIndices() || in.known {
		return err
	}
	lacks := []float64{0}
	if in.lacksMeans.Load() {
		lacks[0] = 1
	}
	l.comm.Allreduce(lacks, collective.Max)
	if lacks[0] == 0 {
		return err
	}
	if err := findRows(); err != nil {
		return err
	}
	in.means = l.findMeans(in)
	return pass()
}

func (l *reader) findMeans(in *input) []float64 {
	features := in.Stated().Features
	pieces := in.Read(l.comm.Rank(), l.comm.Size())
	defer pieces.Close()
	// Each thread has the columns' weighted sums, the weights of their missing values, and that of the rows.
	parts := make([][]float64, l.threads)
	cluster.OnThreads(l.threads, func(thread int) {
		part := make([]float64, 2*features+1)
		parts[thread] = part
		add := func(r *raw.Record) error {
			weight := r.Row.Weight
			if in.Rules().AllRowsAlike {
				weight = 1
			}
			if math.IsNaN(r.Row.Label.Number) || !in.training.has(r) {
				return nil
			}
			for k, feature := range r.Row.Index {
				if value := r.Row.Values[k]; math.IsNaN(value) {
					part[features+int(feature)] += weight
				} else {
					part[feature] += weight * value
				}
			}
			part[2*features] += weight
			return nil
		}
		// The pass that stages the rows reports any fault, with its row.
		for scratch := new(source.Scratch); ; {
			if _, err := pieces.Next(scratch, add); errors.Is(err, io.EOF) {
				return
			}
		}
	})
	all := parts[0]
	for _, part := range parts[1:] {
		floats.Add(all, part)
	}
	l.comm.Allreduce(all, collective.Sum)
	means := make([]float64, features)
	for column := range means {
		if weight := all[2*features] - all[features+column]; weight > 0 {
			means[column] = scale.RoundSum(all[column] / weight)
		}
	}
	return means
}
