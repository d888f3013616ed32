package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"localsgd/internal/data/source/raw"
	"localsgd/internal/sys/fault"
)

// bindTables finds the schema's columns in each file. Without a known table, the first
// file that has rows provides them.
func (d *Decoder) bindTables(headers []raw.Header, request Request) (notes []string, err error) {
	if request.Known != nil {
		d.stated.Table = request.Known.Table
		d.grows = request.Grows && !d.choice.Rules.NoGrowth && d.stated.Table.canGrow()
	}
	if words := d.choice.missingWords(); request.Grows && request.Known != nil && words != nil &&
		(d.stated.Table == nil || !slices.Equal(words, d.stated.Table.MissingWords)) {
		return nil, fault.Input("--missing cannot change which cells the model takes for missing; leave it out, or train a new model")
	}
	if d.grows {
		d.stated.Table = d.stated.Table.clone()
	}
	for _, h := range headers {
		b, found, err := d.bindTable(h.Columns, &request)
		if err != nil {
			return nil, fault.Input("%s: %w", h.Name, err)
		}
		d.bindings = append(d.bindings, b)
		for _, note := range slices.Concat(h.Notes, found) {
			notes = append(notes, h.Name+": "+note)
		}
	}
	if d.stated.Table == nil {
		return nil, fault.Input("%s: there are no rows of data", headers[0].Name)
	}
	if request.Known == nil {
		if !d.choice.Rules.PlainColumns {
			d.stated.Table.Revision = 1
		}
		d.readNames()
		if err := d.checkLabelByNames(); err != nil {
			return nil, fault.Input("%s: %w", headers[0].Name, err)
		}
	}
	if request.Resumes {
		d.encoder = newEncoder(d, profiledData, inTurn)
	} else if request.Known != nil && !d.grows {
		d.encoder = newEncoder(d, newData, inTurn)
	}
	const most = 10 // a directory may hold thousands of files that are all alike
	return notes[:min(most, len(notes))], nil
}

func (d *Decoder) bindTable(file *raw.Columns, request *Request) (b *binding, notes []string, err error) {
	if file.Width == 0 {
		return &binding{Columns: file}, nil, nil
	}
	if file.TitleLines > 0 {
		notes = append(notes, fmt.Sprintf("%d row(s) above the table are taken for its title", file.TitleLines))
	}
	if request.Known != nil && request.Known.Table == nil && request.Choice.Offset+request.Choice.Exposure != "" {
		return nil, nil, errors.New("--offset and --exposure cannot be used, since the model was trained without them")
	}
	switch {
	case request.Resumes && d.stated.Table != nil:
		b, err = request.Choice.matchResumed(d.stated.Table, file)
		request.Choice = request.Choice.ForTest()
	case d.stated.Table != nil:
		b, err = match(d.stated.Table, file, request.Choice)
		if err == nil && request.Known != nil {
			err = request.Choice.checkAgainst(d.stated.Table, b)
		}
	default:
		features := 0
		if request.Known != nil {
			features = request.Known.Features
		}
		d.stated.Table, err = chooseTable(file, request.Choice, features)
		b = identity(file)
		if err == nil && request.Known == nil {
			d.declared, err = request.Choice.declare(d.stated.Table, file)
		} else if err == nil {
			err = cmp.Or(request.Known.checkIDs(), request.Choice.checkAgainst(d.stated.Table, b))
		}
		request.Choice = request.Choice.ForTest() // later files may have another order
		if file.Names == nil {
			notes = append(notes, "the first row is taken for data, not for a header; if it is one, add --header yes")
		}
	}
	if err != nil {
		return nil, nil, err
	}
	if len(b.Unused) > 0 {
		notes = append(notes, "columns that the training data lacks are left out: "+quoteAll(b.Unused))
	}
	table := d.stated.Table
	b.labelled = b.has(table, RoleLabel)
	switch label, weight := table.Find(RoleLabel), table.Find(RoleWeight); {
	case request.Labelled && label == nil:
		err = errors.New("it has no column of labels besides the model's features")
	case request.Labelled && !b.labelled:
		err = fmt.Errorf("it lacks the column of labels, %q", label.Name)
	case request.Known == nil && weight != nil && !b.has(table, RoleWeight):
		err = fmt.Errorf("it lacks the column of weights, %q", weight.Name)
	}
	return b, notes, err
}

