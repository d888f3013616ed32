// Package load turns an input's rows into one shard for each worker.
//
// Package source reads the records and package schema makes rows of them. Loading then
// has four steps, and no rank ever holds more than its share:
//
//  1. Each rank parses its own pieces of the input, and stages the rows in packed form.
//  2. The ranks add up their counts, which fixes the schema and every row's number.
//  3. The columns' statistics fix their [Transform].
//  4. The rows travel to their workers in bounded waves, and the staged copy is freed.
//
// A table with categories or gaps is profiled before step 1, and so are LIBSVM indices that
// are far apart. Step 1 is repeated only where the first rows gave no sign of that, and for a
// column that must be centred before it is rounded. [Stream] and [Convert] read the
// same rows without keeping them.
package load

import (
	"cmp"
	"errors"
	"fmt"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/data/schema"
	"localsgd/internal/data/source"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/sys/memory"
	"localsgd/kernels/rows"
	"localsgd/kernels/rows/spill"
)

// The limits on input.
const (
	MaxWorkers = 1 << 16
	// MaxShardRows leaves room in 32 bits for the rows that are visited twice.
	MaxShardRows = 1<<31 - 1
)

// Rows are one rank's rows in memory.
type Rows = source.Rows

// Options says how to load training data.
type Options struct {
	Paths, TestPaths []string
	// Rows are this rank's own training rows, in place of Paths.
	Rows    *Rows
	Columns schema.Choice
	Dialect raw.Dialect
	Task    schema.Task
	// Classes says that, without a Task, the labels are classes even if they are many numbers.
	Classes bool
	// Response is that of a regression. With a binary task, it is for labels that are not two classes.
	Response schema.Response
	// Positive, if set, names the one of two classes that is to be positive.
	Positive string
	// Known, if set, is the schema of a model that training continues from. The
	// data may add features and categories to it, but no classes.
	Known *schema.Schema

	Workers, Threads int
	// ChooseWorkers, if not nil, replaces Workers once the data's size is known.
	ChooseWorkers func(rows, values int64, weights int) int
	Partition     Partition
	Seed          uint64
	// Holdout is the fraction of rows to set aside as test data.
	Holdout float64
	// Folds, if not 0, is the number of folds to put the training rows in.
	Folds int
	// Balanced gives every class the same total weight.
	Balanced bool

	// HuberDelta is that of the Huber loss, or 0 for another. It is only compared with the labels.
	HuberDelta float64

	Scale Scaling
	// Intercept says that the model has one, which is what makes centring harmless.
	Intercept bool
	// Centre asks for centring even where no column is rescaled.
	Centre    bool
	Precision rows.Precision
	// Dense stores every value, however few are non-zero.
	Dense bool

	// Memory bounds each rank; the zero value means no bound.
	Memory memory.Limit
	// Spill is the directory for the rows beyond that, or empty for $TMPDIR.
	Spill string
	// Footprint is what the training method will hold beside the rows.
	Footprint memory.Footprint
}

// Data is one rank's part of a loaded data set.
type Data struct {
	Schema    schema.Schema
	Transform Transform
	Layout    rows.Layout
	// Shards belong to workers FirstWorker, FirstWorker+1 and so on, of Workers.
	// Row weights average 1 over all shards.
	Shards               []*rows.Shard
	FirstWorker, Workers int
	// Test is this rank's part of the held-out rows, or nil if no rank has any.
	Test *rows.Shard

	// Deviations are the features' standard deviations over the training rows, in the user's units.
	Deviations []float32
	// MeanWeight is what the rows' weights were divided by, unless the classes were balanced.
	MeanWeight float64
	// TotalWeight is the sum of the training rows' weights, as they were given.
	TotalWeight float64

	// The counts are over all ranks.
	Rows, TestRows, Nonzeros int64
	// Fingerprint changes with the rows and their order, but not with the ranks.
	Fingerprint string
	// Notes tell the user what was decided or found.
	Notes []string
	// Warnings are reasons to distrust a model of the data.
	Warnings []string
}

