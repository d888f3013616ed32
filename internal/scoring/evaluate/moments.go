package evaluate

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/scoring/modelfile"
)

// moments are one thread's sums for the features' standard deviations.
type moments struct {
	// sums holds the number of rows, and then each feature's sum and sum of squares.
	sums []float64
}

func newMoments(m *modelfile.Model) *moments { return &moments{make([]float64, 1+2*m.Features)} }

func (m *moments) add(row *raw.Row) {
	m.sums[0]++
	for k, feature := range row.Index {
		value := row.Values[k]
		m.sums[1+2*feature] += value
		m.sums[2+2*feature] += value * value
	}
}

// deviations adds up the threads of all ranks.
func deviations(comm collective.Comm, threads []*moments) []float32 {
	sums := threads[0].sums
	for _, other := range threads[1:] {
		floats.Add(sums, other.sums)
	}
	comm.Allreduce(sums, collective.Sum)
	deviations := make([]float32, len(sums)/2)
	for feature := range deviations {
		const rounding = 1e-12 // of the sums, which would make a constant vary
		mean, square := sums[1+2*feature]/sums[0], sums[2+2*feature]/sums[0]
		if variance := square - mean*mean; variance > rounding*square {
			deviations[feature] = float32(math.Sqrt(variance))
		}
	}
	return deviations
}
