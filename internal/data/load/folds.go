package load

import (
	"cmp"
	"slices"

	"localsgd/collective"
	"localsgd/internal/data/schema"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/random"
)

// MaxFolds is the limit on the folds of a cross-validation.
const MaxFolds = 1000

// assignFolds gives each training row a fold, which follows from the files and the seed,
// and not from the ranks or the workers.
func (l *loader) assignFolds(staged *stage, s *schema.Schema, plan shardPlan) error {
	switch {
	case l.Folds == 0:
		return nil
	case l.Columns.Group != "":
		return l.foldByGroups(staged, plan)
	}
	return l.foldByStrata(staged, s, plan)
}

// stratum is a row's class. Quantities have two, since those above 0 may be rare, as claims
// are. Rows that weigh nothing are apart from the rest.
func stratum(r packedRow, s *schema.Schema) int {
	switch {
	case r.weight == 0:
		return 0
	case s.Task != schema.Regression:
		return 1 + s.Class(r.label)
	case r.label > 0:
		return 2
	}
	return 1
}

// foldByStrata deals each K consecutive rows of a stratum to the K folds, from a random one
// onwards. The rows that the strata have left over go round in turn. So the folds differ by
// at most one row, in all and in each stratum.
func (l *loader) foldByStrata(staged *stage, s *schema.Schema, plan shardPlan) error {
	type pieceCounts struct {
		FirstRow int64
		Rank     int
		Rows     map[int]int64
	}
	var mine []pieceCounts
	for _, p := range staged.pieces {
		counts := pieceCounts{p.firstRow, l.comm.Rank(), map[int]int64{}}
		p.each(func(row int64, r packedRow) {
			if plan.trainingRow(row) >= 0 {
				counts.Rows[stratum(r, s)]++
			}
		})
		mine = append(mine, counts)
	}
	all := slices.Concat(cluster.Gather(l.comm, mine)...)
	slices.SortStableFunc(all, func(a, b pieceCounts) int { return cmp.Compare(a.FirstRow, b.FirstRow) })
	totals := make([]int64, 1+max(2, len(s.Labels)))
	var before []map[int]int64 // for each of this rank's pieces, the earlier rows of its strata
	for _, p := range all {
		earlier := map[int]int64{}
		for stratum, rows := range p.Rows {
			earlier[stratum], totals[stratum] = totals[stratum], totals[stratum]+rows
		}
		if p.Rank == l.comm.Rank() {
			before = append(before, earlier)
		}
	}
	if err := l.checkStrata(totals[1:], s); err != nil {
		return err
	}
	folds, turns := int64(l.Folds), make([]int64, len(totals))
	for k := 1; k < len(totals); k++ {
		turns[k] = turns[k-1] + totals[k-1]
	}
	for i, p := range staged.pieces {
		p.each(func(row int64, r packedRow) {
			if plan.trainingRow(row) < 0 {
				return
			}
			k := stratum(r, s)
			n, first := before[i][k], turns[k]
			before[i][k]++
			if n/folds < totals[k]/folds {
				draws := random.Keyed(l.Seed, foldKey, uint64(k), uint64(n/folds))
				first = int64(draws.Below(uint64(folds)))
			}
			r.name = uint16((first + n) % folds)
		})
	}
	return nil
}

func (l *loader) checkStrata(rows []int64, s *schema.Schema) error {
	var total int64
	var scarce []schema.Label
	for class, n := range rows {
		total += n
		if class < len(s.Labels) && n > 0 && n < int64(l.Folds) {
			scarce = append(scarce, s.Labels[class])
		}
	}
	if total < int64(l.Folds) {
		return fault.Input("%d folds need at least as many training rows, and there are %d; lower --folds", l.Folds, total)
	}
	if len(scarce) > 0 {
		l.note("some folds lack the class(es) %s, which have fewer rows than there are folds", schema.ListLabels(scarce))
	}
	return nil
}

// groupBuckets stand for the groups, so that no rank needs a list of them. Groups that share
// a bucket share a fold.
const groupBuckets = 1 << 16

// groupBucket is kept as a row's position until the row is dealt.
func (l *loader) groupBucket(row *schema.Row) uint32 {
	if l.Partition.column() != "" {
		return l.clientOf(row)
	}
	if l.Columns.Group == "" {
		return 0
	}
	draws := random.Keyed(l.Seed, foldKey, row.Group)
	return uint32(draws.Below(groupBuckets))
}

// foldByGroups gives each bucket, the largest first, to the fold that has the fewest rows so far.
func (l *loader) foldByGroups(staged *stage, plan shardPlan) error {
	rows := make([]float64, groupBuckets)
	staged.each(func(row int64, r packedRow) {
		if plan.trainingRow(row) >= 0 && r.weight > 0 {
			rows[r.position%groupBuckets]++
		}
	})
	l.comm.Allreduce(rows, collective.Sum)
	var buckets []int
	for bucket, n := range rows {
		if n > 0 {
			buckets = append(buckets, bucket)
		}
	}
	if len(buckets) < l.Folds {
		return fault.Input("%d folds need at least as many groups, and --group %s gives %d; lower --folds, or choose another column", l.Folds, l.Columns.Group, len(buckets))
	}
	slices.SortStableFunc(buckets, func(a, b int) int { return cmp.Compare(rows[b], rows[a]) })
	sizes, folds := make([]float64, l.Folds), make([]uint16, groupBuckets)
	for _, bucket := range buckets {
		fold := slices.Index(sizes, slices.Min(sizes))
		folds[bucket], sizes[fold] = uint16(fold), sizes[fold]+rows[bucket]
	}
	staged.each(func(_ int64, r packedRow) { r.name = folds[r.position%groupBuckets] })
	return nil
}
