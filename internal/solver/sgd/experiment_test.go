package sgd

import (
	"math"
	"testing"

	"localsgd/internal/solver"
)

func TestSampledWorkersGiveAnUnbiasedMean(t *testing.T) {
	const rounds = 20000
	shares := []float64{0.02, 0.5, 0.08, 0.25, 0.1, 0.05}
	for participants := 1; participants < len(shares); participants++ {
		team := &team{facts: Facts{Workers: len(shares)}, participants: participants}
		s, means := newSampled(nil, team, &Experiment{Shares: shares, Seed: 1}), make([]float64, len(shares))
		for round := range int64(rounds) {
			s.draw(round)
			sum, count := 0.0, 0.0
			for i := range shares {
				sum, count, means[i] = sum+team.weight(i), count+one(!team.sitsOut(i)), means[i]+team.weight(i)/rounds
			}
			if math.Abs(sum-1) > 1e-12 || count != float64(participants) {
				t.Fatalf("%v workers of weight %g take part, not %d", count, sum, participants)
			}
		}
		for i, mean := range means {
			if math.Abs(mean-shares[i]) > 0.01 {
				t.Errorf("among %d, a worker with %g of the rows weighs %g", participants, shares[i], mean)
			}
		}
	}
}

func TestARoundWaitsForTheSlowestStraggler(t *testing.T) {
	const rounds, sigma = 20000, 0.5
	clock, mean := solver.Cluster{Stragglers: sigma, Seed: 1}, 0.0
	for round := range int64(rounds) {
		mean += clock.Slowest(round, 2) / rounds
	}
	// The mean of the larger of two log-normal numbers.
	if want := math.Exp(sigma*sigma/2) * (1 + math.Erf(sigma/2)); math.Abs(mean/want-1) > 0.015 {
		t.Errorf("the slower of two takes %g times as long, not %g", mean, want)
	}
}
