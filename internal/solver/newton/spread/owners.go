package spread

import (
	"cmp"
	"math"
	"slices"

	"localsgd/collective"
	"localsgd/internal/sys/pages"
	"localsgd/internal/sys/scatter"
	"localsgd/internal/sys/subset"
	"localsgd/kernels/matrix"
)

// owners is what the ranks have agreed on.
type owners struct {
	// of has the rank that owns each of this rank's features, or commonMark plus its place among the common ones.
	of []uint32
	// common lists those, the commonest first, and used counts the features of all ranks.
	common []uint32
	used   int
}

const commonMark = 1 << 31

// counted is a feature, and how often it was seen.
type counted struct{ feature, count uint32 }

// findOwners tells each feature's home that this rank uses it, and asks who is to own it. So no rank hears of all features.
func findOwners(comm collective.Comm, whole int, features, counts []uint32, limits Limits) owners {
	ranks := comm.Size()
	if ranks == 1 { // every feature is at home, and has one user
		found := owners{of: make([]uint32, len(features)), used: len(features)}
		found.common = commonest(comm, features, counts, found.used, limits)
		for place, feature := range found.common {
			i, _ := slices.BinarySearch(features, feature)
			found.of[i] = commonMark + uint32(place)
		}
		return found
	}
	sent, next := make([]int, ranks), make([]int, ranks)
	for _, feature := range features {
		sent[scatter.Home(feature, ranks)]++
	}
	for home := 1; home < ranks; home++ {
		next[home] = next[home-1] + sent[home-1]
	}
	questions, order := make([]counted, len(features)), make([]uint32, len(features))
	for i, feature := range features {
		home := scatter.Home(feature, ranks)
		questions[next[home]], order[i] = counted{feature, counts[i]}, uint32(next[home])
		next[home]++
	}
	asked, askedCounts := collective.Deliver(comm, questions, sent)
	found := answer(comm, whole, asked, askedCounts, limits)
	answers, _ := collective.Deliver(comm, found.of, askedCounts)
	for i, place := range order {
		order[i] = answers[place]
	}
	found.of = order
	return found
}

// answer finds the owners of the features that the ranks have asked this one about.
func answer(comm collective.Comm, whole int, asked []counted, askedCounts []int, limits Limits) owners {
	here := subset.New(whole)
	for _, question := range asked {
		here.Add(question.feature)
	}
	here.Number()
	found := owners{of: make([]uint32, len(asked))}
	counts, owner, lowest := make([]uint32, here.Len()), make([]uint32, here.Len()), slices.Repeat([]uint32{math.MaxUint32}, here.Len())
	i := 0
	for rank, questions := range askedCounts {
		for _, question := range asked[i:][:questions] {
			place := here.Place(question.feature)
			// The user with the lowest draw owns it, which shares the work evenly.
			if draw := mix(question.feature, rank); draw <= lowest[place] {
				owner[place], lowest[place] = uint32(rank), draw
			}
			counts[place] += question.count
			found.of[i] = uint32(place)
			i++
		}
	}
	used := []float64{float64(here.Len())}
	comm.Allreduce(used, collective.Sum)
	found.used = int(used[0])
	found.common = commonest(comm, here.Members(), counts, found.used, limits)
	for place, feature := range found.common {
		if here.Has(feature) {
			owner[here.Place(feature)] = commonMark + uint32(place)
		}
	}
	for i, place := range found.of {
		found.of[i] = owner[place]
	}
	return found
}

func mix(feature uint32, rank int) uint32 {
	x := (uint64(feature)<<32 | uint64(rank)) * 0x9e3779b97f4a7c15
	return uint32((x ^ x>>32) * 0xbf58476d1ce4e5b9 >> 32)
}

// commonest lists the common features of all ranks, given the counts of those that are at home here. Unless
// they are all that are used, their number is a multiple of [matrix.Alignment].
func commonest(comm collective.Comm, features, counts []uint32, used int, limits Limits) []uint32 {
	least := uint32(0)
	if used > limits.All {
		least = leastCommonCount(comm, counts, limits.Most)
	}
	var candidates []uint32
	for i, count := range counts {
		if count >= least {
			candidates = append(candidates, features[i], count)
		}
	}
	var all []counted
	for _, message := range comm.Allgather(pages.Bytes(candidates)) {
		for pair := range slices.Chunk(pages.View[uint32](message), 2) {
			all = append(all, counted{pair[0], pair[1]})
		}
	}
	slices.SortFunc(all, func(a, b counted) int {
		return cmp.Or(cmp.Compare(b.count, a.count), cmp.Compare(a.feature, b.feature))
	})
	if used > limits.All {
		all = all[:min(len(all), limits.Most)/matrix.Alignment*matrix.Alignment]
	}
	common := make([]uint32, len(all))
	for i := range all {
		common[i] = all[i].feature
	}
	return common
}

// leastCommonCount is the highest that most of all ranks' features reach. If ties would let in several
// times as many, none of those is common in any useful sense, and it is one higher.
func leastCommonCount(comm collective.Comm, counts []uint32, most int) uint32 {
	const highest, manyTies = 1023, 4
	histogram := make([]float64, highest+1)
	for _, count := range counts {
		histogram[min(count, highest)]++
	}
	comm.Allreduce(histogram, collective.Sum)
	least := highest
	for reached := histogram[highest]; least > 1 && reached < float64(most); least-- {
		if reached += histogram[least-1]; reached > float64(manyTies*most) {
			break
		}
	}
	return uint32(least)
}
