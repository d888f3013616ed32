package sgd

import (
	"math"
	"sync/atomic"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/data/load"
	"localsgd/internal/data/schema"
	"localsgd/internal/objective"
	"localsgd/internal/objective/loss"
	"localsgd/internal/solver/sgd/round"
	"localsgd/kernels"
	"localsgd/kernels/rows"
)

// DataOptions say what to minimise over a data set, and how to sample it.
type DataOptions struct {
	Loss      loss.Loss
	L2        float64
	Intercept bool
	// Batch is the number of rows in a step, unless FullBatch gives each step all of its worker's.
	Batch     int
	FullBatch bool
	Tier      kernels.Tier
	Sampling  Sampling
	Seed      uint64
	Threads   int
	// Steered prepares for an automatic step, in ways that leave the optimum where
	// it is: the intercept starts from the labels and moves at a pace that suits
	// the columns, and long rows are treated as long_rows.go says.
	Steered bool
	// Tol sizes the sample of rows that the controller checks.
	Tol float64
	// Uneven says that the shards are meant to differ, and that the run weighs its workers by their rows.
	Uneven bool
	// Shared, if not nil, holds all ranks' rows, from which each of SharedWorkers samples.
	// The data's own shards, one for each rank, then serve only to measure.
	Shared        *rows.Shard
	SharedWorkers int
	// LocalMethod replaces the plain step, unless it is nil.
	LocalMethod round.Method
}

// DataProblem is the [Checkable] problem of fitting a data set.
type DataProblem struct {
	DataOptions
	comm    collective.Comm
	data    *load.Data
	facts   round.Facts
	workers []round.Worker
	shared  *sharedRows
	engine  *objective.Engine

	interceptRate float64
	// longestVisit is the weighted squared norm above which a row's visit is divided.
	longestVisit float64
	// costly holds, for each long row with too many values, how many times too many.
	costly map[rowOf]float64
	// curvature is the most that one visit can have.
	curvature float64
	// prior is the best intercept for a model without weights.
	prior []float64
	// rarity is the factor by which a rare class calls for a larger sample.
	rarity float64
	// measured counts the rows that were read other than for steps.
	measured atomic.Int64
}

// NewDataProblem sets up this rank's workers. All ranks call it together.
func NewDataProblem(comm collective.Comm, data *load.Data, options DataOptions) *DataProblem {
	p := &DataProblem{DataOptions: options, comm: comm, data: data, longestVisit: math.Inf(1), costly: map[rowOf]float64{}}
	p.Batch, p.Threads = max(1, p.Batch), max(1, p.Threads)
	p.facts.Workers, p.facts.FirstWorker = data.Workers, data.FirstWorker
	if p.FullBatch {
		p.Batch = int((data.Rows-1)/int64(data.Workers)) + 1
		if p.Shared != nil {
			p.Batch = p.Shared.Len()
		}
	}
	p.engine = objective.NewEngine(objective.Spec{
		Comm: comm, Shards: data.Shards, Loss: p.Loss, L2: p.L2, Intercept: p.Intercept, Tier: p.Tier, Threads: p.Threads,
	})
	p.measureRows()
	worst := []float64{0, 0}
	for _, shard := range data.Shards {
		p.findCostly(shard)
		for row := range shard.Len() {
			worst[0] = max(worst[0], p.length(shard, row))
		}
	}
	worst[1] = p.addWorkers()
	comm.Allreduce(worst, collective.Max)
	pull := 0.0
	if p.LocalMethod != nil {
		pull = p.LocalMethod.Traits().Curvature * max(1, p.interceptRate)
	}
	p.facts.SafeStep = 1 / (2 * math.Max(p.Loss.MaxCurvature*worst[0]+p.L2+pull, 1e-30))
	p.curvature = math.Max(p.Loss.MaxCurvature*worst[1]+p.L2+pull, 1e-30)
	p.setFacts()
	return p
}

// Facts implements [Problem].
func (p *DataProblem) Facts() round.Facts { return p.facts }

// Workers implements [Problem].
func (p *DataProblem) Workers() []round.Worker {
	if p.shared != nil && p.workers == nil {
		p.addSharers()
	}
	return p.workers
}

// Method implements [Problem].
func (p *DataProblem) Method() round.Method { return p.LocalMethod }

// measureRows finds what follows from the labels and the rows' lengths.
func (p *DataProblem) measureRows() {
	outputs := p.Loss.Outputs()
	sums := make([]float64, 2+outputs)
	zeros, labels := make([]float64, outputs), sums[2:]
	for _, shard := range p.data.Shards {
		for row := range shard.Len() {
			label, weight := shard.Label(row), shard.Weight(row)
			sums[0] += weight * shard.SquaredNorm(row)
			if p.data.Schema.Task == schema.Regression {
				sums[1] += weight * p.Loss.Value(zeros, label)
			}
		}
	}
	p.engine.SumLabels(labels)
	p.comm.Allreduce(sums, collective.Sum)
	floats.Scale(1/float64(p.data.Rows), sums)
	meanLength := sums[0]
	p.facts.Baseline = sums[1]
	if p.data.Schema.Task != schema.Regression {
		p.facts.Baseline = p.Loss.Value(zeros, 1) // the same for every class
	}
	if p.data.Schema.Task == schema.Binary {
		const rare = 0.1
		p.rarity = float64(float32(rare / ((1 - math.Abs(labels[0])) / 2)))
	}
	p.interceptRate = one(p.Intercept)
	if !p.Steered {
		return
	}
	if p.Intercept {
		p.prior = labels
		p.Loss.BestIntercept(p.prior, 0.5/float64(p.data.Rows))
		// As for a constant column a quarter as long as a row, whatever the units.
		if meanLength > 0 {
			p.interceptRate = float64(float32(meanLength / 16))
		}
	}
	if p.Sampling != Cyclic && meanLength > 0 {
		longest := float64(longVisit)
		if p.Loss.LogOdds {
			longest = longLogOddsVisit
		}
		p.longestVisit = float64(float32(longest * (meanLength + p.interceptRate)))
	}
}

// Start implements [Checkable].
func (p *DataProblem) Start(model []float64) { copy(model[p.facts.Penalised:], p.prior) }

// A step has a fixed cost, and a sparse value costs several dense ones.
const fixedCost, sparseCost = 200, 8

func (p *DataProblem) setFacts() {
	data, outputs := p.data, p.Loss.Outputs()
	values := float64(data.Layout.Features)
	if data.Layout.Sparse {
		values = sparseCost * float64(data.Nonzeros) / float64(data.Rows)
	}
	rowCost := fixedCost + values*float64(outputs)
	f := &p.facts
	f.Penalised, f.Size = data.Layout.Features*outputs, (data.Layout.Features+1)*outputs
	f.L2, f.Batch = p.L2, p.Batch
	if !p.Intercept { // the penalty does not curve the objective along an intercept
		f.Convexity = p.L2
	}
	f.StepCost = rowCost * float64(p.Batch)
	f.EvaluateCost = rowCost/2*float64(data.Rows+data.TestRows)/float64(f.Workers) + 4*float64(f.Size)
}