// loader holds what the steps share.
type loader struct {
	Options
	comm     collective.Comm
	notes    []string
	warnings []string
	// emptyRows asks for the rows whose cells are all empty.
	emptyRows bool
	spill     spillDir
}

func (l *loader) note(format string, args ...any) {
	l.notes = append(l.notes, fmt.Sprintf(format, args...))
}

func (l *loader) warn(format string, args ...any) {
	l.warnings = append(l.warnings, fmt.Sprintf(format, args...))
}

// Load reads the data on all ranks together. They all get the same error.
func Load(comm collective.Comm, options Options) (*Data, error) {
	l := &loader{Options: options, comm: comm}
	l.Threads = max(1, l.Threads)
	if l.Memory == (memory.Limit{}) {
		l.Memory = memory.Unlimited
	}
	defer l.dropStaged()
	in, err := l.openTraining()
	if err != nil {
		return nil, err
	}
	defer in.Close()
	var staged *stage
	err = l.withMeans(in, func() (err error) {
		staged, err = l.stageTraining(in)
		return err
	})
	if err != nil {
		return nil, err
	}
	defer func() { staged.release() }()

	data := &Data{}
	if data.Schema, err = l.settleSchema(in, staged); err != nil {
		return nil, err
	}
	if err := l.choosePositive(in, &data.Schema); err != nil {
		return nil, err
	}
	l.noteGaps(in, &staged.rowCounts)
	if l.ChooseWorkers != nil && !l.Partition.Uneven() {
		l.Workers = l.ChooseWorkers(int64((1-l.Holdout)*float64(staged.Rows)), staged.Nonzeros, data.Schema.Features*data.Schema.Outputs())
	}
	data.Workers = l.Workers
	plan, err := l.planShards(staged.Rows)
	if err != nil {
		return nil, err
	}
	data.Rows, data.Nonzeros = plan.rows, staged.Nonzeros
	data.Layout = l.chooseLayout(data.Schema.Features, staged)
	where, err := l.placeRows(l.need(data, staged), data.Layout, staged)
	if err != nil {
		return nil, err
	}

	if l.Known == nil {
		l.conform(staged, &data.Schema)
	}
	stats := l.measure(staged, &data.Schema, plan)
	defer func() { stats.release() }()
	data.Fingerprint = stats.fingerprint
	l.review(staged, stats, &data.Schema)
	if shift := l.shiftForPrecision(stats); shift != nil {
		staged.release()
		stats.release()
		if staged, err = l.stage(in, stageOptions{known: &data.Schema, transform: shift}); err != nil {
			return nil, err
		}
		stats = l.measure(staged, &data.Schema, plan)
		stats.shift = shift.Centre
	}
	if l.Known == nil && data.Schema.Table != nil {
		stats.keepMeans(data.Schema.Table)
	}
	weights, err := l.chooseWeights(stats, &data.Schema)
	if err != nil {
		return nil, err
	}
	if err := l.assignFolds(staged, &data.Schema, plan); err != nil {
		return nil, err
	}
	data.Deviations, data.MeanWeight, data.TotalWeight = stats.deviations(), 1/weights[0], floats.Sum(stats.classWeight)
	l.findOutliers(staged, stats, &data.Schema, plan)
	if err := l.placeUnevenly(staged, &data.Schema, plan); err != nil {
		return nil, err
	}
	var remaining Transform
	data.Transform, remaining = l.chooseTransform(stats, isSparse(data.Schema.Features, staged))
	stats.release()
	if err := l.deal(data, staged, plan, &remaining, weights, where); err != nil {
		return nil, err
	}

	if len(l.TestPaths) > 0 {
		l.Memory.Bytes -= where.taken
		if err := l.loadTest(data, where); err != nil {
			return nil, err
		}
	}
	data.Notes, data.Warnings = l.notes, l.warnings
	return data, nil
}

