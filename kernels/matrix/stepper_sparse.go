package matrix

import "localsgd/kernels/simd"

// pairStorage holds each feature's v beside its gradient, so that they share a cache line.
type pairStorage []float32

func (p pairStorage) start(s *Stepper) {
	for i, g := range s.Gradient {
		p[2*i], p[2*i+1] = 0, g
	}
}

func (p pairStorage) value(s *Stepper, i int) float64 {
	return s.scale*float64(p[2*i]) + s.drift*float64(p[2*i+1])
}

func (p pairStorage) fold(s *Stepper) {
	for i := range s.Gradient {
		p[2*i] = float32(p.value(s, i))
	}
}

func (p pairStorage) addTo(s *Stepper, dst []float64) {
	for i := range dst {
		dst[i] += float64(float32(p.value(s, i)))
	}
}

func (p pairStorage) step(s *Stepper, shard *Shard, visits []uint32, _ []float32, rates []float64) {
	pass, itemBytes := s.m.routines.SparseQuadraticStep, s.m.itemBytes
	ahead, fetch := shard.lookahead()+featureLead+1, s.m.fetchesFeatures()
	scale, drift, intercept := s.scale, s.drift, s.intercept[0]
	first := &s.queue[0]
	onV, onG := pass(&p[0], nil, 0, shard.address(first), int(first.Items), nil, 0, shard.address(first), 0, nil, 0)
	for j, rate := range rates {
		row, next, after, later := &s.queue[j], &s.queue[j+1], &s.queue[j+1+featureLead], &s.queue[j+ahead]
		keep := 1 - rate*s.Shrink
		scale, drift = keep*scale, keep*drift-rate
		inverse := -1 / scale
		c := rate * row.Weight * (scale*float64(onV) + drift*float64(onG) + intercept)
		intercept -= c * s.InterceptSquare
		onV, onG = pass(&p[0], shard.address(row), int(row.Items), shard.address(next), int(next.Items),
			shard.address(after), fetch*int(after.Items), shard.address(later), int(later.Items)*itemBytes, soon(shard, visits, j), float32(c*inverse))
	}
	s.scale, s.drift, s.intercept[0] = scale, drift, intercept
}

// groupStorage holds each feature's v for all outputs, then its gradient.
type groupStorage struct {
	data, group []float64
}

// each visits the features, with where their part of a vector starts.
func (g *groupStorage) each(s *Stepper, visit func(first int, v, gradient []float64)) {
	size := s.m.featureStep
	for first := 0; first < s.m.Features*size; first += size {
		visit(first, g.data[2*first:][:size], g.data[2*first+size:][:size])
	}
}

func (g *groupStorage) start(s *Stepper) {
	g.each(s, func(first int, v, gradient []float64) {
		clear(v)
		simd.Convert(gradient, s.Gradient[first:][:len(v)])
	})
}

func (g *groupStorage) fold(s *Stepper) {
	g.each(s, func(_ int, v, gradient []float64) {
		for k := range v {
			v[k] = s.scale*v[k] + s.drift*gradient[k]
		}
	})
}

func (g *groupStorage) addTo(s *Stepper, dst []float64) {
	g.each(s, func(first int, v, gradient []float64) {
		for k := range v {
			dst[first+k] += float64(float32(s.scale*v[k] + s.drift*gradient[k]))
		}
	})
}

func (g *groupStorage) step(s *Stepper, shard *Shard, visits []uint32, probabilities []float32, rates []float64) {
	m, size := s.m, s.m.featureStep
	for j, rate := range rates {
		row, keep := &s.queue[j], 1-rate*s.Shrink
		s.scale, s.drift = keep*s.scale, keep*s.drift-rate
		shard.prefetch(&s.queue[j+featureLead], m.itemBytes)
		m.overGroups(m.routines.GatherGroup, shard, row, g.data, 2*size, g.group)
		for k := range s.work {
			s.work[k] = s.scale*g.group[k] + s.drift*g.group[size+k]
		}
		s.curve(rate*row.Weight, s.InterceptSquare, probabilities, visits[j])
		for k, c := range s.work {
			g.group[k] = -c / s.scale
		}
		m.overGroups(m.routines.ScatterGroup, shard, row, g.data, 2*size, g.group[:size])
	}
}
