package schema

import (
	"cmp"
	"fmt"
	"slices"

	"localsgd/internal/data/source/cell"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/sys/fault"
)

// Request says what an input is wanted for.
type Request struct {
	// Known is the schema that the input must follow, if there is one yet.
	Known  *Schema
	Choice Choice
	// Labelled says that the input must have labels.
	Labelled bool
	// Grows says that the known schema is to gain the input's new categories and ids.
	Grows bool
	// Resumes says that the input is the training data that Known was settled on.
	Resumes bool
	// Converts says that the rows are not scored, so that they may have weights that Known lacks.
	Converts bool
}

// Hints are what the request tells a format about the files.
func (r Request) Hints() raw.Hints {
	hints := raw.Hints{
		Table: r.Choice.Given(),
		Names: []string{r.Choice.Label, r.Choice.Weight, r.Choice.Offset, r.Choice.Exposure, r.Choice.Group, r.Choice.Time},
	}
	if r.Known == nil || r.Known.Table == nil {
		hints.Names = slices.Concat(hints.Names, r.Choice.Ignore, r.Choice.Categorical, r.Choice.Numeric, r.Choice.Text, r.Choice.Log,
			r.Choice.Smooth)
		return hints
	}
	hints.Table, hints.Complete = true, true
	for _, c := range r.Known.Table.Columns {
		hints.Names, hints.Categories = append(hints.Names, c.Name), append(hints.Categories, c.Categories)
	}
	return hints
}

// Row is a record as features and a label.
type Row struct {
	raw.Row
	// Blank says that a table has a column of labels, and this row's cell is missing.
	Blank bool
	// Missing and Unseen count the cells that were absent, and that held a new category.
	Missing, Unseen int
	// Group is a hash of the row's group, if the request chose a column for that.
	Group uint64
	// Time is from the request's column for that.
	Time float64
	// MissingLabel is how the cell of a blank label was spelled.
	MissingLabel string
	// Beyond counts the values that were left out for having an id without a feature.
	Beyond int

	// The rest is memory that decoding reuses.
	tokenizer
	keys    []uint64
	index   []uint32
	entries []idEntry
}

// Decoder turns an input's records into rows. Decode may be called from many goroutines.
type Decoder struct {
	// Cautions are those of its notes which say that data is lost, or is not taken as it was written.
	Cautions []string
	// stated is what the headers say of the schema.
	stated Schema
	choice Choice
	// grows says that stated is a known schema, which a profile may add to.
	grows bool
	// ownIndices says that the indices are the files' own, and may count from 0 or 1.
	ownIndices bool
	// A table has a binding for each file, and an encoder once its columns' roles are known.
	bindings []*binding
	encoder  *encoder
	// groups and times have, for each file, the place of the column of --group and --time. They are nil if there is none.
	groups, times []int
	groupFlag     string
	// declared marks the columns whose kind the user chose.
	declared []bool
	// meanings has what each column's name suggests, and is nil unless the table is new.
	meanings []meaning
	// timeColumn is the feature that --time names, or nil.
	timeColumn *Column
	// mayNumberRows says that the first column is an identifier if it numbers the rows.
	mayNumberRows bool

	// LIBSVM text has, for each file, the index of its first feature if that is known. Its rows
	// are decoded to count from firstIndex.
	firstIndices []*int
	firstIndex   *int
	// labelFree says that what looks like label:weight is the first feature of a row without a label.
	labelFree bool
	// mayRenumber says that no model fixes the features yet. idPlaces finds those of stated.IDs.
	mayRenumber bool
	idPlaces    *keyTable
}

// NewDecoder checks the files' headers against the request. The notes tell the user what
// was found. A table without a known schema needs [Decoder.Guess] or [Decoder.Settle] next.
func NewDecoder(headers []raw.Header, request Request) (d *Decoder, notes []string, err error) {
	d = &Decoder{choice: request.Choice}
	if err := d.findKeys(headers, request.Choice); err != nil {
		return nil, nil, fault.Input("%w", err)
	}
	switch first := headers[0]; {
	case first.Columns != nil:
		notes, err = d.bindTables(headers, request)
	case request.Choice.Offset != "" || request.Choice.Exposure != "":
		err = fault.Input("%s: --offset and --exposure choose columns of a table, and this is not one; give a table, or leave them out",
			first.Name)
	case request.Choice.Given():
		err = fault.Input("%s: %s is for the columns of a CSV file or another table, and this is not one; leave it out", first.Name,
			request.Choice.tableFlag())
	case first.Matrix != nil && request.Known == nil && (d.choice.HashBits > 0 || d.choice.MinCount > 0):
		err = fault.Input("%s: --hash and --min-count are for categories, words and LIBSVM indices, and this holds a matrix; "+
			"leave them out", first.Name)
	case first.Matrix != nil:
		err = d.bindMatrices(headers, request)
	default:
		err = d.bindIndices(headers, request)
	}
	return d, notes, err
}

