package load

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"localsgd/internal/data/schema"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
)

// Two partitions make shards that differ in size and content, and take an argument.
const (
	dirichletPrefix = "dirichlet:"
	columnPrefix    = "column:"
)

// ParsePartition checks a partition, and gives it in one spelling.
func ParsePartition(text string) (string, error) {
	kind, argument, hasArgument := strings.Cut(strings.TrimSpace(text), ":")
	kind, argument = strings.ReplaceAll(strings.ToLower(kind), "_", "-"), strings.TrimSpace(argument)
	switch {
	case !hasArgument && slices.Contains([]Partition{Random, RoundRobin, Contiguous}, Partition(kind)):
		return kind, nil
	case kind+":" == columnPrefix && argument != "":
		return columnPrefix + argument, nil
	case kind+":" == dirichletPrefix:
		alpha, err := strconv.ParseFloat(argument, 64)
		if err != nil || !(alpha >= 1e-9 && alpha <= 1e9) {
			return "", errors.New("use dirichlet:ALPHA with ALPHA from 1e-9 to 1e9, as in dirichlet:0.1")
		}
		return dirichletPrefix + strconv.FormatFloat(alpha, 'g', -1, 64), nil
	}
	return "", errors.New("use one of random, round-robin, contiguous, dirichlet:ALPHA, column:NAME")
}

// Uneven reports whether the shards may differ in size by more than a row.
func (p Partition) Uneven() bool { return p.alpha() > 0 || p.column() != "" }

func (p Partition) argument(prefix string) string {
	if argument, ok := strings.CutPrefix(string(p), prefix); ok {
		return argument
	}
	return ""
}

func (p Partition) column() string { return p.argument(columnPrefix) }

func (p Partition) alpha() float64 {
	alpha, _ := strconv.ParseFloat(p.argument(dirichletPrefix), 64)
	return alpha
}

// placeUnevenly gives each training row its worker and position, where those need more
// than the row's number. They follow from the files and the seed, and not from the ranks.
func (l *loader) placeUnevenly(staged *stage, s *schema.Schema, plan shardPlan) error {
	switch {
	case !l.Partition.Uneven():
		return nil
	case l.Partition.column() == "":
		l.skewLabels(staged, s, plan)
	default:
		if err := l.keepClientsTogether(staged, plan); err != nil {
			return err
		}
	}
	order := l.countInOrder(staged, plan, func(r packedRow) uint32 { return r.worker })
	for _, rows := range order.totals {
		if rows > MaxShardRows {
			return fault.Input("--partition %s gives one worker %d rows, and it can hold at most %d; choose a more even partition", l.Partition, rows, MaxShardRows)
		}
	}
	order.each(func(r packedRow, _ uint32, earlier int64) { r.position = uint32(earlier) })
	return nil
}

// rowOrder numbers the training rows of each key in the order of the files.
type rowOrder struct {
	// totals counts each key's rows on all ranks.
	totals map[uint32]int64
	// each visits this rank's rows, once, with the number of earlier rows of their key.
	each func(visit func(r packedRow, key uint32, earlier int64))
}

// countInOrder is called by all ranks together.
func (l *loader) countInOrder(staged *stage, plan shardPlan, keyOf func(packedRow) uint32) rowOrder {
	// A stretch is a rank's pieces that follow each other in the files. There are few of them.
	type stretch struct {
		First, End int64
		Rows       map[uint32]int64
	}
	var mine []stretch
	eachRow := func(p *piece, visit func(packedRow)) {
		p.each(func(row int64, r packedRow) {
			if plan.trainingRow(row) >= 0 {
				visit(r)
			}
		})
	}
	pieces := slices.DeleteFunc(slices.Clone(staged.pieces), func(p *piece) bool { return p.Rows == 0 })
	slices.SortFunc(pieces, func(a, b *piece) int { return cmp.Compare(a.firstRow, b.firstRow) })
	for _, p := range pieces {
		if len(mine) == 0 || mine[len(mine)-1].End != p.firstRow {
			mine = append(mine, stretch{First: p.firstRow, Rows: map[uint32]int64{}})
		}
		last := &mine[len(mine)-1]
		last.End = p.firstRow + p.Rows
		eachRow(p, func(r packedRow) { last.Rows[keyOf(r)]++ })
	}
	all := slices.Concat(cluster.Gather(l.comm, mine)...)
	slices.SortFunc(all, func(a, b stretch) int { return cmp.Compare(a.First, b.First) })
	totals, earlierAt := map[uint32]int64{}, map[int64]map[uint32]int64{}
	for _, s := range all {
		for key, rows := range s.Rows {
			s.Rows[key], totals[key] = totals[key], totals[key]+rows
		}
		earlierAt[s.First] = s.Rows
	}
	return rowOrder{totals, func(visit func(packedRow, uint32, int64)) {
		var earlier map[uint32]int64
		for _, p := range pieces {
			if counts, begins := earlierAt[p.firstRow]; begins {
				earlier = counts
			}
			eachRow(p, func(r packedRow) {
				key := keyOf(r)
				visit(r, key, earlier[key])
				earlier[key]++
			})
		}
	}}
}

// labelStrata returns each row's class or, for quantities, the tenth of the labels that it lies in.
func (l *loader) labelStrata(staged *stage, s *schema.Schema, plan shardPlan) (count int, of func(packedRow) uint32) {
	if s.Task != schema.Regression {
		return len(s.Labels), func(r packedRow) uint32 { return uint32(s.Class(r.label)) }
	}
	const parts, sampled = 10, 4096
	var labels []float64
	every := int64(math.Ceil(float64(plan.rows) / sampled))
	staged.each(func(row int64, r packedRow) {
		if row = plan.trainingRow(row); row >= 0 && row%every == 0 {
			labels = append(labels, r.label)
		}
	})
	labels = slices.Concat(cluster.Gather(l.comm, labels)...)
	slices.Sort(labels)
	tops := make([]float64, parts-1)
	for i := range tops {
		tops[i] = labels[((i+1)*len(labels)-1)/parts]
	}
	return parts, func(r packedRow) uint32 {
		part, _ := slices.BinarySearch(tops, r.label)
		return uint32(part)
	}
}
