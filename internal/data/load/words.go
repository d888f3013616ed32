package load

import (
	"localsgd/internal/data/schema"
	"localsgd/internal/data/source/raw"
)

// nameWords reads the training rows once more, to name the buckets of free text. All ranks call it together.
func (l *reader) nameWords(in *input, profile *schema.Profile) {
	in.NameWords(overRecords(l, in, (*schema.WordNames).Merge, func() (*schema.WordNames, func(*raw.Record) error) {
		names, add := in.NewWordNames(profile)
		return names, func(r *raw.Record) error {
			if in.training.has(r) {
				add(r)
			}
			return nil
		}
	}))
}
