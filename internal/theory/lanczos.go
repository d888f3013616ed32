package theory

import (
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/gonum"

	"localsgd/internal/sys/random"
)

// spectrum finds the extreme eigenvalues of a symmetric operator on models, by
// Lanczos's method. Both are approached from inside. It waits for the least only
// if asked. Lost orthogonality repeats eigenvalues but moves none, so three vectors do.
func (s estimator) spectrum(apply func(dst, v []float64), wantLeast bool) (least, largest float64, settled bool) {
	// An estimate can rest on a plateau, so it must hold for a third of all passes.
	const tolerance, fewestPasses, mostPasses = 3e-3, 12, 1000
	previous, current, next := make([]float64, s.Size), make([]float64, s.Size), make([]float64, s.Size)
	source := random.Keyed(0)
	draws := rand.New(&source)
	for i := range current {
		current[i] = draws.NormFloat64()
	}
	s.Project(current)
	floats.Scale(1/floats.Norm(current, 2), current)

	var diagonal, beside, history []float64
	for length := 0.0; len(history) < mostPasses; {
		apply(next, current)
		floats.AddScaled(next, -length, previous)
		along := floats.Dot(next, current)
		floats.AddScaled(next, -along, current)
		s.Project(next)
		diagonal = append(diagonal, along)
		eigenvalues := slices.Clone(diagonal)
		gonum.Implementation{}.Dsterf(len(diagonal), eigenvalues, slices.Clone(beside))
		least, largest = eigenvalues[0], eigenvalues[len(eigenvalues)-1]

		watched := largest
		if wantLeast {
			watched = least
		}
		history = append(history, watched)
		earlier := history[len(history)*2/3]
		steady := len(history) >= fewestPasses && max(earlier, watched) <= min(earlier, watched)*(1+tolerance)
		length = floats.Norm(next, 2)
		if steady || min(length, watched) <= negligible*largest {
			return least, largest, true
		}
		floats.Scale(1/length, next)
		beside = append(beside, length)
		previous, current, next = current, next, previous
	}
	return least, largest, false
}
