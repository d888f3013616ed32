package scale

import (
	"math"
	"slices"

	"localsgd/collective"
	"localsgd/internal/data/load/packed"
	"localsgd/internal/data/schema"
	"localsgd/internal/sys/memory"
	"localsgd/internal/sys/scatter"
	"localsgd/internal/sys/subset"
	"localsgd/kernels/rows"
	"localsgd/kernels/simd"
)

// Of wide data a rank keeps the statistics of few features: those whose home it is, and those that
// all ranks share. The shared ones are all that can be centred, have outliers or be named in a
// note, and there are at most ten times as many as a row has values.

// WideFeatures is the most that sparse data may have for every rank to keep numbers for all of them. Tests lower it.
var WideFeatures = 1 << 16

// IsWide reports whether no rank is to keep a number for each feature.
func IsWide(layout rows.Layout) bool { return layout.Sparse && layout.Features > WideFeatures }

// column is the place of a shared feature in the statistics.
func (stats *Stats) column(feature int) int {
	if !stats.wide {
		return feature
	}
	column, found := slices.BinarySearch(stats.features, uint32(feature))
	if !found {
		panic("scale: the ranks do not share this feature's statistics")
	}
	return column
}

// feature is the inverse of [Stats.column].
func (stats *Stats) feature(column int) int {
	if !stats.wide {
		return column
	}
	return int(stats.features[column])
}

// atHome reports whether this rank counts a column, in a sum that [Stats.combine] will complete.
func (stats *Stats) atHome(column int) bool {
	return !stats.wide || scatter.Home(stats.features[column], stats.ranks) == stats.rank
}

// combine turns figures about this rank's columns into figures about all.
func (stats *Stats) combine(op collective.Op, figures ...*float64) {
	if !stats.wide {
		return
	}
	values := make([]float64, len(figures))
	for i, figure := range figures {
		values[i] = *figure
	}
	stats.comm.Allreduce(values, op)
	for i, figure := range figures {
		*figure = values[i]
	}
}

// least is the least of all ranks' figures.
func (stats *Stats) least(figure float64) float64 {
	negated := -figure
	stats.combine(collective.Max, &negated)
	return -negated
}

// alwaysShared lists the features that are shared however rare: a table's numbers and dates, and those that were shifted.
func alwaysShared(s *schema.Schema, shift *Transform) (features []uint32) {
	if s.Table != nil {
		for feature, c := range s.Table.Spans() {
			if c.IsValue() {
				features = append(features, uint32(feature))
			}
		}
	}
	if shift != nil {
		features = append(features, shift.Centred...)
	}
	return features
}

// addFeatures adds a row's features to a set, on any thread.
func addFeatures(set *subset.Set, r packed.Row) {
	if r.First == packed.Scattered {
		set.AddTogether(r.Index())
		return
	}
	for k := range r.Count {
		set.AddTogether([]uint32{r.First + k})
	}
}

// stagedFeatures numbers the features of this rank's rows, and some more.
func stagedFeatures(staged *packed.Stage, features int, more []uint32) *subset.Set {
	set := subset.New(features)
	set.Add(more...)
	if earnedCopies(staged, features) > 0 { // finding the unused ones would cost more than it saves
		for feature := range uint32(features) {
			set.Add(feature)
		}
	} else {
		staged.ForEach(len(staged.Pieces), func(i int) { staged.Pieces[i].Each(func(_ int64, r packed.Row) { addFeatures(set, r) }) })
	}
	set.Number()
	return set
}

// momentsWidth is the number of figures in a [simd.Moments].
const momentsWidth = 4

func asMoments(figures []float64) *simd.Moments {
	return &momentsIn(figures[:momentsWidth])[0]
}

// keepOwn adds up all ranks' moments of their own features, and keeps the columns that this rank is to have.
func (stats *Stats) keepOwn(moments scatter.Table, always []uint32) {
	var others scatter.Table // the shared columns whose homes are elsewhere
	if stats.ranks > 1 {
		moments = moments.AtHomes(stats.comm, func(into, from []float64) { addMoments(asMoments(into), asMoments(from)) })
		named := subset.Of(always)
		shared := moments.Where(func(i int) bool {
			return asMoments(moments.At(i)).Present >= oftenShare*stats.rows || named.Has(moments.Features[i])
		}).Gathered(stats.comm)
		others = shared.Where(func(i int) bool { return scatter.Home(shared.Features[i], stats.ranks) != stats.rank })
	}
	kept := subset.Of(moments.Features, others.Features)
	stats.features = kept.Members()
	stats.allocate(kept.Len())
	for _, table := range []scatter.Table{moments, others} {
		for i, feature := range table.Features {
			stats.set(kept.Place(feature), asMoments(table.At(i)))
		}
	}
}

// Used counts the features that the training rows have, and those that a rank's are expected to
// once they have been dealt at random. It is nil unless the data is wide. All ranks call it together.
func (stats *Stats) Used() *memory.Used {
	if !stats.wide {
		return nil
	}
	var all, each float64
	// A rank lacks a feature if each of the feature's rows goes to another. Most features are in very few.
	lacks := func(rows float64) float64 { return math.Pow(1-1/float64(stats.ranks), rows) }
	var few [64]float64
	for column, rows := range stats.present {
		switch rows = math.Ceil(rows); {
		case !stats.atHome(column):
		case rows < float64(len(few)):
			few[int(rows)]++
		default:
			all, each = all+1, each+1-lacks(rows)
		}
	}
	for rows := 1; rows < len(few); rows++ {
		all, each = all+few[rows], each+few[rows]*(1-lacks(float64(rows)))
	}
	stats.combine(collective.Sum, &all, &each)
	return &memory.Used{ByAll: all, ByRank: each}
}
