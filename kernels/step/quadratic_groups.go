package step

import (
	"localsgd/internal/sys/pages"
	"localsgd/kernels/matrix"
	"localsgd/kernels/rows"
	"localsgd/kernels/simd"
)

// groupStorage holds each feature's v for all outputs, then its gradient.
type groupStorage struct {
	data, group []float64
	// factors has each feature's scale over its part, and scaled is a row times those.
	factors []float32
	scaled  rows.ScaledRow
}

// each visits the worker's features, by their place in its shares, with where their part of a vector starts.
func (g *groupStorage) each(s *QuadraticStepper, visit func(place, first int, v, gradient []float64)) {
	size := s.m.FeatureStep
	one := func(place, first int) { visit(place, first, g.data[2*first:][:size], g.data[2*first+size:][:size]) }
	if s.Shares == nil {
		for feature := range s.m.Features {
			one(feature, feature*size)
		}
		return
	}
	for place, feature := range s.Shares.Features {
		one(place, int(feature)*size)
	}
}

func (g *groupStorage) start(s *QuadraticStepper) {
	shares := s.Shares
	if shares != nil && g.factors == nil {
		g.factors = pages.Make[float32](s.m.Features)
	}
	g.each(s, func(place, first int, v, gradient []float64) {
		clear(v)
		simd.Convert(gradient, s.Gradient[first:][:len(v)])
		if shares != nil {
			g.factors[shares.Features[place]] = shares.Scales[place] / shares.Parts[place]
			for k := range gradient {
				gradient[k] *= float64(shares.Scales[place])
			}
		}
	})
}

func (g *groupStorage) fold(s *QuadraticStepper) {
	g.each(s, func(_, _ int, v, gradient []float64) {
		for k := range v {
			v[k] = s.scale*v[k] + s.drift*gradient[k]
		}
	})
}

func (g *groupStorage) addTo(s *QuadraticStepper, dst []float64) {
	g.each(s, func(place, first int, v, gradient []float64) {
		part := 1.0
		if s.Shares != nil {
			part = float64(s.Shares.Parts[place])
		}
		for k := range v {
			dst[first+k] += float64(float32(part * (s.scale*v[k] + s.drift*gradient[k])))
		}
	})
}

func (g *groupStorage) step(s *QuadraticStepper, shard *rows.Shard, visits []uint32, probabilities []float32, rates []float64) {
	m, size := s.m, s.m.FeatureStep
	scatterScaled := m.Singles().ScatterGroup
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
		if s.Shares == nil {
			m.OverGroups(m.Routines.ScatterGroup, shard, row, g.data, 2*size, g.group[:size])
			continue
		}
		g.scaled.Set(shard, row, g.factors)
		m.OverGroups(scatterScaled, &g.scaled.Shard, &g.scaled.Row, g.data, 2*size, g.group[:size])
	}
}
