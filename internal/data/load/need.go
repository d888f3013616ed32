package load

import (
	"cmp"
	"fmt"

	"localsgd/internal/data/scale"
	"localsgd/internal/sys/memory"
)

// need is what training holds beside the rows. It is first checked before anything the size of a model
// is allocated, when wide data's features have yet to be counted and are taken to be none.
func (l *loader) need(data *Data, staged *stage) memory.Need {
	const statistics = 8 // numbers for each feature, which are freed before training
	footprint, features, outputs := l.Footprint, float64(data.Schema.Features+1), data.Schema.Outputs()
	if scale.IsWide(data.Layout) {
		footprint.Used = cmp.Or(data.Used, &memory.Used{})
	} else {
		footprint.RankVectors = max(footprint.RankVectors, statistics-footprint.LocalVectors-footprint.OwnedVectors)
	}
	need := footprint.Need(features*float64(outputs), outputs, staged.Rows, data.Workers, l.comm.Size())
	need.What = fmt.Sprintf("a model of %d features (the highest index is at %s)", data.Schema.Features, staged.locate(staged.Widest))
	return need
}
