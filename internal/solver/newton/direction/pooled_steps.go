package direction

import (
	"time"

	"localsgd/internal/objective"
	"localsgd/internal/solver/newton/spread"
	"localsgd/internal/solver/newton/tuning"
	"localsgd/internal/sys/pages"
	"localsgd/kernels/matrix"
	"localsgd/kernels/step"
)

// pooledSteps has the first worker take all the steps, on a copy of all the rows.
//
// With many classes and few values for each weight, the rows nearly separate. A worker's steps then carry the other workers'
// rows across their margins, and two workers need twice the rounds of one. But the steps are a small part of such a round,
// whose passes and search stay shared, and the rows are no larger than a few vectors of weights.
type pooledSteps struct {
	localSGD
	// What follows is made at the first round. Only rank 0 fills in the fields after pool.
	pool      *spread.Pool
	stepper   *step.QuadraticStepper
	thread    stepThread
	curvature objective.Curvature
	gradient  []float32
	direction []float64
	// joined has a number, or one for each class, for each row of this rank's shards.
	joined []float32
}

func newPooledSteps(e *Equation) Way {
	manyClasses := e.Penalty == nil && e.Layout.ByUse() && e.Outputs > tuning.MostCommonOutputs
	smallShards := e.Values < tuning.FewestValues*float64(e.Workers)*float64(e.Features*e.Outputs)
	if !manyClasses || !smallShards || e.Uneven || e.Workers == 1 || e.Workers > tuning.MostPooledWorkers || !e.poolFits() {
		return nil
	}
	return &pooledSteps{localSGD: localSGD{e: e}}
}

// poolFits weighs what rank 0 would hold beyond the others. A value counts with its copies on the way there.
func (e *Equation) poolFits() bool {
	const weightBytes, valueBytes, rowBytes, scoreBytes = 20, 48, 80, 8
	bytes := weightBytes*float64(e.Features*e.Scores.FeatureStep) + valueBytes*e.Values + e.Rows*float64(rowBytes+scoreBytes*e.Outputs)
	return bytes <= tuning.PoolBytes && (e.Memory == 0 || bytes <= tuning.PoolShare*e.Memory)
}

// Plan leaves a number of steps that the user gives to every worker.
func (p *pooledSteps) Plan(at Progress) (Plan, bool) {
	return Plan{Effort: float64(p.passSteps())}, at.Steps == 0
}

func (p *pooledSteps) Solve(plan Plan) Direction {
	e, each := p.e, int64(plan.Effort)
	if p.pool == nil {
		p.begin()
	}
	n, size := each*int64(e.Workers), []float64{0}
	p.pool.CollectVector(p.gradient, spread.Own(e.Layout, e.Gradient))
	p.collect(1, func(c *objective.Curvature) []float32 { return c.Shares.Each })
	p.collect(1, func(c *objective.Curvature) []float32 { return c.Largest })
	p.collect(e.Outputs, func(c *objective.Curvature) []float32 { return c.Probabilities })
	if p.pool.Shard != nil {
		size[0] = p.takeSteps(n)
	}
	e.Layout.Share(size)
	own := spread.Own(e.Layout, e.Scores.Scratch())
	p.pool.Distribute(own, p.direction)
	e.Passes += float64(n) / e.Rows
	return Direction{Own: own, Scale: 1, Steps: each, Step: size[0]}
}

func (p *pooledSteps) begin() {
	e := p.e
	if p.pool = e.Layout.NewPool(e.Workers); p.pool.Shard == nil {
		return
	}
	m, rows := matrix.New(p.pool.Shard.Layout(), e.Outputs, e.Engine.Tier), p.pool.Shard.Len()
	p.stepper, p.thread.rates = step.NewQuadratic(m), pages.Make[float64](chunkSteps)
	p.gradient, p.direction = pages.Make[float32](m.Len), pages.Make[float64](m.Len)
	p.curvature.Shares.Each, p.curvature.Largest = pages.Make[float32](rows), pages.Make[float32](rows)
	p.curvature.Probabilities = pages.Make[float32](rows * e.Outputs)
}

// collect fills a part of the pool's curvature, which has width numbers for each row, from those of all shards.
func (p *pooledSteps) collect(width int, part func(c *objective.Curvature) []float32) {
	p.joined = p.joined[:0]
	for i, shard := range p.e.Scores.Shards {
		p.joined = append(p.joined, part(&p.e.Scores.Curvatures[i])[:shard.Len()*width]...)
	}
	p.pool.CollectRows(part(&p.curvature), p.joined, width)
}

// takeSteps returns the size of the first.
func (p *pooledSteps) takeSteps(n int64) (size float64) {
	e, shares := p.e, &p.curvature.Shares
	defer e.timeUnshared(time.Now())
	*shares = objective.Shares{Each: shares.Each}
	for i, share := range shares.Each {
		shares.Count(float64(share), float64(p.pool.Shard.Info[i].Items))
	}
	capShares(shares, p.pool.Shard)
	mean := shares.Total / e.Rows
	size = p.stepSize(mean, n)
	p.stepper.Start(step.Quadratic{
		Gradient: p.gradient, Shrink: min(size*e.Engine.L2, step.MaxShrink), Gain: size * mean, InterceptSquare: e.InterceptSquare,
	})
	p.run(&p.thread, p.stepper, workerRows{p.pool.Shard, &p.curvature, 0, n}, n)
	clear(p.direction)
	p.stepper.AddTo(p.direction)
	return size
}
