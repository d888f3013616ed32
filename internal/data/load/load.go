// Package load turns an input's rows into one shard for each worker.
//
// Package source reads the records and package schema makes rows of them. Loading then
// has four steps, and no rank ever holds more than its share:
//
//  1. Each rank parses its own pieces of the input, and stages the rows in packed form.
//  2. The ranks add up their counts, which fixes the schema and every row's number.
//  3. Package scale measures the columns, and chooses their units.
//  4. Package partition gives each row its worker. Rows travel in bounded waves, and the staged copy is freed.
//
// A table with categories or missing values is profiled before step 1, and so are LIBSVM indices that
// are far apart. Step 1 is repeated only where the first rows gave no sign of that, and for a
// column that must be centred before it is rounded, and once a sample has decided the curves of --smooth. [Stream] and [Convert] read the
// same rows without keeping them.
package load

import (
	"cmp"
	"errors"

	"localsgd/collective"
	"localsgd/internal/data/load/packed"
	"localsgd/internal/data/partition"
	"localsgd/internal/data/scale"
	"localsgd/internal/data/schema"
	"localsgd/internal/data/source"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/memory"
	"localsgd/kernels/rows"
	"localsgd/kernels/rows/spill"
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
	// Scales, if set, are that model's, and are kept.
	Scales *schema.Scales
	// Samples asks for those of [Data].
	Samples bool
	// Smoother is needed if the Columns ask for curves.
	Smoother Smoother
	// Resumed, if set, is the [Data.Encoding] of the run that is resumed. The data is read and scaled as it says.
	Resumed []byte

	Workers, Threads int
	// ChooseWorkers, if not nil, replaces Workers once the data's size is known.
	ChooseWorkers func(rows, values int64, weights int) int
	Partition     partition.Kind
	Seed          uint64
	// Holdout is the fraction of rows to set aside as test data.
	Holdout float64
	// Folds, if not 0, is the number of folds to put the training rows in.
	Folds int
	// FoldsOptional fills as many of them as the rows allow, and refuses nothing.
	FoldsOptional bool
	// KeepGroups asks for [Data.Groups].
	KeepGroups bool
	// Balanced gives every class the same total weight.
	Balanced bool

	// HuberDelta is that of the Huber loss, or 0 for another. It is only compared with the labels.
	HuberDelta float64

	Scale scale.Scaling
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
	// KeepPacked says that the method gains less from centring wide indicators and counts than from their smaller rows.
	KeepPacked bool
	// Footprint is what the training method will hold beside the rows.
	Footprint memory.Footprint
}

// Data is one rank's part of a loaded data set.
type Data struct {
	Schema    schema.Schema
	Transform scale.Transform
	Layout    rows.Layout
	// Shards belong to workers FirstWorker, FirstWorker+1 and so on, of Workers.
	// Row weights average 1 over all shards.
	Shards               []*rows.Shard
	FirstWorker, Workers int
	// Groups has a number for the group of each row of each shard, if that was asked.
	Groups [][]uint64
	// Test is this rank's part of the held-out rows, or nil if no rank has any.
	Test *rows.Shard

	// Scales are the transform's factors as a model keeps them, or nil.
	Scales *schema.Scales
	// Means and Deviations are the features' over the training rows, in the user's units.
	Means, Deviations *scale.Numbers
	// Samples has, by their first features, sorted values of a table's columns of numbers and dates. It is nil for other data.
	Samples map[int][]float64
	// Used counts the features that the rows have. It is nil unless the data is wide.
	Used *memory.Used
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
	// Cautions are those of the notes which say that data is lost, or is not taken as it was written.
	Cautions []string
	// Warnings are reasons to distrust a model of the data.
	Warnings []string

	// Transform is shift, which may be nil, and then afterShift.
	shift      *scale.Transform
	afterShift scale.Transform
}

