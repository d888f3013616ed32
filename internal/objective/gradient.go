package objective

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/sys/pages"
)

// GradientSums are sums over the rows, of their weighted losses.
type GradientSums struct {
	Loss float64
	// Doubtful counts the rows to whose label a loss of log-odds gives at most an even
	// chance. A thread stops counting once it has found some.
	Doubtful float64
	// Odds sums the odds against the rows' labels, under an L1 penalty and a loss of log-odds.
	Odds float64
	// Intercepts holds the derivative in each intercept.
	Intercepts []float64
}

// Gradient returns the losses' derivative in the weights, in the vector of [Scores.Accumulate].
// It sets the Curvatures, in whose shares the intercept adds a square to every row's length.
func (s *Scores) Gradient(intercepts []float64, interceptSquare float64) ([]float64, GradientSums) {
	parts := make([]GradientSums, len(s.threads))
	gradient := s.Accumulate(len(s.threads), func(thread int, vector []float64) {
		t, sums := s.threads[thread], GradientSums{Intercepts: pages.Make[float64](s.Outputs)}
		for i := range t.blocks {
			b := &t.blocks[i]
			s.load(t, b, intercepts)
			sums.Loss += s.loss.Derivatives(&t.Batch)
			s.AddTransposed(vector, b.Block, t.Slope)
			addByOutput(sums.Intercepts, t.Slope)
			b.shares = s.Curvatures[b.shard].keep(&t.batch, b.Block, interceptSquare)
			if s.engine.L1 > 0 && s.loss.LogOdds {
				sums.Odds += t.sumOdds()
			}
			if sums.Doubtful == 0 {
				sums.Doubtful = t.countDoubtful()
			}
		}
		parts[thread] = sums
	})
	for _, part := range parts[1:] {
		parts[0].Loss, parts[0].Doubtful = parts[0].Loss+part.Loss, parts[0].Doubtful+part.Doubtful
		parts[0].Odds += part.Odds
		floats.Add(parts[0].Intercepts, part.Intercepts)
	}
	for i := range s.blocks {
		b := &s.blocks[i]
		all := &s.Curvatures[b.shard].Shares
		if b.First == 0 {
			*all = Shares{Each: all.Each}
		}
		all.join(b.shares)
	}
	return gradient, parts[0]
}

// missed is row i's weight times the chance that a loss of log-odds gives to the other labels.
func (b *batch) missed(i int) float64 {
	if b.Outputs > 1 {
		i += int(b.Label[i]) * b.Width
	}
	return math.Abs(b.Slope[i])
}

func (b *batch) countDoubtful() (count float64) {
	for i, weight := range b.Weight {
		if weight > 0 && 2*b.missed(i) >= weight {
			count++
		}
	}
	return count
}

func (b *batch) sumOdds() (sum float64) {
	for i, weight := range b.Weight {
		if missed := b.missed(i); missed > 0 {
			sum += weight * missed / math.Abs(weight-missed)
		}
	}
	return sum
}