// bindMatrices checks that the files' columns are each other's, and the known schema's.
func (d *Decoder) bindMatrices(headers []raw.Header, request Request) error {
	for i, h := range headers {
		m := h.Matrix
		table, err := ParseTable(m.Table, m.Features)
		ids, idsErr := ParseIDs(m.IDs, m.Features)
		if err := cmp.Or(err, idsErr); err != nil {
			return fault.Input("%s: %w", h.Name, err)
		}
		if i == 0 {
			d.stated, d.ownIndices = Schema{Table: table, IDs: ids, Weighted: m.LabelWeights, Features: m.Features}, m.FromLIBSVM
		}
		fixedWidth := m.Dense && !m.FromLIBSVM
		switch known := request.Known; {
		case request.Labelled && !m.Labelled:
			return fault.Input("%s: it has no array y of labels; add one, as in numpy.savez(file, X=X, y=y)", h.Name)
		case m.FromLIBSVM != d.ownIndices || !sameFeatures(table, d.stated.Table) || !sameIDs(ids, d.stated.IDs) || fixedWidth &&
			m.Features != d.stated.Features:
			return fault.Input("%s: its columns are not those of %s; give all the files the same ones, or convert them together", h.Name,
				headers[0].Name)
		case known == nil:
		case known.Table.Offset() != nil:
			return known.checkPositional(h.Name)
		case ids == nil && known.IDs != nil:
			return fault.Input("%s: %w", h.Name, known.checkIDs())
		case !sameIDs(ids, known.IDs):
			return fault.Input("%s: it was converted with other ids than the training data; give the LIBSVM file itself, or convert "+
				"it with --like", h.Name)
		case known.Table != nil && table != nil && !sameFeatures(known.Table, table):
			return fault.Input("%s: it was converted with other columns or categories than the training data; give the table itself, "+
				"or convert it with --like", h.Name)
		case table == nil && known.checkPositional(h.Name) != nil:
			return known.checkPositional(h.Name)
		case fixedWidth && m.Features != known.Features:
			return fault.Input("%s: X has %d columns and the model has %d features; give it the columns of the training data", h.Name,
				m.Features, known.Features)
		}
		d.stated.Features = max(d.stated.Features, m.Features)
	}
	return nil
}

// ParseTable reads the columns that a converted file keeps. Without any text it returns nil.
func ParseTable(text []byte, features int) (*Table, error) {
	if text == nil {
		return nil, nil
	}
	table := &Table{}
	if err := cmp.Or(json.Unmarshal(text, table), table.Validate(features)); err != nil {
		return nil, fmt.Errorf("meta.json is damaged: %w", err)
	}
	return table, nil
}

func sameFeatures(a, b *Table) bool {
	return a == b || a != nil && b != nil && slices.Equal(a.featureKeys(), b.featureKeys())
}

// checkPositional refuses a file of bare numbers for a model that needs a table's text.
func (s *Schema) checkPositional(name string) error {
	if s == nil || s.Table == nil {
		return nil
	}
	if what := s.Table.NeedsCells(); what != "" {
		return fault.Input("%s: the model was trained on a table with %s, and this file has no columns; give a table too", name, what)
	}
	return nil
}

// checkIDs refuses columns for a model that finds its features by their ids.
func (s *Schema) checkIDs() error {
	if s.IDs != nil {
		return errors.New("the model finds its features by their LIBSVM ids, and these rows have none; give LIBSVM text, or a file " +
			"that was converted with --like")
	}
	return nil
}
