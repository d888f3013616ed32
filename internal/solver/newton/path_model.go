package newton

import (
	"cmp"
	"math"
	"slices"

	"localsgd/collective"
	"localsgd/internal/solver"
	"localsgd/internal/sys/pages"
)

// pathModel is the [crossval.Model] of a fit of which each rank has a part.
type pathModel struct {
	comm collective.Comm
	own  func() *solver.Weights
}

func (m pathModel) Nonzeros() int {
	count := []float64{0}
	for _, weight := range m.own().Values {
		if weight != 0 {
			count[0]++
		}
	}
	m.comm.Allreduce(count, collective.Sum)
	return int(count[0])
}

func (m pathModel) At(places []int) []float64 {
	if len(places) == 0 {
		return nil
	}
	own, weights := m.own(), make([]float64, len(places))
	for i, feature := range own.Features {
		for k, place := range places {
			if output := place - int(feature)*own.Width; output >= 0 && output < own.Width {
				weights[k] = own.At(i)[output]
			}
		}
	}
	m.comm.Allreduce(weights, collective.Sum)
	return weights
}

func (m pathModel) Largest(n int) (places []int) {
	// An entry is a weight's size and its place. Ties go by place, so that the ranks do not matter.
	var top [][2]float64
	note := func(entry [2]float64) {
		at, _ := slices.BinarySearchFunc(top, entry,
			func(a, b [2]float64) int { return cmp.Or(cmp.Compare(b[0], a[0]), cmp.Compare(a[1], b[1])) })
		if at < n {
			top = slices.Insert(top, at, entry)[:min(n, len(top)+1)]
		}
	}
	own := m.own()
	for i, feature := range own.Features {
		for output, weight := range own.At(i) {
			if size := math.Abs(weight); size > 0 && (len(top) < n || size >= top[n-1][0]) {
				note([2]float64{size, float64(int(feature)*own.Width + output)})
			}
		}
	}
	var message []float64
	for _, entry := range top {
		message = append(message, entry[:]...)
	}
	top = nil
	for _, received := range m.comm.Allgather(pages.Bytes(message)) {
		for entry := range slices.Chunk(pages.View[float64](received), 2) {
			note([2]float64(entry))
		}
	}
	for _, entry := range top {
		places = append(places, int(entry[1]))
	}
	return places
}
