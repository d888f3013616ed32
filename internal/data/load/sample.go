package load

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/data/load/packed"
	"localsgd/internal/data/schema"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/random"
)

// Sample is some of the training rows, in the order of the input. It does not depend on the ranks, or on the seed.
type Sample struct {
	Schema *schema.Schema
	// Columns are places among the table's columns. Lowest and Highest are their extremes in all training rows.
	Columns         []int
	Lowest, Highest []float64
	Rows            []SampledRow
	// AllRows counts the training rows, and TotalWeight adds up their weights as they were given.
	AllRows, TotalWeight float64
}

// SampledRow is a row as training would have it.
type SampledRow struct {
	Label, Weight, Offset float64
	// Chance is that of being drawn.
	Chance float64
	// Index and Values are the features in the units of the penalty.
	Index  []uint32
	Values []float64
	// Numbers has the first feature of each of the sample's columns, in the user's units.
	Numbers []float64
}

// sampler draws from staged rows that have been measured.
type sampler struct {
	Sample
	staged *stage
	data   *Data
	// features are the columns' first, and origins what was taken off them before they were staged.
	features []int
	origins  []float64
}

// stratum sets apart the outcomes that may be rare, and then say most: each class, and counts or amounts above 0.
func (s *sampler) stratum(label float64) int {
	switch {
	case s.Schema.Task != schema.Regression:
		return s.Schema.Class(label)
	case s.Schema.Link != "" && label > 0:
		return 1
	}
	return 0
}

// drawSample gives rank 0 about so many rows, and the other ranks none. All ranks call it together.
func (l *loader) drawSample(data *Data, staged *stage, classFactors []float64, columns []int, rows int) *Sample {
	s := &sampler{
		Sample: Sample{Schema: &data.Schema, Columns: columns, AllRows: float64(data.Rows), TotalWeight: data.TotalWeight},
		staged: staged, data: data,
	}
	for _, i := range columns {
		feature, origin := data.Schema.Table.FirstFeature(i), 0.0
		if data.shift != nil {
			origin = data.shift.Centre(feature)
		}
		s.features, s.origins = append(s.features, feature), append(s.origins, origin)
	}
	mine := s.draw(chancesFor(s.survey(), float64(rows)))
	data.afterShift.Prepare(l.comm, func(visit func(packed.Row)) {
		for _, piece := range mine {
			packed.Each(piece.stored, visit)
		}
	})
	l.forEach(len(mine), func(i int) { s.unpack(&mine[i], classFactors) })
	if l.comm.Rank() > 0 {
		cluster.Send(l.comm, mine, 0)
		return &s.Sample
	}
	for rank := 1; rank < l.comm.Size(); rank++ {
		mine = append(mine, cluster.Receive[[]sampledPiece](l.comm, rank)...)
	}
	slices.SortStableFunc(mine, func(a, b sampledPiece) int { return int(a.FirstRow - b.FirstRow) })
	for _, piece := range mine {
		s.Rows = append(s.Rows, piece.Rows...)
	}
	return &s.Sample
}

// survey finds the columns' extremes, and counts the rows of each stratum.
func (s *sampler) survey() (counts []float64) {
	n, pieces := len(s.features), s.staged.Pieces
	// The lowest values are negated, so that one maximum serves both.
	extremes, strata := make([][]float64, s.staged.Threads), make([][]float64, s.staged.Threads)
	cluster.OnThreads(len(extremes), func(thread int) {
		most, count := slices.Repeat([]float64{math.Inf(-1)}, 2*n), make([]float64, max(2, len(s.Schema.Labels)))
		first, end := cluster.Share(len(pieces), thread, len(extremes))
		for _, p := range pieces[first:end] {
			p.EachTraining(func(_ int64, r packed.Row) {
				if r.Weight == 0 {
					return
				}
				count[s.stratum(r.Label)]++
				for k, feature := range s.features {
					if x := r.Value(feature); x > most[k] || -x > most[n+k] {
						most[k], most[n+k] = max(most[k], x), max(most[n+k], -x)
					}
				}
			})
		}
		extremes[thread], strata[thread] = most, count
	})
	most, counts := extremes[0], strata[0]
	for thread := 1; thread < len(extremes); thread++ {
		floats.Add(counts, strata[thread])
		for k, x := range extremes[thread] {
			most[k] = max(most[k], x)
		}
	}
	s.staged.Comm.Allreduce(most, collective.Max)
	s.staged.Comm.Allreduce(counts, collective.Sum)
	s.Highest, s.Lowest = floats.AddTo(most[:n], s.origins, most[:n]), floats.SubTo(most[n:], s.origins, most[n:])
	return counts
}

// chancesFor shares out rows evenly among the strata. What a small one cannot take goes to the others.
func chancesFor(counts []float64, rows float64) []float64 {
	chances, order := make([]float64, len(counts)), make([]int, len(counts))
	floats.ArgsortStable(slices.Clone(counts), order)
	for k, stratum := range order {
		chances[stratum] = min(1, rows/float64(len(order)-k)/max(1, counts[stratum]))
		rows -= chances[stratum] * counts[stratum]
	}
	return chances
}

// sampledPiece has the rows that were drawn from a piece, at first as they were staged.
type sampledPiece struct {
	FirstRow int64
	Rows     []SampledRow
	stored   []byte
}

func (s *sampler) draw(chances []float64) []sampledPiece {
	const key = 4 + 1<<32 // apart from those of packages partition and scale
	drawn := make([]sampledPiece, len(s.staged.Pieces))
	s.staged.ForEach(len(drawn), func(i int) {
		piece := &drawn[i]
		piece.FirstRow = s.staged.Pieces[i].FirstRow
		s.staged.Pieces[i].EachTraining(func(number int64, r packed.Row) {
			draws, chance := random.Keyed(key, uint64(number)), chances[s.stratum(r.Label)]
			if r.Weight > 0 && float64(draws.Uint64()>>11) < chance*(1<<53) {
				piece.Rows, piece.stored = append(piece.Rows, SampledRow{Chance: chance}), append(piece.stored, r.Bytes()...)
			}
		})
	})
	return drawn
}

func (s *sampler) unpack(piece *sampledPiece, classFactors []float64) {
	var plain, spare raw.Row
	rest := piece.Rows
	packed.Each(piece.stored, func(r packed.Row) {
		row := &rest[0]
		rest, row.Label, row.Weight = rest[1:], r.Label, r.Weight*classFactors[0]
		if s.Schema.Task != schema.Regression {
			row.Weight = r.Weight * classFactors[s.Schema.Class(r.Label)]
		}
		if r.HasOffset {
			row.Offset = *r.Offset()
		}
		row.Numbers = slices.Clone(s.origins)
		for k, feature := range s.features {
			row.Numbers[k] += r.Value(feature)
		}
		r.Unpack(&plain, s.Schema.Features, true)
		index, values := s.data.afterShift.ApplySparse(plain.Index, plain.Values, &spare)
		row.Index, row.Values = slices.Clone(index), slices.Clone(values)
	})
}
