package sgd

import (
	"math"
	"sync/atomic"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/data/load"
	"localsgd/internal/data/schema"
	"localsgd/internal/objective"
	"localsgd/internal/solver"
	"localsgd/kernels"
	"localsgd/kernels/rows"
	"localsgd/kernels/step"
)

// TableOptions say what to minimise over a data set, and how to sample it.
type TableOptions struct {
	Loss      objective.Loss
	L2        float64
	Intercept bool
	Batch     int
	Tier      kernels.Tier
	Sampling  Sampling
	Seed      uint64
	Threads   int

	Steered bool

	Tol float64

	Uneven bool

	Corrected bool
	Prox      float64
}

// Table is the [Checkable] problem of fitting a data set.
type Table struct {
	TableOptions
	comm    collective.Comm
	data    *load.Data
	facts   Facts
	workers []Worker
	engine  *objective.Engine

	interceptRate float64

	longestVisit float64

	costly map[rowOf]float64

	curvature float64

	prior []float64

	rarity float64

	measured atomic.Int64
}

// NewTable sets up this rank's workers. All ranks call it together.
func NewTable(comm collective.Comm, data *load.Data, options TableOptions) *Table {
	t := &Table{TableOptions: options, comm: comm, data: data, longestVisit: math.Inf(1), costly: map[rowOf]float64{}}
	t.Batch, t.Threads = max(1, t.Batch), max(1, t.Threads)
	t.engine = objective.NewEngine(objective.Spec{Comm: comm, Shards: data.Shards, Loss: t.Loss, L2: t.L2, Intercept: t.Intercept, Tier: t.Tier, Threads: t.Threads})
	t.measureRows()
	config := step.Config{Loss: t.Loss.Loss, L2: t.L2, InterceptRate: t.interceptRate, Batch: t.Batch, Tier: t.Tier}
	worst := []float64{0, 0}
	for _, shard := range data.Shards {
		t.findCostly(shard)
		for row := range shard.Len() {
			worst[0] = max(worst[0], t.length(shard, row))
		}
	}
	for i, shard := range t.shareHeavyRows() {
		costly, visits, longestVisit := t.findCostly(shard), 0, 0.0
		for row := range shard.Len() {
			times, _ := t.visitsOf(shard, row)
			visits, longestVisit = visits+times, max(longestVisit, t.visitLength(shard, row))
		}
		gain := t.shardGain(visits, shard)
		worst[1] = max(worst[1], longestVisit*gain)
		list := func(pass []step.Visit) { t.listVisits(pass, shard, gain) }
		order := newSampler(t.Sampling, t.Seed, data.FirstWorker+i, visits, int(chunkSteps(t.Batch))*t.Batch, list)
		order.spilled = shard.Spilled
		t.workers = append(t.workers, &tableWorker{
			stepper: t.newStepper(shard, config), table: t, rows: shard, costly: costly,
			sampler: order,
		})
	}
	comm.Allreduce(worst, collective.Max)
	t.facts.SafeStep = 1 / (2 * math.Max(t.Loss.Curvature()*worst[0]+t.L2+t.Prox*max(1, t.interceptRate), 1e-30))
	t.curvature = math.Max(t.Loss.Curvature()*worst[1]+t.L2+t.Prox*max(1, t.interceptRate), 1e-30)
	t.setFacts()
	return t
}

// Facts implements [Problem].
func (t *Table) Facts() Facts { return t.facts }

// Workers implements [Problem].
func (t *Table) Workers() []Worker { return t.workers }

// measureRows finds what follows from the labels and the rows' lengths.
func (t *Table) measureRows() {
	outputs := t.Loss.Outputs()
	sums := make([]float64, 2+outputs)
	zeros, labels := make([]float64, outputs), sums[2:]
	for _, shard := range t.data.Shards {
		for row := range shard.Len() {
			label, weight := shard.Label(row), shard.Weight(row)
			sums[0] += weight * shard.SquaredNorm(row)
			if t.data.Schema.Task == schema.Regression {
				sums[1] += weight * t.Loss.Value(zeros, label)
			}
			if outputs > 1 {
				labels[int(label)] += weight
			} else {
				labels[0] += weight * label
			}
		}
	}
	t.comm.Allreduce(sums, collective.Sum)
	floats.Scale(1/float64(t.data.Rows), sums)
	meanLength := sums[0]
	t.facts.Baseline = sums[1]
	if t.data.Schema.Task != schema.Regression {
		t.facts.Baseline = t.Loss.Value(zeros, 1) // the same for every class
	}
	if t.data.Schema.Task == schema.Binary {
		const rare = 0.1
		t.rarity = float64(float32(rare / ((1 - math.Abs(labels[0])) / 2)))
	}
	t.interceptRate = one(t.Intercept)
	if !t.Steered {
		return
	}
	if t.Intercept {
		t.prior = labels
		t.Loss.BestIntercept(t.prior, 0.5/float64(t.data.Rows))
		// As for a constant column a quarter as long as a row, whatever the units.
		if meanLength > 0 {
			t.interceptRate = float64(float32(meanLength / 16))
		}
	}
	if t.Sampling != Cyclic && meanLength > 0 {
		longest := float64(longVisit)
		if t.Loss.LogOdds {
			longest = longLogOddsVisit
		}
		t.longestVisit = float64(float32(longest * (meanLength + t.interceptRate)))
	}
}

// Start implements [Checkable].
func (t *Table) Start(model []float64) { copy(model[t.facts.Penalised:], t.prior) }

// A step has a fixed cost, and a sparse value costs several dense ones.
const fixedCost, sparseCost = 200, 8

func (t *Table) setFacts() {
	data, outputs := t.data, t.Loss.Outputs()
	values := float64(data.Layout.Features)
	if data.Layout.Sparse {
		values = sparseCost * float64(data.Nonzeros) / float64(data.Rows)
	}
	rowCost := fixedCost + values*float64(outputs)
	f := &t.facts
	f.Penalised, f.Size = data.Layout.Features*outputs, (data.Layout.Features+1)*outputs
	f.L2, f.Convexity, f.Batch = t.L2, t.L2, t.Batch
	f.Workers, f.FirstWorker = data.Workers, data.FirstWorker
	f.StepCost = rowCost * float64(t.Batch)
	f.EvaluateCost = rowCost/2*float64(data.Rows+data.TestRows)/float64(data.Workers) + 4*float64(f.Size)
}

// stepper is a [step.Stepper], or one whose steps take a correction.
type stepper interface {
	solver.Stateful
	Step(visits []step.Visit, rates []float64)
	Model(dst []float64, share float64, add bool)
	SetModel(model []float64) (squaredNorm float64)
	AddSum(dst []float64)
	ClearSum()
}

func (t *Table) newStepper(shard *rows.Shard, config step.Config) stepper {
	if t.Corrected {
		return step.NewCorrected(shard, config, t.Prox)
	}
	return step.New(shard, config)
}

type tableWorker struct {
	stepper
	table   *Table
	rows    *rows.Shard
	sampler *sampler

	costly []bool
}

func (w *tableWorker) Advance(done int64, rates []float64) {
	n := len(rates) * w.table.Batch
	visits := w.sampler.from(done*int64(w.table.Batch), n)
	if w.costly != nil {
		w.table.damp(visits[:n], rates, w.rows, w.costly)
	}
	w.Step(visits, rates)
}
