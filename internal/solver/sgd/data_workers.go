package sgd

import (
	"localsgd/internal/solver/sgd/round"
	"localsgd/internal/sys/cluster"
	"localsgd/kernels/rows"
	"localsgd/kernels/step"
)

// addWorkers makes this rank's workers, but for those that share rows, which may go in lockstep.
// It returns the most curvature that one of their visits has, over that of the loss.
func (p *DataProblem) addWorkers() (longest float64) {
	if p.Shared != nil {
		p.shared, p.facts.Workers = newSharedRows(p, p.planVisits(p.Shared)), p.SharedWorkers
		p.facts.FirstWorker, _ = cluster.Share(p.SharedWorkers, p.comm.Rank(), p.comm.Size())
		return p.shared.longest
	}
	for i, shard := range p.shareHeavyRows() {
		visits := p.planVisits(shard)
		longest = max(longest, visits.longest)
		if p.FullBatch {
			p.workers = append(p.workers, &exactWorker{p.newStepper(shard, visits.count), visits.newPass()})
			continue
		}
		order := newSampler(p.Sampling, p.Seed, p.data.FirstWorker+i, visits.count, int(round.ChunkSteps(p.Batch))*p.Batch, visits.list)
		order.spilled = shard.Spilled
		p.workers = append(p.workers, &dataWorker{p.newStepper(shard, p.Batch), visits, order})
	}
	return longest
}

func (p *DataProblem) stepConfig(batch int) step.Config {
	return step.Config{Loss: p.Loss.Function, L2: p.L2, InterceptRate: p.interceptRate, Batch: batch, Tier: p.Tier}
}

func (p *DataProblem) newStepper(shard *rows.Shard, batch int) round.Stepper {
	config := p.stepConfig(batch)
	if p.LocalMethod != nil {
		return p.LocalMethod.NewStepper(shard, config)
	}
	return step.New(shard, config)
}

// dataWorker samples a shard of its own.
type dataWorker struct {
	round.Stepper
	*visitPlan
	sampler *sampler
}

func (w *dataWorker) Advance(done int64, rates []float64) {
	n := len(rates) * w.problem.Batch
	visits := w.sampler.from(done*int64(w.problem.Batch), n)
	w.damp(visits[:n], rates)
	w.Step(visits, rates)
}

// exactWorker steps along the gradient of its whole shard.
type exactWorker struct {
	round.Stepper
	pass []step.Visit
}

func (w *exactWorker) Advance(_ int64, rates []float64) {
	for j := range rates {
		w.Step(w.pass, rates[j:j+1])
	}
}