// Decode fills in a row, which shares memory with the record or reuses its own.
func (d *Decoder) Decode(r *raw.Record, row *Row) (err error) {
	row.Missing, row.Unseen, row.Beyond, row.MissingLabel = 0, 0, 0, ""
	if d.groups != nil && d.bindings == nil {
		if row.Group, err = d.queryOf(&r.Row); err != nil {
			return err
		}
	}
	if d.firstIndices != nil {
		return d.decodeIndices(r, row)
	}
	if d.bindings == nil {
		row.Row = r.Row
		return nil
	}
	err = d.encoder.encode(row, &r.Cells, d.bindings[r.File])
	if err == nil && d.groups != nil && !row.Blank {
		row.Group, err = d.groupOf(&r.Cells, d.groups[r.File])
	}
	if err == nil && d.times != nil && !row.Blank {
		row.Time, err = d.timeOf(&r.Cells, d.times[r.File], &d.encoder.missing)
	}
	return err
}

// caution marks a note as one of the Cautions.
func (d *Decoder) caution(note string) string {
	d.Cautions = append(slices.Clip(d.Cautions), note)
	return note
}

// Rules are the request's.
func (d *Decoder) Rules() Rules { return d.choice.Rules }

// OwnIndices reports whether the rows keep the files' own indices, so that the first and
// the last are known only once all have been read. Otherwise they count from 0.
func (d *Decoder) OwnIndices() bool { return d.ownIndices }

// Stated is the part of the training data's schema that needs no pass over the rows: Table,
// IDs, Weighted, and Features unless the rows keep their own indices.
func (d *Decoder) Stated() Schema {
	s := d.stated
	if d.bindings != nil {
		s.Features = s.Table.Features()
	}
	return s
}

// LabelAdvice ends a message about labels that cannot be trained on.
func (d *Decoder) LabelAdvice() string {
	if d.bindings != nil {
		return fmt.Sprintf("; the label is the column %q, and --label chooses another", d.stated.Table.Find(RoleLabel).Name)
	}
	return "; check the labels"
}

// Settled reports whether the features are known for sure. If not, the input needs a profile.
func (d *Decoder) Settled() bool {
	if d.bindings == nil {
		return d.firstIndices == nil || d.stated.IDs == nil || d.idPlaces != nil
	}
	return d.encoder != nil && d.encoder.purpose != guessedData
}

// Guess takes every column to hold numbers alone, as an outlook that is plain suggests.
// Decoding any other cell is an error.
func (d *Decoder) Guess(outlook *Outlook) {
	d.encoder = newEncoder(d, guessedData, inTurn)
	for i, digits := range outlook.Digits {
		d.encoder.columns[i].digits = digits && !d.choice.Rules.NoCodes
	}
}

// Settle fixes the features, from a profile of all the rows.
func (d *Decoder) Settle(p *Profile, forEach ForEach) (notes []string, err error) {
	switch {
	case d.bindings == nil:
		return d.settleIDs(p), nil
	case d.grows:
		return d.growTable(p, forEach), nil
	}
	return d.settleTable(p, forEach)
}

// Trial returns a copy that may be settled without settling this one.
func (d *Decoder) Trial() *Decoder {
	trial := *d
	if d.bindings != nil {
		trial.stated.Table = d.stated.Table.clone()
	}
	return &trial
}

// WithoutFeatures returns a copy that needs no profile, and gives rows all but their features.
func (d *Decoder) WithoutFeatures() *Decoder {
	bare := d.Trial()
	if d.bindings == nil {
		bare.idPlaces = &keyTable{}
		return bare
	}
	table := bare.stated.Table
	table.Crosses = nil
	for i, c := range table.Columns {
		if c.isFeature() {
			table.Columns[i] = Column{Name: c.Name, Role: RoleIgnored}
		}
	}
	bare.encoder = newEncoder(bare, profiledData, inTurn)
	return bare
}

// Grown is the known schema with all that it has gained from the input's profile.
func (d *Decoder) Grown(known *Schema) *Schema {
	grown := *known
	if stated := d.Stated(); d.grows {
		grown.Table, grown.IDs, grown.Features = stated.Table, stated.IDs, stated.Features
	}
	return &grown
}

// missing are the user's spellings of a missing cell, or else those of the training data.
func (d *Decoder) missing() cell.Missing {
	if words := d.choice.missingWords(); words != nil {
		return cell.NewMissing(words)
	}
	return cell.NewMissing(d.stated.Table.MissingWords)
}

// hashBits is the width of a column's buckets, should it need any.
func (d *Decoder) hashBits(c *Column) int {
	return cmp.Or(c.HashBits, d.choice.HashBits, DefaultHashBits)
}

// PassesRows reports whether decoding leaves a record's row as it is.
func (d *Decoder) PassesRows() bool { return d.firstIndices == nil && d.bindings == nil }
