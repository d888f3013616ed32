package newton

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/objective"
)

// facts are about the rows of all ranks.
type facts struct {
	rows float64
	// meanItems is the stored values of a row, and meanPairs the products of two of them.
	meanItems, meanPairs float64
	// longestRow is the largest length of a row.
	longestRow float64
	// meanSquare is that of a feature, in a row of the mean length.
	meanSquare float64
	// interceptSquare is the square of the constant that stands for the intercept in
	// local steps, or 0.
	interceptSquare float64
	// meanLabels holds the mean label, or each class's share.
	meanLabels []float64
}

func measure(engine *objective.Engine, scores *objective.Scores) facts {
	sums, longest := make([]float64, 5+scores.Outputs), []float64{0}
	labels := sums[5:]
	for _, shard := range scores.Shards {
		var items, pairs, lengths, weights float64
		for i := range shard.Info {
			row := &shard.Info[i]
			n, square := float64(row.Items)+1, float64(row.SquaredNorm)
			items, pairs, lengths, weights = items+n, pairs+n*n/2, lengths+row.Weight*math.Sqrt(square), weights+row.Weight
			if square > longest[0] {
				longest[0] = square
			}
			if len(labels) > 1 {
				labels[int(row.Label)] += row.Weight
			} else {
				labels[0] += row.Weight * row.Label
			}
		}
		floats.Add(sums[:5], []float64{float64(shard.Len()), items, pairs, lengths, weights})
	}
	engine.Comm.Allreduce(sums, collective.Sum)
	engine.Comm.Allreduce(longest, collective.Max)
	f := facts{rows: sums[0], meanItems: sums[1] / sums[0], meanPairs: sums[2] / sums[0], longestRow: math.Sqrt(longest[0]), meanLabels: labels}
	floats.Scale(1/sums[4], labels)
	meanLength := sums[3] / sums[4]
	f.meanSquare = meanLength * meanLength / float64(max(1, scores.Features))
	if engine.Intercept {
		// A quarter of the mean row, whatever the units. The rounding hides the order of the sums.
		f.interceptSquare = math.Pow(float64(float32(sums[3]/sums[4]))/4, 2)
	}
	return f
}
