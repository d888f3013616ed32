package run

import (
	"math"
	"math/rand/v2"

	"localsgd/internal/run/settings"
	"localsgd/internal/solver/sgd/federated"
	"localsgd/internal/solver/sgd/round"
	"localsgd/internal/sys/random"
)

// localMethod returns a new one, or nil for plain steps.
func (j *Job) localMethod() round.Method {
	c, pull := j.Config, settings.Number(j.Config.Prox)
	switch c.Method {
	case settings.Scaffold:
		return federated.Scaffold(pull)
	case settings.Minibatch:
		return federated.Minibatch()
	case settings.AcceleratedMinibatch:
		return federated.AcceleratedMinibatch()
	case settings.FedAc:
		return federated.FedAc(c.LocalSteps())
	case settings.ProxSkip:
		return federated.ProxSkip(c.LocalSteps())
	}
	if pull > 0 || c.FullBatch() { // its steps read a batch where it lies, and the plain ones would copy a dense shard
		return federated.FedProx(pull)
	}
	return nil
}

// gradientsInStep is the number of rows' gradients in one step of all who take part, among some workers.
func (j *Job) gradientsInStep(workers int) float64 {
	participants := float64(j.SGD.Participants(workers))
	switch {
	case !j.Config.FullBatch():
		return participants * float64(j.Config.Batch)
	case j.Config.SharesRows():
		return participants * float64(j.Task.Data.Rows)
	}
	return float64(j.Task.Data.Rows) * participants / float64(workers)
}

// gradientsIn counts the rows' gradients that all workers take in so many steps each.
func (j *Job) gradientsIn(steps int64) int64 {
	return int64(math.Round(float64(steps) * j.gradientsInStep(j.Config.Workers)))
}

// startKey keeps the draws of the first model apart from the others of the same seed.
const startKey = 3 + 5<<32

// normalStart has standard normal weights, and intercepts of 0.
func normalStart(facts round.Facts, seed uint64) []float64 {
	stream := random.Keyed(seed, startKey)
	draws, start := rand.New(&stream), make([]float64, facts.Size)
	for i := range facts.Penalised {
		start[i] = draws.NormFloat64()
	}
	return start
}
