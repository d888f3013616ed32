package step

import (
	"localsgd/kernels/matrix"
	"localsgd/kernels/rows"
	"localsgd/kernels/simd"
)

// pairStorage holds each feature's v beside its gradient, so that they share a cache line.
type pairStorage []float32

func (p pairStorage) start(s *QuadraticStepper) {
	for i, g := range s.Gradient {
		p[2*i], p[2*i+1] = 0, g
	}
}

func (p pairStorage) value(s *QuadraticStepper, i int) float64 {
	return s.scale*float64(p[2*i]) + s.drift*float64(p[2*i+1])
}

func (p pairStorage) fold(s *QuadraticStepper) {
	for i := range s.Gradient {
		p[2*i] = float32(p.value(s, i))
	}
}

func (p pairStorage) addTo(s *QuadraticStepper, dst []float64) {
	for i := range dst {
		dst[i] += float64(float32(p.value(s, i)))
	}
}

func (p pairStorage) step(s *QuadraticStepper, shard *rows.Shard, visits []uint32, _ []float32, rates []float64) {
	pass, itemBytes := s.m.Routines.SparseQuadraticStep, s.m.ItemBytes()
	ahead, fetch := shard.Lookahead()+matrix.FeatureLead+1, s.m.FetchesFeatures()
	scale, drift, intercept := s.scale, s.drift, s.intercept[0]
	first := &s.queue[0]
	onV, onG := pass(&p[0], nil, 0, shard.Address(first), int(first.Items), nil, 0, shard.Address(first), 0, nil, 0)
	for j, rate := range rates {
		row, next, after, later := &s.queue[j], &s.queue[j+1], &s.queue[j+1+matrix.FeatureLead], &s.queue[j+ahead]
		keep := 1 - rate*s.Shrink
		scale, drift = keep*scale, keep*drift-rate
		inverse := -1 / scale
		c := rate * row.Weight * (scale*float64(onV) + drift*float64(onG) + intercept)
		intercept -= c * s.InterceptSquare
		onV, onG = pass(&p[0], shard.Address(row), int(row.Items), shard.Address(next), int(next.Items),
			shard.Address(after), fetch*int(after.Items), shard.Address(later), int(later.Items)*itemBytes, soon(shard, visits, j), float32(c*inverse))
	}
	s.scale, s.drift, s.intercept[0] = scale, drift, intercept
}

// groupStorage holds each feature's v for all outputs, then its gradient.
type groupStorage struct {
	data, group []float64
}

// each visits the features, with where their part of a vector starts.
func (g *groupStorage) each(s *QuadraticStepper, visit func(first int, v, gradient []float64)) {
	size := s.m.FeatureStep
	for first := 0; first < s.m.Features*size; first += size {
		visit(first, g.data[2*first:][:size], g.data[2*first+size:][:size])
	}
}

func (g *groupStorage) start(s *QuadraticStepper) {
	g.each(s, func(first int, v, gradient []float64) {
		clear(v)
		simd.Convert(gradient, s.Gradient[first:][:len(v)])
	})
}

func (g *groupStorage) fold(s *QuadraticStepper) {
	g.each(s, func(_ int, v, gradient []float64) {
		for k := range v {
			v[k] = s.scale*v[k] + s.drift*gradient[k]
		}
	})
}

func (g *groupStorage) addTo(s *QuadraticStepper, dst []float64) {
	g.each(s, func(first int, v, gradient []float64) {
		for k := range v {
			dst[first+k] += float64(float32(s.scale*v[k] + s.drift*gradient[k]))
		}
	})
}

func (g *groupStorage) step(s *QuadraticStepper, shard *rows.Shard, visits []uint32, probabilities []float32, rates []float64) {
	m, size := s.m, s.m.FeatureStep
	for j, rate := range rates {
		row, keep := &s.queue[j], 1-rate*s.Shrink
		s.scale, s.drift = keep*s.scale, keep*s.drift-rate
		shard.Prefetch(&s.queue[j+matrix.FeatureLead])
		m.OverGroups(m.Routines.GatherGroup, shard, row, g.data, 2*size, g.group)
		for k := range s.work {
			s.work[k] = s.scale*g.group[k] + s.drift*g.group[size+k]
		}
		s.curve(rate*row.Weight, s.InterceptSquare, probabilities, visits[j])
		for k, c := range s.work {
			g.group[k] = -c / s.scale
		}
		m.OverGroups(m.Routines.ScatterGroup, shard, row, g.data, 2*size, g.group[:size])
	}
}
