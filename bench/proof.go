package bench

import (
	"fmt"
	"runtime"

	"localsgd/bench/benchfile"
	"localsgd/collective"
	"localsgd/internal/solver"
	"localsgd/internal/solver/newton"
	"localsgd/internal/sys/pages"
)

// Proof takes Newton rounds until the settings' tolerance is proven. It times them if each
// worker has a core, and measures apart the costs that predict that time. All ranks call it together.
func Proof(data solver.Dataset, settings newton.Settings, repeats int) (*benchfile.Proof, error) {
	comm := data.Comm
	data.Test, settings.EvalEvery = nil, 0
	run := func(comm collective.Comm, shards int) (*solver.Result, error) {
		runtime.GC()
		part := data
		part.Comm, part.Shards = comm, data.Shards[:shards]
		slowest(data.Comm, 0)
		return newton.Run(part, settings)
	}
	recording := &recorder{Comm: comm}
	counted, err := run(recording, len(data.Shards)) // the warm-up too
	if err != nil {
		return nil, err
	}
	proof := &benchfile.Proof{
		Workers: data.Workers, Job: describeJob(comm, data.Workers),
		Proven: counted.Verdict == solver.Proven, Rounds: counted.Rounds, Passes: counted.Passes, GapBound: counted.GapBound,
	}
	if !proof.Proven {
		return proof, nil
	}
	if !proof.Oversubscribed {
		proof.Seconds = &benchfile.Sample{}
	}
	whole, ownCores := slowest(comm, float64(recording.bytes)) <= mostRecordedBytes, !describeJob(comm, comm.Size()).Oversubscribed
	if whole && ownCores && (comm.Size() > 1 || data.Workers == 1) {
		proof.Costs = &benchfile.ProofCosts{Messages: len(recording.exchanges)}
	}
	figures, zeros := readings{}, pages.Make[float64](recording.longest/8+1)
	for range repeats {
		if proof.Seconds != nil {
			result, err := run(comm, len(data.Shards))
			if err != nil {
				return nil, err
			}
			figures.add(proof.Seconds, slowest(comm, result.Seconds.Total().Seconds()))
		}
		costs := proof.Costs
		if costs == nil {
			continue
		}
		alone, err := run(&player{comm, recording.exchanges}, 1)
		if err != nil {
			return nil, err
		}
		if alone.Rounds != counted.Rounds {
			panic(fmt.Sprintf("bench: a worker repeated %d of %d recorded rounds", alone.Rounds, counted.Rounds))
		}
		figures.add(&costs.Worker, slowest(comm, (alone.Seconds.Total()-alone.Seconds.Sync).Seconds()))
		if comm.Size() > 1 {
			figures.add(&costs.Latency, bareAllreduce(comm, zeros[:1]))
			figures.add(&costs.Traffic, perCall(comm, func() {
				for _, e := range recording.exchanges {
					e.repeat(comm, zeros)
				}
			}))
		}
	}
	return proof, nil
}
