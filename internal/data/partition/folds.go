package partition

import (
	"cmp"
	"slices"

	"localsgd/collective"
	"localsgd/internal/data/load/packed"
	"localsgd/internal/data/schema"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/random"
)

// AssignFolds gives each training row a fold, if there are to be any.
func (p *Plan) AssignFolds(staged *packed.Stage, s *schema.Schema) error {
	switch {
	case p.Folds == 0:
		return nil
	case p.Time != "":
		return p.foldByTime(staged)
	case p.Group != "":
		return p.foldByGroups(staged)
	}
	return p.foldByStrata(staged, s)
}

// stratum is a row's class. Quantities have two, since those above 0 may be rare, as claims
// are. Rows that weigh nothing are apart from the rest.
func stratum(r packed.Row, s *schema.Schema) int {
	switch {
	case r.Weight == 0:
		return 0
	case s.Task != schema.Regression:
		return 1 + s.Class(r.Label)
	case r.Label > 0:
		return 2
	}
	return 1
}

// foldByStrata deals each K consecutive rows of a stratum to the K folds, from a random one
// onwards. The rows that the strata have left over go round in turn. So the folds differ by
// at most one row, in all and in each stratum.
func (p *Plan) foldByStrata(staged *packed.Stage, s *schema.Schema) error {
	order := countInOrder(staged, staged.Threads, func(r packed.Row) uint32 { return uint32(stratum(r, s)) })
	totals := make([]int64, 1+max(2, len(s.Labels)))
	for k, rows := range order.totals {
		totals[k] = rows
	}
	if err := p.checkStrata(totals[1:], s); err != nil {
		return err
	}
	folds, turns := int64(p.Folds), make([]int64, len(totals))
	for k := 1; k < len(totals); k++ {
		if k > 1 || !p.FoldsOptional {
			turns[k] = turns[k-1] + totals[k-1]
		}
	}
	order.each(func(r packed.Row, k uint32, n int64) {
		first := turns[k]
		if n/folds < totals[k]/folds {
			draws := random.Keyed(p.Seed, foldKey, uint64(k), uint64(n/folds))
			first = int64(draws.Below(uint64(folds)))
		}
		r.Name = uint16((first + n) % folds)
	})
	return nil
}

func (p *Plan) checkStrata(rows []int64, s *schema.Schema) error {
	if p.FoldsOptional {
		return nil
	}
	var total int64
	var scarce []schema.Label
	for class, n := range rows {
		total += n
		if class < len(s.Labels) && n > 0 && n < int64(p.Folds) {
			scarce = append(scarce, s.Labels[class])
		}
	}
	if total < int64(p.Folds) {
		return fault.Input("%d folds need at least as many training rows, and there are %d; lower --folds", p.Folds, total)
	}
	if len(scarce) > 0 {
		p.Note("some folds lack the class(es) %s, which have fewer rows than there are folds", schema.ListLabels(scarce))
	}
	return nil
}

// groupBuckets stand for the groups, so that no rank needs a list of them. Groups that share
// a bucket share a fold.
const groupBuckets = 1 << 16

// GroupKey stands for a group, and is kept as its rows' Position until they are dealt.
// Its low bits are the group's bucket.
func (p *Plan) GroupKey(group uint64) uint32 {
	if p.Kind.Column() != "" {
		return uint32(random.Keyed(p.Seed, clientKey, group))
	}
	if p.Group == "" {
		return 0
	}
	draws := random.Keyed(p.Seed, foldKey, group)
	return uint32(draws.Below(groupBuckets))
}

// foldByGroups gives each bucket, the largest first, to the fold that has the fewest rows so far.
func (p *Plan) foldByGroups(staged *packed.Stage) error {
	rows := make([]float64, groupBuckets)
	staged.EachTraining(func(_ int64, r packed.Row) {
		if r.Weight > 0 {
			rows[r.Position%groupBuckets]++
		}
	})
	staged.Comm.Allreduce(rows, collective.Sum)
	var buckets []int
	for bucket, n := range rows {
		if n > 0 {
			buckets = append(buckets, bucket)
		}
	}
	if len(buckets) < p.Folds && !p.FoldsOptional {
		return fault.Input("%d folds need at least as many groups, and --group %s gives %d; lower --folds, or choose another column",
			p.Folds, p.Group, len(buckets))
	}
	slices.SortStableFunc(buckets, func(a, b int) int { return cmp.Compare(rows[b], rows[a]) })
	sizes, folds := make([]float64, p.Folds), make([]uint16, groupBuckets)
	for _, bucket := range buckets {
		fold := slices.Index(sizes, slices.Min(sizes))
		folds[bucket], sizes[fold] = uint16(fold), sizes[fold]+rows[bucket]
	}
	staged.Each(func(_ int64, r packed.Row) { r.Name = folds[r.Position%groupBuckets] })
	return nil
}
