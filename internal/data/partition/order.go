package partition

import (
	"cmp"
	"slices"

	"localsgd/internal/data/load/packed"
	"localsgd/internal/sys/cluster"
)

// rowOrder numbers the training rows of each key in the order of the files.
type rowOrder struct {
	// totals counts each key's rows on all ranks.
	totals map[uint32]int64
	// each visits this rank's rows, once, with the number of earlier rows of their key.
	each func(visit func(r packed.Row, key uint32, earlier int64))
}

// countInOrder is called by all ranks together. Each of the threads keeps a count for every key, and visits its own rows.
func countInOrder(staged *packed.Stage, threads int, keyOf func(packed.Row) uint32) rowOrder {
	// A stretch is a thread's pieces that follow each other in the files. There are few of them.
	type stretch struct {
		First, End int64
		Rows       map[uint32]int64
	}
	pieces := slices.DeleteFunc(slices.Clone(staged.Pieces), func(p *packed.Piece) bool { return p.Rows == 0 })
	shareOf := func(thread int) []*packed.Piece {
		first, end := cluster.Share(len(pieces), thread, threads)
		return pieces[first:end]
	}
	parts := make([][]stretch, threads)
	cluster.OnThreads(threads, func(thread int) {
		var mine []stretch
		for _, p := range shareOf(thread) {
			if len(mine) == 0 || mine[len(mine)-1].End != p.FirstRow {
				mine = append(mine, stretch{First: p.FirstRow, Rows: map[uint32]int64{}})
			}
			last := &mine[len(mine)-1]
			last.End = p.FirstRow + p.Rows
			p.EachTraining(func(_ int64, r packed.Row) { last.Rows[keyOf(r)]++ })
		}
		parts[thread] = mine
	})
	all := slices.Concat(cluster.Gather(staged.Comm, slices.Concat(parts...))...)
	slices.SortFunc(all, func(a, b stretch) int { return cmp.Compare(a.First, b.First) })
	totals, earlierAt := map[uint32]int64{}, map[int64]map[uint32]int64{}
	for _, s := range all {
		for key, rows := range s.Rows {
			s.Rows[key], totals[key] = totals[key], totals[key]+rows
		}
		earlierAt[s.First] = s.Rows
	}
	return rowOrder{totals, func(visit func(packed.Row, uint32, int64)) {
		cluster.OnThreads(threads, func(thread int) {
			var earlier map[uint32]int64
			for _, p := range shareOf(thread) {
				if counts, begins := earlierAt[p.FirstRow]; begins {
					earlier = counts
				}
				p.EachTraining(func(_ int64, r packed.Row) {
					key := keyOf(r)
					visit(r, key, earlier[key])
					earlier[key]++
				})
			}
		})
	}}
}
