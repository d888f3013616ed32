package bench

import (
	"math"
	"runtime"
	"time"

	"localsgd/bench/benchfile"
	"localsgd/collective"
	"localsgd/internal/solver"
	"localsgd/internal/solver/newton"
	"localsgd/internal/sys/pages"
)

// Proof takes Newton rounds until the settings' tolerance is proven. It times them if each worker has a core. It also keeps
// the modelled clock, on the settings' link or else on one like that between these ranks. All ranks call it together.
func Proof(data solver.Dataset, settings newton.Settings, repeats int) (*benchfile.Proof, error) {
	comm, link := data.Comm, &settings.Cluster.Link
	data.Test, settings.EvalEvery = nil, 0
	proof := &benchfile.Proof{Workers: data.Workers, Job: describeJob(comm, data.Workers)}
	switch {
	case describeJob(comm, comm.Size()).Oversubscribed: // the clock would charge a worker for another rank's turn
		*link = solver.Link{}
	case *link == solver.Link{} && comm.Size() > 1:
		*link = measureLink(comm)
	}
	if settings.Cluster.Modelled() {
		proof.Link = link.String()
	}
	if proof.Oversubscribed {
		repeats = 0 // one run of many emulated workers is long enough
	}
	settings.Consume = false // the rows serve several runs
	var measured, modelled []float64
	for run := range 1 + repeats {
		runtime.GC()
		slowest(comm, 0)
		result, err := newton.Run(data, settings)
		if err != nil {
			return nil, err
		}
		proof.Rounds, proof.Passes, proof.GapBound = result.Rounds, result.Passes, result.GapBound
		if proof.Proven = result.Verdict == solver.Proven; !proof.Proven {
			return proof, nil
		}
		if run > 0 || repeats == 0 { // the first warms up
			measured = append(measured, slowest(comm, result.Seconds.Total().Seconds()))
			modelled = append(modelled, slowest(comm, result.Seconds.Modelled))
		}
	}
	if !proof.Oversubscribed {
		proof.Seconds = new(benchfile.Summarise(measured))
	}
	if settings.Cluster.Modelled() {
		proof.Predicted = new(benchfile.Summarise(modelled).Median)
	}
	return proof, nil
}

// measureLink finds the link on which a tiny Allreduce and a long one would take as long as they do between these ranks.
func measureLink(comm collective.Comm) solver.Link {
	message, ranks := pages.Make[float64](1<<18), float64(comm.Size())
	latency := bareAllreduce(comm, message[:1]) / math.Ceil(math.Log2(ranks))
	bandwidth := 2 * (ranks - 1) / ranks * float64(8*len(message)) / bareAllreduce(comm, message)
	unit := math.Pow(10, math.Floor(math.Log10(8*bandwidth))-1) / 8 // two digits, in bits
	return solver.Link{Latency: time.Duration(latency * float64(time.Second)), Bandwidth: math.Round(bandwidth/unit) * unit}
}
