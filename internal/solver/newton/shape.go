package newton

import (
	"math"

	"localsgd/collective"
	"localsgd/internal/data/schema"
	"localsgd/internal/objective"
	"localsgd/internal/solver/crossval"
	"localsgd/internal/solver/newton/tuning"
	"localsgd/kernels/rows"
)

// constantModel has the intercepts that suit all rows under no weights.
type constantModel []float64

// GuessPenalty is the one that a search for l2 would start from. All ranks call it together.
func GuessPenalty(spec *objective.Spec, features int) float64 {
	shape, _ := describe(spec, features)
	return shape.Guess()
}

// describe sums up all rows, without reading their features. All ranks call it together.
func describe(spec *objective.Spec, features int) (crossval.Shape, constantModel) {
	constant := make(constantModel, spec.Loss.Outputs())
	const count, items, weight, squaredWeight, length, squaredSlope, curvature = 0, 1, 2, 3, 4, 5, 6
	sums := make([]float64, curvature+1)
	for _, shard := range spec.Shards {
		sums[count] += float64(shard.Len())
		for i := range shard.Info {
			row := &shard.Info[i]
			sums[items], sums[length] = sums[items]+float64(row.Items), sums[length]+row.Weight*math.Sqrt(float64(row.SquaredNorm))
			sums[weight], sums[squaredWeight] = sums[weight]+row.Weight, sums[squaredWeight]+row.Weight*row.Weight
		}
	}
	spec.Comm.Allreduce(sums[:squaredSlope], collective.Sum)
	if spec.Intercept {
		constant = spec.MeanLabels()
		spec.Loss.BestIntercept(constant, 0.5/sums[count])
		spec.AllowForOffsets(constant)
	}
	typical := sums[length] / sums[weight]
	shape := crossval.Shape{
		Rows: sums[count], Features: float64(features), Outputs: float64(len(constant)), Values: sums[items] / sums[count],
		SquaredNorm: typical * typical, Dispersion: 1,
		Evidence: sums[weight] * sums[weight] / sums[squaredWeight],
		Narrow:   (features+1)*len(constant) <= tuning.WidestHessian, Quadratic: spec.Loss.Quadratic(), Kinked: spec.Loss.Kink != nil,
	}
	if q := spec.Loss.Quantile; q > 0 { // whose curvature, on average, is the residuals' density at the quantile
		shape.Dispersion = q * (1 - q) / spec.TypicalResidual(constant[0])
	}
	if spec.Loss.Task != schema.Regression || spec.Loss.Link == "" {
		return shape, constant
	}
	// Under a link the scores have no units, and the labels may vary far more or less than the loss supposes.
	scores := []float64{0}
	for _, shard := range spec.Shards {
		for i := range shard.Info {
			row, score := &shard.Info[i], constant.scores(scores, shard, i)[0]
			slope := row.Weight * spec.Loss.Slope(score, row.Label)
			sums[squaredSlope], sums[curvature] = sums[squaredSlope]+slope*slope, sums[curvature]+row.Weight*spec.Loss.Curvature(score, row.Label)
		}
	}
	spec.Comm.Allreduce(sums[squaredSlope:], collective.Sum)
	shape.Dispersion = sums[squaredSlope] / sums[curvature]
	return shape, constant
}

// scores fills in those of a row.
func (c constantModel) scores(scores []float64, shard *rows.Shard, row int) []float64 {
	copy(scores, c)
	if shard.Offsets != nil {
		scores[0] += shard.Offsets[row]
	}
	return scores
}
