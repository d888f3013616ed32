package spread

import (
	"math/bits"
	"slices"

	"localsgd/collective"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/pages"
	"localsgd/internal/sys/subset"
	"localsgd/kernels/matrix"
	"localsgd/kernels/rows"
)

// Numbering is a rank's own numbering of the features that its sparse rows use:
//
//	the common features | those that this rank owns | padding | ghosts of rank 0's, of rank 1's, ...
//
// The common ones are the same on all ranks, and belong to rank 0. Every other feature belongs to one of the
// ranks that use it, so one that a single rank uses never travels. Each group starts with its commonest,
// which then share the cache.
type Numbering struct {
	// Features has each one's index in the model, and Common counts the first group.
	Features []uint32
	Common   int
	// Used counts the features of all ranks.
	Used int
	// Rowless lists the features that this rank owns, and that no rank's rows have.
	Rowless []uint32

	comm   collective.Comm
	shards []*rows.Shard
	// whole is the model's number of features.
	whole, threads int
	// rows counts those of all ranks.
	rows float64
	// The owned features end at ownEnd, and the ghosts start at firstGhost.
	ownEnd, firstGhost int
	exchange           *collective.Exchange
	// lacking lists the numbers that none of this rank's rows has, in order.
	lacking []uint32
	// held has the features of each shard, once they are known. meanGhosts is how many a worker would then have if it were a rank.
	held       [][]uint32
	meanGhosts float64
}

// Limits say how many features are common: all, if they are no more than All, and otherwise at most Most.
type Limits struct{ Most, All int }

// Renumber changes the shards in place. Extra features count as used by this rank. All ranks call it together.
func Renumber(comm collective.Comm, shards []*rows.Shard, extra []uint32, limits Limits, threads int) *Numbering {
	n := &Numbering{comm: comm, shards: shards, whole: shards[0].Layout().Features, threads: max(1, threads)}
	used, absent := usedBy(shards, extra, n.threads)
	features, counts := used.Members(), n.sampleCounts(used)
	found := findOwners(comm, n.whole, features, counts, limits)
	n.Common, n.Used = len(found.common), found.used

	places, ghostCounts := n.place(features, n.orderOf(used, counts), found)
	number := func(feature uint32) uint32 { return places[used.Place(feature)] }
	n.exchange = collective.NewExchange(comm, n.Features[n.firstGhost:], ghostCounts, number)
	n.findLacking(used, absent, number)
	n.findRowless(len(absent))
	leading := n.Common
	if n.AllCommon() {
		leading = 0
	}
	rewrite(shards, len(n.Features), leading, n.threads, translator(used, features, places, n.whole))
	return n
}

// translator returns a function that replaces used features by their numbers. Each look-up is likely to miss
// the cache, so one table by feature serves if it is not much longer than the list.
func translator(used *subset.Set, members, numbers []uint32, whole int) func(features []uint32) {
	const mostUnused = 3 // for each that is used
	direct := whole <= (1+mostUnused)*len(members)
	if direct && whole > len(members) {
		table := pages.Make[uint32](whole)
		for place, feature := range members {
			table[feature] = numbers[place]
		}
		numbers = table
	}
	return func(features []uint32) {
		for i := 0; i < len(features) && !direct; i++ {
			features[i] = uint32(used.Place(features[i]))
		}
		for i, feature := range features { // a loop of its own, in which many cache misses overlap
			features[i] = numbers[feature]
		}
	}
}

// Over returns the same numbering for views of the shards, which have so many rows on all ranks. That of nil is nil.
func (n *Numbering) Over(views []*rows.Shard, rows float64) *Numbering {
	if n == nil {
		return nil
	}
	over := *n
	over.shards, over.rows, over.held = views, rows, nil
	return &over
}

// AllCommon reports whether every rank has every feature that any uses.
func (n *Numbering) AllCommon() bool { return n.Common == n.Used }

// Restore gives the shards the model's own numbers again.
func (n *Numbering) Restore() { Restore(n.shards, n.Features, n.whole, n.threads) }

// Compact renumbers a shard by the features that it uses, and lists them. It sends no message.
func Compact(shard *rows.Shard, threads int) (features []uint32) {
	shards := []*rows.Shard{shard}
	used, _ := usedBy(shards, nil, threads)
	rewrite(shards, used.Len(), 0, threads, func(features []uint32) {
		for i, feature := range features {
			features[i] = uint32(used.Place(feature))
		}
	})
	return used.Members()
}

// Restore is the inverse of [Compact], for a model of so many features.
func Restore(shards []*rows.Shard, list []uint32, whole, threads int) {
	rewrite(shards, whole, 0, threads, func(features []uint32) {
		for i, feature := range features {
			features[i] = list[feature]
		}
	})
}

// order says where features stand within their groups: each has a key below keys.
type order struct {
	key  func(i int) int
	keys int
}

