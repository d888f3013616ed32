package bench

import (
	"slices"
	"time"

	"localsgd/bench/benchfile"
	"localsgd/collective"
	"localsgd/internal/solver/sgd"
	"localsgd/internal/solver/sgd/round"
	"localsgd/internal/sys/pages"
)

// costProbe times the parts of a round one by one, without the trainer.
type costProbe struct {
	comm           collective.Comm
	worker         round.Worker
	model, message []float64
	rates          []float64
	readings
}

func newCostProbe(comm collective.Comm, problem sgd.Problem, messageNumbers int) *costProbe {
	const stretch = 1024 // rows, as many as the trainer asks of a worker at once
	facts := problem.Facts()
	return &costProbe{
		comm: comm, worker: problem.Workers()[0], readings: readings{},
		model: pages.Make[float64](facts.Size), message: pages.Make[float64](messageNumbers),
		rates: slices.Repeat([]float64{facts.SafeStep}, max(1, stretch/facts.Batch)),
	}
}

// measure adds one reading to each of the costs.
func (p *costProbe) measure(costs *benchfile.Costs) {
	costs.Ranks, costs.Bytes = p.comm.Size(), 8*len(p.message)
	clear(p.model)
	p.worker.SetModel(p.model)
	done := int64(0)
	advance := func(rates []float64) {
		p.worker.Advance(done, rates)
		done += int64(len(rates))
	}
	step := perCall(p.comm, func() { advance(p.rates) }) / float64(len(p.rates))
	p.add(&costs.Step, step)
	p.add(&costs.Restart, max(0, -step+perCall(p.comm, func() {
		advance(p.rates[:1])
		p.worker.Model(p.model, 1, false)
		p.worker.SetModel(p.model)
	})))
	if p.comm.Size() == 1 {
		return
	}
	p.add(&costs.Latency, bareAllreduce(p.comm, p.message[:1]))
	sustained := bareAllreduce(p.comm, p.message)
	p.add(&costs.Sustained, sustained)
	p.add(&costs.Rested, p.restedAllreduce(2*sustained))
}

// bareAllreduce is the time of one of many Allreduces in a row. The message must be
// zeros, which stay finite however often they are summed.
func bareAllreduce(comm collective.Comm, message []float64) float64 {
	return perCall(comm, func() { comm.Allreduce(message, collective.Sum) })
}

// restedAllreduce is the time of an Allreduce that follows a pause.
func (p *costProbe) restedAllreduce(pause float64) float64 {
	const fewest, most = 3, 1000
	times := make([]float64, int(max(fewest, min(most, probeSeconds/pause))))
	for i := range times {
		// Sleeping would let the core go idle, as local steps do not.
		for start := time.Now(); time.Since(start).Seconds() < pause; {
			clear(p.message) // as in a round, the message has just been written
		}
		times[i] = timed(func() { p.comm.Allreduce(p.message, collective.Sum) })
	}
	// A rank that leaves one call early waits in the next, so only the mean is the link's.
	p.comm.Allreduce(times, collective.Sum)
	return benchfile.Summarise(times).Median / float64(p.comm.Size())
}