// loader takes training data through the steps.
type loader struct {
	Options
	*reader
	disk *disk
	plan partition.Plan
	// initial is Known before it grew.
	initial *schema.Schema
	// resumed is what the run's checkpoint holds, or nil.
	resumed *encoding
}

func newLoader(comm collective.Comm, o Options) *loader {
	o.Threads, o.Memory = max(1, o.Threads), cmp.Or(o.Memory, memory.Unlimited)
	o.Columns.LabelIsQuantity = o.Task == schema.Regression
	l := &loader{Options: o, initial: o.Known, reader: newReader(comm, o.Threads, o.Dialect)}
	l.disk = &disk{comm: comm, dir: o.Spill, chosen: o.Memory.Chosen}
	l.plan = partition.Plan{
		Kind: o.Partition, Workers: o.Workers, Seed: o.Seed, Holdout: o.Holdout, Folds: o.Folds, FoldsOptional: o.FoldsOptional,
		Group: o.Columns.Group, Time: o.Columns.Time, SplitsGroups: o.Columns.Rules.AllRowsAlike, Note: l.note,
	}
	return l
}

// Load reads the data on all ranks together. They all get the same error.
func Load(comm collective.Comm, options Options) (*Data, error) {
	l := newLoader(comm, options)
	defer l.disk.dropStaged()
	if err := l.resume(); err != nil {
		return nil, err
	}
	in, err := l.openTraining()
	if err != nil {
		return nil, l.resumed.explain(err)
	}
	defer in.Close()
	var staged *stage
	err = l.withMeans(in, func() error { return l.findTrainingRows(in, nil) }, func() (err error) {
		staged, err = l.stageTraining(in)
		return err
	})
	if err != nil {
		return nil, l.resumed.explain(err)
	}
	defer func() { staged.Release() }()

	data := &Data{}
	if data.Schema, err = l.settleSchema(staged); err != nil {
		return nil, err
	}
	l.noteCounts(in, &staged.rowCounts)
	if l.Known == nil {
		staged.conform(&data.Schema)
	}
	if err := l.findCurves(data, staged); err != nil {
		return nil, err
	}
	if err := l.planShards(data, staged); err != nil {
		return nil, err
	}
	classFactors, err := l.rescale(data, staged)
	if err != nil {
		return nil, err
	}
	if l.Samples && data.Schema.Table != nil {
		data.Samples = scale.SampleValues(&staged.Stage, data.Schema.Table, data.shift)
	}
	data.Layout = data.scaledLayout()
	where, err := l.placeRows(l.need(data, staged), data.Layout, staged)
	if err != nil {
		return nil, err
	}
	l.noteSpilled(where, staged)
	err = l.plan.AssignFolds(&staged.Stage, &data.Schema)
	if err == nil && l.Partition.Uneven() {
		err = l.plan.PlaceUnevenly(&staged.Stage, &data.Schema)
	}
	if err == nil {
		err = l.deal(data, staged, classFactors, where)
	}
	if err == nil && len(l.TestPaths) > 0 {
		l.Memory.Bytes -= where.taken
		err = l.loadTest(data, where)
	}
	if err != nil {
		return nil, err
	}
	data.Notes, data.Cautions, data.Warnings = l.notes, l.cautions, l.warnings
	return data, nil
}

// planShards holds rows out, settles the workers and the layout of the rest, and refuses them early if they cannot be stored.
func (l *loader) planShards(data *Data, staged *stage) error {
	if err := l.plan.HoldOut(&staged.Stage); err != nil {
		return err
	}
	if l.ChooseWorkers != nil && !l.Partition.Uneven() {
		weights := data.Schema.Features * data.Schema.Outputs()
		l.plan.Workers = l.ChooseWorkers(int64((1-l.Holdout)*float64(staged.Rows)), staged.Nonzeros, weights)
	}
	data.Workers, data.Rows, data.Nonzeros = l.plan.Workers, staged.TrainingRows(), staged.Nonzeros
	if err := l.plan.CheckWorkers(data.Rows); err != nil {
		return err
	}
	data.Layout = l.chooseLayout(data.Schema.Features, staged)
	_, err := l.placeRows(l.need(data, staged), data.Layout, staged)
	return err
}

