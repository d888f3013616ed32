package load

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"localsgd/internal/data/schema"
)

func TestFoldsAreEvenAndDoNotDependOnTheRanks(t *testing.T) {
	const rows, folds = 203, 5
	draws, text := rand.New(rand.NewPCG(1, 2)), "x,site,y\n"
	var classes, sites []int
	for i := range rows {
		classes, sites = append(classes, int(draws.ExpFloat64())), append(sites, draws.IntN(40))
		text += fmt.Sprintf("%d,%s%d,%d\n", i, []string{"s", " S"}[i%2], sites[i], classes[i])
	}
	paths := saved(t, text)
	foldsOf := func(group string, seed uint64) (first []uint16) {
		for _, c := range cuts {
			// Rank 0 has the first of 7 workers, whichever others it has.
			got, err := c.load(t, Options{
				Paths: paths, Task: schema.Multiclass, Folds: folds, Seed: seed, Workers: 7, Columns: schema.Choice{
					Group: group, Ignore: []string{"site"},
				},
			})
			check(t, err)
			if first == nil {
				for i := range rows {
					first = append(first, got.Shards[i%7].Folds[i/7])
				}
			}
			for worker, shard := range got.Shards {
				for position, fold := range shard.Folds {
					equal(t, fmt.Sprint(c), fold, first[7*position+got.FirstWorker+worker])
				}
			}
		}
		return first
	}
	spread := func(assigned []uint16, counts func(row int) bool) int {
		sizes := make([]int, folds)
		for row, fold := range assigned {
			if counts(row) {
				sizes[fold]++
			}
		}
		return slices.Max(sizes) - slices.Min(sizes)
	}
	stratified, grouped := foldsOf("", 1), foldsOf("site", 1)
	for class := -1; class <= slices.Max(classes); class++ {
		if n := spread(stratified, func(row int) bool { return class < 0 || classes[row] == class }); n > 1 {
			t.Errorf("class %d: the folds differ by %d rows", class, n)
		}
	}
	for row, site := range sites {
		equal(t, "a group's fold", grouped[row], grouped[slices.Index(sites, site)])
	}
	if n := spread(grouped, func(int) bool { return true }); n > 3 {
		t.Errorf("the grouped folds differ by %d rows", n)
	}
	if slices.Equal(stratified, foldsOf("", 2)) || slices.Equal(grouped, foldsOf("site", 2)) {
		t.Error("the seed changes nothing")
	}
}
