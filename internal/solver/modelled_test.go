package solver

import (
	"math"
	"testing"
)

func TestARoundWaitsForTheSlowestStraggler(t *testing.T) {
	const rounds, sigma = 20000, 0.5
	clock, mean := Cluster{Stragglers: sigma, Seed: 1}, 0.0
	for round := range int64(rounds) {
		mean += clock.Slowest(round, 2) / rounds
	}
	// The mean of the larger of two log-normal numbers.
	if want := math.Exp(sigma*sigma/2) * (1 + math.Erf(sigma/2)); math.Abs(mean/want-1) > 0.015 {
		t.Errorf("the slower of two takes %g times as long, not %g", mean, want)
	}
}
