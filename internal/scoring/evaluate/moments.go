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
	model *modelfile.Model
	// sums holds the number of rows, and then the sum and sum of squares of each feature that the model holds.
	sums []float64
}

func newMoments(m *modelfile.Model) *moments {
	return &moments{m, make([]float64, 1+2*(len(m.Weights)/m.Outputs()-1))}
}

func (m *moments) add(row *raw.Row) {
	m.sums[0]++
	for k, feature := range row.Index {
		if place, value := m.model.Place(feature), row.Values[k]; place >= 0 {
			m.sums[1+2*place] += value
			m.sums[2+2*place] += value * value
		}
	}
}

// deviations adds up the threads of all ranks.
func deviations(comm collective.Comm, threads []*moments) []float64 {
	sums := threads[0].sums
	for _, other := range threads[1:] {
		floats.Add(sums, other.sums)
	}
	comm.Allreduce(sums, collective.Sum)
	deviations := make([]float64, len(sums)/2)
	for feature := range deviations {
		const rounding = 1e-12 // of the sums, which would make a constant vary
		mean, square := sums[1+2*feature]/sums[0], sums[2+2*feature]/sums[0]
		if variance := square - mean*mean; variance > rounding*square {
			deviations[feature] = float64(float32(math.Sqrt(variance))) // without the bits that depend on the ranks
		}
	}
	return deviations
}
