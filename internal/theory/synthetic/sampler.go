package synthetic

import (
	"math/rand/v2"

	"localsgd/internal/sys/pages"
	"localsgd/internal/sys/random"
)

// Sampler draws one worker's endless sequence of samples. Sample n depends only
// on the seed, the worker and n, so all schedules and batch sizes see the same.
type Sampler struct {
	population *Population
	key        uint64
	stream     random.Stream
	draws      *rand.Rand // reads stream
	x          []float64
}

// Sampler returns a worker's sampler, which is not safe for concurrent use.
func (p *Population) Sampler(seed uint64, worker int) *Sampler {
	const syntheticKey = 1 << 34
	s := &Sampler{population: p, key: uint64(random.Keyed(seed, syntheticKey, uint64(worker))), x: pages.Make[float64](p.Dim())}
	s.draws = rand.New(&s.stream)
	return s
}

// Draw returns sample n. x is valid until the next call. For the additive kind
// it is the gradient's noise, and there is no label.
func (s *Sampler) Draw(n int64) (x []float64, label float64) {
	p, score := s.population, 0.0
	s.stream = random.Keyed(s.key + uint64(n))
	x = s.x[:len(p.deviations)]
	for i, deviation := range p.deviations {
		x[i] = deviation * s.draws.NormFloat64()
		score += x[i] * p.Truth[i]
	}
	switch {
	case p.Kind == Additive:
		return x, 0
	case p.Kind == LeastSquares:
		return x, score + p.Noise*s.draws.NormFloat64()
	case s.draws.Float64() < sigmoid(score):
		return x, 1
	default:
		return x, -1
	}
}

// Gradient writes to dst the mean gradient at model of the batch of samples that
// belongs to a step, counted from 0. It includes the penalty's.
func (s *Sampler) Gradient(dst, model []float64, step int64, batch int) {
	p, share := s.population, 1/float64(batch)
	dst = dst[:len(model)]
	for i, weight := range model {
		dst[i] = p.L2 * weight
	}
	if p.Kind == Additive {
		for i, weight := range model {
			dst[i] += p.Variances[i] * (weight - p.Truth[i])
		}
	}
	for k := range int64(batch) {
		x, label := s.Draw(step*int64(batch) + k)
		slope := share * p.lossSlope(x, label, model)
		for i, value := range x {
			dst[i] += slope * value
		}
	}
}

// lossSlope is the factor on x in a sample's gradient.
func (p *Population) lossSlope(x []float64, label float64, model []float64) float64 {
	if p.Kind == Additive {
		return 1
	}
	score := 0.0
	for i, value := range x {
		score += value * model[i]
	}
	if p.Kind == Logistic {
		return -label * sigmoid(-label*score)
	}
	return score - label
}