// orderOf goes by bands of counts, each half the last. Among many shards, the features that are too rare to be counted
// go by a shard that has them, so that each emulated worker finds its own together, as it would on a rank of its own.
func (n *Numbering) orderOf(used *subset.Set, counts []uint32) order {
	const bands, fewShards = 16, 4
	band := func(i int) int { return max(0, bands-1-bits.Len32(counts[i])) }
	if len(n.shards) <= fewShards {
		return order{band, bands}
	}
	holders := make([]uint32, used.Len())
	for shard := range n.shards {
		eachBlock(n.shards[shard:shard+1], 1, func(_ matrix.Block, features []uint32) {
			for _, feature := range features {
				holders[used.Place(feature)] = uint32(shard)
			}
		})
	}
	return order{keys: bands + len(n.shards), key: func(i int) int {
		if counts[i] == 0 {
			return bands + int(holders[i])
		}
		return band(i)
	}}
}

// place sorts the features into their groups, and sets Features. It returns each one's number, and counts the ghosts by owner.
func (n *Numbering) place(features []uint32, within order, found owners) (places []uint32, ghostCounts []int) {
	ranks, me, bands := n.comm.Size(), n.comm.Rank(), within.keys
	classOf := func(i int) int {
		group := 1 + int(found.of[i])
		if group == 1+me {
			group = 0
		}
		return group*bands + within.key(i)
	}
	next, ghostCounts := make([]int, (1+ranks)*bands), make([]int, ranks)
	for i, owner := range found.of {
		if owner < commonMark {
			next[classOf(i)]++
		}
	}
	end := n.Common
	for class, size := range next {
		if class == bands {
			n.ownEnd, end = end, (end+matrix.Alignment-1)/matrix.Alignment*matrix.Alignment
			if n.AllCommon() {
				end = n.ownEnd
			}
			n.firstGhost = end
		}
		if class >= bands {
			ghostCounts[class/bands-1] += size
		}
		next[class], end = end, end+size
	}
	n.Features, places = make([]uint32, end), pages.Make[uint32](len(features))
	copy(n.Features, found.common)
	for i, owner := range found.of {
		if places[i] = owner - commonMark; owner < commonMark {
			class := classOf(i)
			places[i], n.Features[next[class]] = uint32(next[class]), features[i]
			next[class]++
		}
	}
	return places, ghostCounts
}

// usedBy also lists the extra features that the shards lack.
func usedBy(shards []*rows.Shard, extra []uint32, threads int) (used *subset.Set, absent []uint32) {
	used = subset.New(shards[0].Layout().Features)
	eachBlock(shards, threads, func(_ matrix.Block, features []uint32) {
		if threads > 1 {
			used.AddTogether(features)
		} else {
			used.Add(features...)
		}
	})
	absent = slices.DeleteFunc(slices.Clone(extra), used.Has)
	used.Add(absent...)
	used.Number()
	return used, absent
}

// findLacking lists the padding, the extra features that the rows lack, and the common ones that only other ranks use.
func (n *Numbering) findLacking(used *subset.Set, absent []uint32, number func(feature uint32) uint32) {
	for _, feature := range absent {
		n.lacking = append(n.lacking, number(feature))
	}
	for place, feature := range n.Features[:n.Common] {
		if !used.Has(feature) {
			n.lacking = append(n.lacking, uint32(place))
		}
	}
	for place := n.ownEnd; place < n.firstGhost; place++ {
		n.lacking = append(n.lacking, uint32(place))
	}
	slices.Sort(n.lacking)
}

// findRowless counts the ranks whose rows have each feature, given how many extra features this rank's rows lack.
func (n *Numbering) findRowless(absent int) {
	anywhere := []float64{float64(absent)}
	if n.comm.Allreduce(anywhere, collective.Sum); anywhere[0] == 0 || n.AllCommon() {
		return
	}
	ranks := slices.Repeat([]float32{1}, len(n.Features))
	for _, place := range n.lacking {
		ranks[place] = 0
	}
	collective.Add(n.exchange, ranks, ranks[n.firstGhost:], 1)
	for feature := n.Common; feature < n.ownEnd; feature++ {
		if ranks[feature] == 0 {
			n.Rowless = append(n.Rowless, uint32(feature))
		}
	}
}

func rewrite(shards []*rows.Shard, count, leading, threads int, change func(features []uint32)) {
	for _, shard := range shards {
		shard.BeginRenumbering(count, leading)
	}
	eachBlock(shards, threads, func(b matrix.Block, features []uint32) {
		change(features)
		b.Renumber(features, b.First, b.End)
	})
}

// eachBlock visits all rows, a few at a time, with their features.
func eachBlock(shards []*rows.Shard, threads int, visit func(b matrix.Block, features []uint32)) {
	const blockRows, blocksWorthAThread = 128, 32
	var blocks []matrix.Block
	for _, shard := range shards {
		for first := 0; first < shard.Len(); first += blockRows {
			blocks = append(blocks, matrix.Block{Shard: shard, First: first, End: min(first+blockRows, shard.Len())})
		}
	}
	threads = max(1, min(threads, len(blocks)/blocksWorthAThread))
	cluster.OnThreads(threads, func(thread int) {
		var features []uint32
		first, end := cluster.Share(len(blocks), thread, threads)
		for _, b := range blocks[first:end] {
			features = b.Features(features[:0], b.First, b.End)
			visit(b, features)
		}
	})
}
