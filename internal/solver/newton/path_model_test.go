package newton

import (
	"slices"
	"testing"

	"localsgd/collective"
	"localsgd/internal/solver"
	"localsgd/internal/testbed/ranks"
)

func TestAPathsModelIsTheSameOnAnyRanks(t *testing.T) {
	model := []float64{0, 1, -3, 0, 0, 0, 2, -1, 0, 0.5, 9, 9} // five features of two outputs, and their intercepts
	for count := 1; count <= 3; count++ {
		ranks.Run(count, func(comm collective.Comm) {
			m := pathModel{comm, func() *solver.Weights { return solver.ShareOf(comm, model, 2) }}
			nonzeros, top, all := m.Nonzeros(), m.Largest(3), m.Largest(8)
			if at := m.At([]int{7, 3, 2}); nonzeros != 5 || !slices.Equal(top, []int{2, 6, 1}) || !slices.Equal(all, []int{2, 6, 1, 7, 9}) ||
				!slices.Equal(at, []float64{-1, 0, -3}) {
				t.Errorf("on %d ranks: %v non-zeros, the largest at %v and %v, and weights %v", count, nonzeros, top, all, at)
			}
		})
	}
}
