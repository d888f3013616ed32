package federated

import (
	"math"
	"testing"

	"localsgd/internal/solver/sgd/round"
)

func TestSampledWorkersGiveAnUnbiasedMean(t *testing.T) {
	const rounds = 20000
	shares := []float64{0.02, 0.5, 0.08, 0.25, 0.1, 0.05}
	for participants := 1; participants < len(shares); participants++ {
		team := &round.Team{Facts: round.Facts{Workers: len(shares)}, Shares: shares, Participants: participants}
		s, means := newSampled(nil, team, 1), make([]float64, len(shares))
		for number := range int64(rounds) {
			s.draw(number)
			sum, count := 0.0, 0.0
			for i := range shares {
				sum, count, means[i] = sum+team.Weight(i), count+one(!team.SitsOut(i)), means[i]+team.Weight(i)/rounds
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