// withClients has the decoder find each row's client, as it would a group of cross-validation.
func (l *loader) withClients(choice schema.Choice) (schema.Choice, error) {
	switch column := l.Partition.Column(); {
	case column == "":
	case choice.Group != "" && choice.Group != column:
		return choice, fault.Input("--partition %s and --group %s name two columns; give both the same one, or leave one out",
			l.Partition, choice.Group)
	default:
		choice.Group, choice.GroupFlag = column, "--partition"
	}
	return choice, nil
}

func (l *loader) openTraining() (*input, error) {
	choice, err := l.withClients(l.Columns)
	if err != nil {
		return nil, err
	}
	request := schema.Request{Known: l.Known, Choice: choice, Labelled: true, Grows: l.resumed == nil, Resumes: l.resumed != nil}
	switch {
	case l.Columns.Group != "" && l.Columns.Time != "":
		return nil, fault.Input("--group and --time are two ways to keep rows apart, and a group may span any time; give one of them")
	case len(l.Paths) > 0 && l.Rows != nil:
		return nil, fault.Input("there are both files and rows in memory to train on; give one or the other")
	case len(l.Paths) > 0:
		return l.open(l.Paths, request)
	}
	records, err := source.OpenRows(l.comm, l.Rows)
	if err != nil {
		return nil, err
	}
	return l.decode(records, request)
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
	if err == nil {
		staged.Release()
	}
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
	l.hold(in, outlook, l.Memory.Bytes*l.spillShare()*heldShare)
	defer in.held.release()
	if err := l.findTrainingRows(in, outlook); err != nil {
		return nil, err
	}
	if err := l.profile(in, outlook); err != nil {
		return nil, err
	}
	if l.Known != nil {
		l.Known = in.Grown(l.Known)
	}
	in.held.last = true
	return l.stage(in, stageOptions{known: l.Known})
}

// loadTest reads held-out rows, which stay on the rank that parsed them.
func (l *loader) loadTest(data *Data, where storage) error {
	in, err := l.open(l.TestPaths, schema.Request{Known: &data.Schema, Choice: l.Columns.ForTest(), Labelled: true})
	if err != nil {
		return err
	}
	defer in.Close()
	early, late := data.Transform.Split()
	staged, err := l.stage(in, stageOptions{known: &data.Schema, fixedWidth: true, transform: early})
	if err != nil {
		return err
	}
	defer staged.Release()
	l.noteCounts(in, &staged.rowCounts)
	layout, rows, nonzeros := data.Layout.Plain(), 0, 0
	staged.Each(func(_ int64, r packed.Row) { rows, nonzeros = rows+1, nonzeros+int(r.Nonzeros) })
	if where.spilled {
		where.window, where.bytes = spill.GroupBytes/4, 0 // they are only read in order
	} else if where, err = l.placeRows(memory.Need{}, layout, staged); err != nil {
		return err
	}
	l.noteSpilled(where, staged)
	out, err := l.makeRows(data, layout, []shardSize{{rows, nonzeros}}, where)
	if err != nil {
		return err
	}
	data.Test, data.TestRows = out.rows[0], staged.Rows
	late.Prepare(l.comm, func(visit func(packed.Row)) { staged.Each(func(_ int64, r packed.Row) { visit(r) }) })
	writer, position := rowWriter{layout: layout, transform: late}, 0
	for _, p := range staged.Pieces {
		p.Each(func(_ int64, r packed.Row) {
			writer.write(out, 0, position, r, r.Weight)
			position++
		})
		p.Release()
	}
	return cmp.Or(l.disk.checkStaged(), out.finish(l.disk))
}
