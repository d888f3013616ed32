package schema

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"localsgd/internal/data/source/raw"
	"localsgd/internal/sys/fault"
)

// bindIndices prepares for LIBSVM files. A file counts as the user says, or else as its
// own comment does, or else as the training data did.
func (d *Decoder) bindIndices(headers []raw.Header, request Request) error {
	known := request.Known
	if err := known.checkPositional(headers[0].Name); err != nil {
		return err
	}
	d.ownIndices, d.mayRenumber = true, known == nil
	d.labelFree = known != nil && !known.Weighted && !request.Labelled && !request.Converts
	if known != nil {
		d.firstIndex = &known.FirstIndex
	}
	for _, h := range headers {
		first := d.choice.FirstIndex
		if first == nil && h.Numbered && !d.choice.Rules.PlainIndices {
			first = &h.FirstIndex
		}
		if d.firstIndex == nil {
			d.firstIndex = first
		}
		d.firstIndices = append(d.firstIndices, first)
	}
	for i := range d.firstIndices {
		if known == nil { // a file that does not say counts as the others do
			d.firstIndices[i] = cmp.Or(d.firstIndices[i], d.firstIndex)
		}
	}
	switch {
	case known == nil && (d.choice.HashBits > 0 || d.choice.MinCount > 1):
		d.Renumber()
	case known == nil:
	case d.choice.HashBits > 0 && (known.IDs == nil || known.IDs.HashBits != d.choice.HashBits):
		return fault.Input("--hash cannot change how the model reads indices; leave it out, or train a new model")
	case known.IDs != nil:
		d.ownIndices, d.grows, d.stated.IDs, d.stated.Features = false, request.Grows, known.IDs, known.Features
		if !d.grows {
			d.idPlaces = known.IDs.places()
		}
	}
	return nil
}

// FirstIndex is that of the schema of new data, once all its rows have been read.
func (d *Decoder) FirstIndex(hasIndex0 bool) int {
	switch {
	case d.stated.IDs != nil:
		return 1
	case d.ownIndices && hasIndex0:
		return 0
	case d.firstIndex != nil:
		return *d.firstIndex
	case !d.ownIndices && d.choice.FirstIndex != nil:
		return *d.choice.FirstIndex
	}
	return 1
}

// GuessesFirstIndex reports whether nothing says how some LIBSVM file counts.
func (d *Decoder) GuessesFirstIndex() bool {
	return d.ownIndices && slices.Contains(d.firstIndices, nil)
}

// decodeIndices decodes a LIBSVM row.
func (d *Decoder) decodeIndices(r *raw.Record, row *Row) error {
	if err := d.readIndices(r, row); err != nil {
		return err
	}
	switch {
	case d.stated.IDs != nil:
		d.renumber(row)
	case d.mayRenumber && (len(row.IDs) > 0 || row.End > neverPlaces && !d.choice.Rules.PlainIndices):
		return ErrFarIndex
	case len(row.IDs) > 0:
		row.dropFar()
	}
	return nil
}

// readIndices takes a record's row, with its indices counted as the schema's are.
func (d *Decoder) readIndices(r *raw.Record, row *Row) error {
	row.Row = r.Row
	if row.HasWeight && d.labelFree {
		if err := row.dropLabel(); err != nil {
			return err
		}
	}
	first := d.firstIndices[r.File]
	if first == nil || d.stated.IDs != nil || row.End == 0 { // ids are names, and do not count
		return nil
	}
	if *first == 1 && row.Lowest == 0 {
		return errors.New("there is a feature 0, but the file is said to count from 1; give --first-index 0")
	}
	if shift := *d.firstIndex - *first; shift != 0 {
		for k := range row.Index {
			row.Index[k] += uint32(shift)
		}
		for k := range row.IDs {
			row.IDs[k] = max(row.IDs[k]+uint64(shift), row.IDs[k]>>1) // the largest must not wrap round
		}
		row.Lowest, row.End = row.Lowest+uint32(shift), row.End+uint32(shift)
	}
	return nil
}

// dropFar leaves out the indices that no model has a place for.
func (r *Row) dropFar() {
	near, _ := slices.BinarySearch(r.IDs, MaxFeatures)
	r.index = r.index[:0]
	for _, id := range r.IDs[:near] {
		r.index = append(r.index, uint32(id))
	}
	r.Beyond += len(r.IDs) - near
	r.Index, r.Values, r.IDs, r.End = r.index, r.Values[:near], nil, 0
	if near > 0 {
		r.End = r.Index[near-1] + 1
	}
}

// dropLabel rereads what looked like label:weight as the first index:value of a row without a label.
func (r *Row) dropLabel() error {
	first, ids := r.Label.Number, r.ids()
	id := uint64(min(max(first, 0), MaxFeatures))
	if r.LabelID > 0 {
		id = r.LabelID
	}
	switch far := id >= MaxFeatures || len(r.IDs) > 0; {
	case r.Label.Text != "" || first < 0 || first != math.Trunc(first) || first >= MaxFeatures && r.LabelID == 0,
		!far && r.End > 0 && id >= uint64(r.Lowest), far && slices.Contains(ids, id):
		return fmt.Errorf("the row starts with %s:%v, and the model was trained without such weights; remove the weights", r.Label,
			r.Weight)
	case r.Weight == 0:
	case far:
		at, _ := slices.BinarySearch(ids, id)
		r.IDs, r.Index, r.Values = slices.Insert(ids, at, id), r.Index[:0], slices.Insert(r.Values, at, r.Weight)
	default:
		r.Index, r.Values = slices.Insert(r.Index, 0, uint32(id)), slices.Insert(r.Values, 0, r.Weight)
	}
	if near := uint32(min(id, MaxFeatures-1)); r.End == 0 {
		r.Lowest, r.End = near, near+1
	} else {
		r.Lowest, r.End = min(r.Lowest, near), max(r.End, near+1)
	}
	r.Label, r.HasLabel, r.Weight, r.HasWeight = Label{}, false, 1, false
	return nil
}
