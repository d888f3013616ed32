package load

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"localsgd/collective"
	"localsgd/internal/data/schema"
	"localsgd/internal/data/source"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
)

// input is a source of records, with the decoder that makes rows of them.
type input struct {
	*source.Input
	*schema.Decoder
	// A matrix's missing values take these means. lacksMeans says that one has found none.
	matrix     bool
	means      []float64
	lacksMeans atomic.Bool
	// known says that the schema was given, so that no means are sought.
	known bool
	// training has the rows that the schema and the means are learnt from.
	training trainingRows
	held     *heldTable
}

// reader opens and profiles inputs, and collects what the user is to be told.
type reader struct {
	comm    collective.Comm
	threads int
	dialect raw.Dialect
	// emptyRows asks for the rows whose cells are all empty.
	emptyRows bool

	// cautions are those of the notes which say that data is lost, or is not taken as it was written.
	notes, cautions, warnings []string
}

func newReader(comm collective.Comm, threads int, dialect raw.Dialect) *reader {
	return &reader{comm: comm, threads: max(1, threads), dialect: dialect}
}

func (l *reader) note(format string, args ...any) {
	l.notes = append(l.notes, fmt.Sprintf(format, args...))
}

func (l *reader) caution(format string, args ...any) {
	l.note(format, args...)
	l.cautions = append(l.cautions, l.notes[len(l.notes)-1])
}

func (l *reader) warn(format string, args ...any) {
	l.warnings = append(l.warnings, fmt.Sprintf(format, args...))
}

// open opens files. All ranks call it together.
func (l *reader) open(paths []string, request schema.Request) (*input, error) {
	hints := l.hints(request)
	records, err := source.Open(l.comm, l.threads, paths, hints)
	if err != nil {
		return nil, err
	}
	in, err := l.decode(records, request)
	if err != nil || records.Headers()[0].Columns == nil {
		return in, err
	}
	if request.Known == nil {
		in.Stated().Table.Dialect = hints.Dialect
	}
	return in, nil
}

// hints adds what the user has said of the files to what the request tells of them.
func (l *reader) hints(request schema.Request) raw.Hints {
	hints := request.Hints()
	hints.EmptyRows, hints.FirstRules = l.emptyRows, request.Choice.Rules.OldLayout
	hints.NoMetadata = request.Choice.Rules.PlainColumns
	var kept raw.Dialect
	if known := request.Known; known != nil {
		hints.OneFeature = known.Features == 1
		if known.Table != nil {
			kept, hints.OneFeature = known.Table.Dialect, known.Table.FeatureColumns() == 1
			hints.NoMetadata = !known.Table.IsRevised()
		}
	}
	hints.Dialect = l.dialect.Or(kept)
	if hints.Dialect != l.dialect.Or(raw.Dialect{}) {
		l.note("the files are read with %s, as the training data was; give auto for a flag that does not suit them", hints.Dialect)
	}
	return hints
}

// decode needs no agreement, since all ranks have the same headers.
func (l *reader) decode(records *source.Input, request schema.Request) (*input, error) {
	decoder, notes, err := schema.NewDecoder(records.Headers(), request)
	if err != nil {
		records.Close()
		return nil, err
	}
	l.notes = append(l.notes, notes...)
	return &input{
		Input: records, Decoder: decoder, known: request.Known != nil, held: new(heldTable),
		matrix: records.Headers()[0].Matrix != nil, means: request.Known.FeatureMeans(),
	}, nil
}

// eachRow visits all the rows, in order, on one thread of one process.
func (in *input) eachRow(visit func(row *schema.Row) error) error {
	var row schema.Row
	return in.Each(func(r *raw.Record) error {
		if err := in.Decode(r, &row); err != nil {
			return err
		}
		return visit(&row)
	})
}

// lookAhead profiles the first rows of a table's files, each on the rank that has opened it already.
func (l *reader) lookAhead(in *input) *schema.Outlook {
	const enoughFiles = 8 // once one is not plain
	sample, add := in.NewProfile(nil)
	sampledAll := in.Stated().Table != nil
	for n, file := range in.Described(l.comm) {
		sampledAll = sampledAll && (n < enoughFiles || in.Outlook(sample).Plain) &&
			in.Sample(file, func(r *raw.Record) error { return add(r, true) })
	}
	outlook := in.Outlook(mergeRanks(l.comm, sample, l.mergeProfiles))
	outlook.Plain = !slices.Contains(cluster.Gather(l.comm, sampledAll), false) && outlook.Plain
	return outlook
}

// profile reads a whole input to settle its features. A column of a table whose first rows
// were all numbers, and which turns out to hold categories, takes a second pass.
func (l *reader) profile(in *input, outlook *schema.Outlook) error {
	all := l.profileOnce(in, outlook)
	if in.Incomplete(all) {
		outlook = in.Outlook(all)
		if limit := in.held.limit; in.held.Table != nil { // it lacks the spellings that are now needed
			in.held.release()
			l.hold(in, outlook, limit)
		}
		all = l.profileOnce(in, outlook)
	}
	notes, err := in.Settle(all, l.forEach)
	if err != nil {
		return fault.Input("%s: %w", in.Files[0].Name, err)
	}
	l.notes, l.cautions = append(l.notes, notes...), append(l.cautions, in.Cautions...)
	if in.HasWords() {
		l.nameWords(in, all)
	}
	return nil
}

func (l *reader) forEach(n int, work func(i int)) { cluster.ForEach(n, l.threads, work) }

func (l *reader) profileOnce(in *input, outlook *schema.Outlook) *schema.Profile {
	if in.held.Table != nil {
		return mergeRanks(l.comm, in.ProfileBatches(outlook, in.held.Batches(), in.training.has, l.forEach), l.mergeProfiles)
	}
	return overRecords(l, in, l.mergeProfiles, func() (*schema.Profile, source.Visitor) {
		part, add := in.NewProfile(outlook)
		return part, func(r *raw.Record) error { return add(r, in.training.has(r)) }
	})
}

func (l *reader) mergeProfiles(into, from *schema.Profile) { into.Merge(from, l.forEach) }

// overRecords has each thread of each rank sum up its share of the records in a part, and merges all the parts.
func overRecords[T any](l *reader, in *input, merge func(into, from T), newPart func() (T, source.Visitor)) T {
	pieces := in.Read(l.comm.Rank(), l.comm.Size())
	defer pieces.Close()
	parts := make([]T, l.threads)
	cluster.OnThreads(l.threads, func(thread int) {
		part, visit := newPart()
		parts[thread] = part
		// The pass that stages the rows reports any fault, with its line.
		for scratch := new(source.Scratch); ; {
			if _, err := pieces.Next(scratch, visit); errors.Is(err, io.EOF) {
				return
			}
		}
	})
	for _, part := range parts[1:] {
		merge(parts[0], part)
	}
	return mergeRanks(l.comm, parts[0], merge)
}

// mergeRanks adds up every rank's part in a tree, so that no rank holds more than two.
func mergeRanks[T any](comm collective.Comm, mine T, merge func(into, from T)) T {
	rank := comm.Rank()
	for step := 1; step < comm.Size(); step *= 2 {
		if rank%(2*step) == step {
			cluster.Send(comm, mine, rank-step)
		} else if rank%(2*step) == 0 && rank+step < comm.Size() {
			merge(mine, cluster.Receive[T](comm, rank+step))
		}
	}
	return cluster.FromRoot(comm, mine)
}
