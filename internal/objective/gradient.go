package objective

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/sys/pages"
	"localsgd/kernels/matrix"
)

// Curvature is that of a shard's rows, at the last gradient.
type Curvature struct {
	matrix.Curvature
	Shares Shares
}

// Shares are the rows' parts in the trace of the Hessian: each one's largest second
// derivative times its squared length.
type Shares struct {
	Each []float32
	// Total is their sum and Top the largest. TopWork is the largest share times its
	// row's number of values, of which all rows have Items.
	Total, Top, TopWork, Items float64
}

// Count adds a row to the figures.
func (s *Shares) Count(share, items float64) {
	s.Total, s.Items = s.Total+share, s.Items+items
	if share > s.Top {
		s.Top = share
	}
	if share*items > s.TopWork {
		s.TopWork = share * items
	}
}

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
		all.Total, all.Items = all.Total+b.shares.Total, all.Items+b.shares.Items
		all.Top, all.TopWork = max(all.Top, b.shares.Top), max(all.TopWork, b.shares.TopWork)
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

// keep stores a batch's curvatures, and returns the figures of its shares.
func (c *Curvature) keep(t *batch, b matrix.Block, interceptSquare float64) Shares {
	rows := b.Info[b.First:b.End]
	largest, shares, curvature := c.Largest[b.First:][:len(rows)], c.Shares.Each[b.First:][:len(rows)], t.Curvature[:len(rows)]
	if t.Outputs > 1 {
		curvature = t.Top[:len(rows)]
		c.keepProbabilities(curvature, t, b.First)
	}
	// This is [Shares.Count], on sums that stay in registers.
	var total, items, top, topWork float64
	square := float32(interceptSquare)
	for i := range rows {
		second := float32(curvature[i])
		share := second * (rows[i].SquaredNorm + square)
		largest[i], shares[i] = second, share
		wide, length := float64(share), float64(rows[i].Items)
		total, items = total+wide, items+length
		if wide > top {
			top = wide
		}
		if wide*length > topWork {
			topWork = wide * length
		}
	}
	return Shares{Total: total, Items: items, Top: top, TopWork: topWork}
}

// keepProbabilities also bounds the eigenvalues of each row's weighted diag(p) - pp'.
func (c *Curvature) keepProbabilities(largest []float64, t *batch, first int) {
	const (
		negligible = 1e-20   // keeps float32s from being denormal, which is slow
		rounding   = 0x1p-22 // covers the error of a stored probability that is close to 1
	)
	for i := range largest {
		p := c.Probabilities[(first+i)*t.Outputs:][:t.Outputs]
		for k := range p {
			p[k] = float32(t.Probability[k*t.Width+i] + negligible)
		}
		top := float64(slices.Max(p))
		largest[i] = t.Weight[i] * min(top, 2*top*(1-top)+rounding)
	}
}
