package direction

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/objective"
	"localsgd/internal/solver/newton/tuning"
)

// Facts are about the rows of all ranks.
type Facts struct {
	// Values counts the rows' stored ones.
	Rows, Values float64
	// Features counts those that the solver holds, on all ranks.
	Features, Outputs int
	// LongestRow is the largest length of a row.
	LongestRow float64
	// MeanSquare is that of a feature, in a row of the mean length.
	MeanSquare float64
	// InterceptSquare is the square of the constant that stands for the intercept in local steps, or 0.
	InterceptSquare float64
	// LeadingShare is the part of the values that belong to common features.
	LeadingShare float64
	Costs        Costs
}

// FitsHessian reports whether the model is narrow enough for its Hessian to be formed.
func (f *Facts) FitsHessian() bool { return (f.Features+1)*f.Outputs <= tuning.WidestHessian }

// Costs are amounts of work, in the unit of package tuning.
type Costs struct {
	// Round is that of a round of local steps.
	Round float64
	// A Hessian takes HessianRow for each row, and Factor for its message and its factorisation.
	HessianRow, Factor float64
}

// Measure finds the facts. All ranks call it together.
func Measure(engine *objective.Engine, scores *objective.Scores, features, workers int) Facts {
	sums, longest := make([]float64, 6), []float64{0}
	for _, shard := range scores.Shards {
		var items, pairs, lengths, weights float64
		for i := range shard.Info {
			row := &shard.Info[i]
			n, square := float64(row.Items)+1, float64(row.SquaredNorm)
			items, pairs, lengths, weights = items+n, pairs+n*n/2, lengths+row.Weight*math.Sqrt(square), weights+row.Weight
			if square > longest[0] {
				longest[0] = square
			}
		}
		leading := 0
		for _, count := range shard.Leading {
			leading += int(count)
		}
		floats.Add(sums, []float64{float64(shard.Len()), items, pairs, lengths, weights, float64(leading)})
	}
	engine.Comm.Allreduce(sums, collective.Sum)
	engine.Comm.Allreduce(longest, collective.Max)
	rows, meanLength := sums[0], sums[3]/sums[4]
	f := Facts{
		Rows: rows, Values: sums[1] - rows, Features: features, Outputs: scores.Outputs, LeadingShare: sums[5] / max(1, sums[1]-rows),
		LongestRow: math.Sqrt(longest[0]), MeanSquare: meanLength * meanLength / float64(max(1, features)),
	}
	if engine.Intercept { // the rounding hides the order of the sums
		f.InterceptSquare = math.Pow(float64(float32(meanLength))*tuning.InterceptShare, 2)
	}
	f.Costs = shape{
		rows: rows, values: sums[1] / rows, pairs: sums[2] / rows, sparse: scores.Sparse, workers: float64(workers),
		outputs: float64(scores.Outputs), weights: float64(features * scores.Outputs), unknowns: float64((features + 1) * scores.Outputs),
	}.costs()
	return f
}

// shape is what the work on a problem depends on. A mean row has so many values, and pairs of them.
type shape struct {
	rows, values, pairs                 float64
	outputs, weights, unknowns, workers float64
	sparse                              bool
}

func (s shape) costs() (c Costs) {
	products := s.pairs * s.outputs * s.outputs
	perValue := tuning.DenseValueWork + tuning.DenseOutputWork*s.outputs
	c.HessianRow = tuning.DenseHessianRowWork + s.unknowns + tuning.DenseProductWork*products
	if s.sparse {
		perValue, c.HessianRow = tuning.SparseValueWork+tuning.SparseOutputWork*s.outputs, tuning.SparseHessianRowWork+products
	}
	perRow := tuning.RowWork + tuning.ScoreWork*s.outputs + perValue*s.values
	c.Round = max(s.rows, s.workers*tuning.FewestSteps/2)*perRow + s.weights*(tuning.WeightWork+tuning.WorkerWeightWork*s.workers)
	c.Factor = factorWork(s.unknowns)
	return c
}

func factorWork(unknowns float64) float64 {
	return unknowns * unknowns * (tuning.EntryWork + tuning.FactorWork*unknowns)
}
