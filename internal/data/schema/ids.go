package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"localsgd/internal/data/source/raw"
)

// IDs numbers the features of LIBSVM data whose indices are too far apart to be places in a model.
type IDs struct {
	// With HashBits, List holds buckets in place of indices.
	HashBits int `json:"hash_bits,omitempty"`
	// MinCount is the number of rows below which an index got no feature.
	MinCount int64 `json:"min_count,omitempty"`
	// List has each feature's index.
	List []uint64 `json:"list"`
}

// Validate checks a list that was read from a file.
func (s *IDs) Validate(features int) error {
	if len(s.List) != features || s.HashBits < 0 || s.HashBits > MaxHashBits {
		return fmt.Errorf("%d ids with %d hash bits do not fit %d features", len(s.List), s.HashBits, features)
	}
	return nil
}

// ParseIDs reads the list that a converted file keeps. Without any text it returns nil.
func ParseIDs(text []byte, features int) (*IDs, error) {
	if text == nil {
		return nil, nil
	}
	ids := &IDs{}
	if err := cmp.Or(json.Unmarshal(text, ids), ids.Validate(features)); err != nil {
		return nil, fmt.Errorf("meta.json is damaged: %w", err)
	}
	return ids, nil
}

func sameIDs(a, b *IDs) bool {
	return a == b || a != nil && b != nil && a.HashBits == b.HashBits && slices.Equal(a.List, b.List)
}

// Indices up to alwaysPlaces are places in the model, whether they are used or not. Past
// neverPlaces they are renumbered, and between the two that depends on how many values there are.
const (
	alwaysPlaces = 1 << 24
	neverPlaces  = 1 << 28
)

// ErrFarIndex says that the rows must be read again, after [Decoder.Renumber].
var ErrFarIndex = errors.New("an index is too large to be a place in the model")

// TooWide reports whether rows with so many values, whose indices stop before end, must be
// read again after [Decoder.Renumber], since most of a model that wide would go unused.
func (d *Decoder) TooWide(end uint32, values int64) bool {
	return d.mayRenumber && !d.choice.Rules.PlainIndices && end > alwaysPlaces && int64(end) > 4*values
}

// Renumber gives features to the indices in use alone. The rows must then be profiled.
func (d *Decoder) Renumber() {
	d.stated.IDs = &IDs{HashBits: d.choice.HashBits, MinCount: d.choice.MinCount}
	d.ownIndices, d.mayRenumber = false, false
}

// key is what List holds for an index.
func (s *IDs) key(id uint64) uint64 {
	if s.HashBits > 0 {
		return bucket(hashID(id), s.HashBits)
	}
	return id
}

func (d *Decoder) newIDProfile() (*Profile, func(*raw.Record, bool) error) {
	p, row := &Profile{}, &Row{}
	return p, func(r *raw.Record, trains bool) error {
		if err := d.readIndices(r, row); err != nil {
			return err
		}
		if d.choice.Rules.AllRowsAlike {
			row.Weight = 1
		}
		if !trains || !(row.Weight > 0) {
			return nil
		}
		for _, id := range row.ids() {
			p.IDs.add(d.stated.IDs.key(id), uint64(TallyOf(row.Weight).Count))
		}
		return nil
	}
}

// settleIDs adds the profile's indices to the list.
func (d *Decoder) settleIDs(p *Profile) (notes []string) {
	ids := *d.stated.IDs
	before, known, least := len(ids.List), ids.places(), cmp.Or(d.choice.MinCount, ids.MinCount)
	ids.List = slices.Clip(ids.List)
	for key, count := range p.IDs.all() {
		if int64(count) >= least && known.get(key) == 0 {
			ids.List = append(ids.List, key)
		}
	}
	slices.Sort(ids.List[before:])
	d.stated.IDs, d.stated.Features, d.idPlaces = &ids, len(ids.List), ids.places()
	switch added := len(ids.List) - before; {
	case d.grows && added > 0:
		notes = append(notes, fmt.Sprintf("the model gains features for %d new indices", added))
	case d.grows:
	case ids.HashBits > 0:
		notes = append(notes, fmt.Sprintf("the indices are hashed, with a feature for each of the %d buckets in use, of 2^%d", added,
			ids.HashBits))
	default:
		notes = append(notes, fmt.Sprintf(
			"the indices are taken for ids, with a feature for each of the %d in use; --hash and --min-count make fewer", added))
	}
	return notes
}

// places finds a key's feature, from 1.
func (s *IDs) places() *keyTable {
	places := &keyTable{}
	places.reserve(len(s.List))
	for place, key := range s.List {
		places.addOnce(key, uint64(place+1))
	}
	return places
}

// ids are the indices of a row's values, however large.
func (r *Row) ids() []uint64 {
	if len(r.IDs) > 0 {
		return r.IDs
	}
	r.keys = r.keys[:0]
	for _, index := range r.Index {
		r.keys = append(r.keys, uint64(index))
	}
	return r.keys
}

type idEntry struct {
	feature uint32
	value   float64
}

// renumber replaces a row's indices by their features, and adds up those that share a bucket.
func (d *Decoder) renumber(row *Row) {
	entries := row.entries[:0]
	for k, id := range row.ids() {
		if place := d.idPlaces.get(d.stated.IDs.key(id)); place > 0 {
			entries = append(entries, idEntry{uint32(place - 1), row.Values[k]})
		} else {
			row.Beyond++
		}
	}
	slices.SortStableFunc(entries, func(a, b idEntry) int { return cmp.Compare(a.feature, b.feature) })
	row.entries, row.IDs, row.Index, row.Values = entries, nil, row.index[:0], row.Values[:0]
	for k := 0; k < len(entries); {
		feature, sum := entries[k].feature, 0.0
		for ; k < len(entries) && entries[k].feature == feature; k++ {
			sum += entries[k].value
		}
		row.add(feature, sum)
	}
	row.index, row.Lowest, row.End = row.Index, 0, uint32(len(d.stated.IDs.List))
}