// stageTraining stages the training rows, and reads them again if that shows that their
// indices must be renumbered.
func (l *loader) stageTraining(in *input) (*stage, error) {
	if !in.Settled() {
		return l.stageUnsettled(in)
	}
	staged, err := l.stage(in, stageOptions{known: l.Known})
	if !errors.Is(err, schema.ErrFarIndex) && (err != nil || !in.TooWide(staged.End, staged.Nonzeros)) {
		return staged, err
	}
	staged.release()
	in.Renumber()
	return l.stageUnsettled(in)
}

// stageUnsettled profiles the input first, unless it is a table of numbers alone. That is
// guessed from its first rows, which saves most large tables a pass.
func (l *loader) stageUnsettled(in *input) (*stage, error) {
	outlook := l.lookAhead(in)
	if outlook.Plain {
		in.Guess(outlook)
		staged, err := l.stage(in, stageOptions{})
		if _, wrongGuess := errors.AsType[decodeError](err); !wrongGuess {
			return staged, err
		}
	}
	if err := l.profile(in, outlook); err != nil {
		return nil, err
	}
	if l.Known != nil {
		l.Known = in.Grown(l.Known)
	}
	return l.stage(in, stageOptions{known: l.Known})
}

// loadTest reads held-out rows, which stay on the rank that parsed them.
func (l *loader) loadTest(data *Data, where storage) error {
	in, err := l.open(l.TestPaths, schema.Request{Known: &data.Schema, Choice: l.Columns.ForTest(), Labelled: true})
	if err != nil {
		return err
	}
	defer in.Close()
	staged, err := l.stage(in, stageOptions{known: &data.Schema, fixedWidth: true, transform: &data.Transform})
	if err != nil {
		return err
	}
	defer staged.release()
	l.noteGaps(in, &staged.rowCounts)
	rows, nonzeros := 0, 0
	staged.each(func(_ int64, r packedRow) { rows, nonzeros = rows+1, nonzeros+int(r.nonzeros) })
	if where.spilled {
		where.window = spill.GroupBytes / 4 // they are only read in order
	} else if where, err = l.placeRows(memory.Need{}, data.Layout, staged); err != nil {
		return err
	}
	out, err := l.makeRows(data, []shardSize{{rows, nonzeros}}, where)
	if err != nil {
		return err
	}
	data.Test, data.TestRows = out.rows[0], staged.Rows
	writer, position := rowWriter{layout: data.Layout, transform: &Transform{}}, 0
	for _, p := range staged.pieces {
		p.each(func(_ int64, r packedRow) {
			writer.write(out, 0, position, r)
			position++
		})
		p.release()
	}
	return cmp.Or(l.checkStaged(), out.finish(l))
}

// isSparse reports whether indices cost less than the zeros that they save.
func isSparse(features int, staged *stage) bool {
	const alwaysDense, minDensity = 32, 0.25
	return features > alwaysDense && float64(staged.Nonzeros) < minDensity*float64(staged.Rows)*float64(features)
}

func (l *loader) chooseLayout(features int, staged *stage) rows.Layout {
	return rows.Layout{Features: features, Precision: l.Precision, Sparse: !l.Dense && isSparse(features, staged)}
}

// need is what training holds beside the rows. It is checked before anything the size of a model is allocated.
func (l *loader) need(data *Data, staged *stage) memory.Need {
	const statistics = 8 // numbers for each feature, which are freed before training
	footprint := l.Footprint
	footprint.RankVectors = max(footprint.RankVectors, statistics)
	need := footprint.Need(float64(data.Schema.Features+1)*float64(data.Schema.Outputs()), data.Schema.Outputs(), staged.Rows, l.Workers, l.comm.Size())
	need.What = fmt.Sprintf("a model of %d features (the highest index is at %s)", data.Schema.Features, staged.locate(staged.Widest))
	return need
}
