package step

import (
	"slices"

	"localsgd/internal/sys/pages"
	"localsgd/kernels/matrix"
	"localsgd/kernels/rows"
	"localsgd/kernels/simd"
)

// groupStorage holds each feature's v for all outputs, then its gradient.
type groupStorage struct {
	// group is as long as a feature's part of data.
	data, group []float32
	// factors has each feature's scale over its part.
	factors []float32
}

func newGroupStorage(m *matrix.Matrix) *groupStorage {
	return &groupStorage{
		data: pages.Make[float32](2 * m.Len), group: pages.Make[float32](2 * m.FeatureStep),
		factors: slices.Repeat([]float32{1}, max(1, m.Features)),
	}
}

// each visits the worker's features, by their place in its shares, with where their part of a vector starts.
func (g *groupStorage) each(s *QuadraticStepper, visit func(place, first int, v, gradient []float32)) {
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
	g.each(s, func(place, first int, v, gradient []float32) {
		clear(v)
		copy(gradient, s.Gradient[first:])
		if shares == nil {
			g.factors[place] = 1
			return
		}
		scale := shares.Scales[place]
		g.factors[shares.Features[place]] = scale / shares.Parts[place]
		for k := 0; scale != 1 && k < len(gradient); k++ {
			gradient[k] *= scale
		}
	})
}

func (g *groupStorage) fold(s *QuadraticStepper) {
	scale, drift := float32(s.scale), float32(s.drift)
	g.each(s, func(_, _ int, v, gradient []float32) {
		for k := range v {
			v[k] = scale*v[k] + drift*gradient[k]
		}
	})
}

func (g *groupStorage) addTo(s *QuadraticStepper, dst []float64) {
	g.each(s, func(place, first int, v, gradient []float32) {
		part := 1.0
		if s.Shares != nil {
			part = float64(s.Shares.Parts[place])
		}
		scale, drift, sums, gradient := float32(part*s.scale), float32(part*s.drift), dst[first:][:len(v)], gradient[:len(v)]
		for k := range v {
			sums[k] += float64(scale*v[k] + drift*gradient[k])
		}
	})
}

func (g *groupStorage) step(s *QuadraticStepper, shard *rows.Shard, visits []uint32, curvature matrix.Curvature, rates []float64) {
	const lanes, most = simd.SingleLanes, simd.MaxGroupVectors * simd.SingleLanes
	s.enqueue(shard, visits, len(rates), curvature)
	routines, size := &s.m.Routines, s.m.FeatureStep
	changed := (size + lanes - 1) / lanes * lanes // whatever of that is the gradient's has a factor of 0
	for j, rate := range rates {
		row, keep := &s.queue[j], 1-rate*s.Shrink
		s.scale, s.drift = keep*s.scale, keep*s.drift-rate
		shard.Prefetch(&s.queue[j+matrix.FeatureLead])
		x, items := shard.Address(row), int(row.Items)
		for first := 0; first < 2*size; first += most {
			routines.GatherSingles(&g.data[first], 4*size, x, items, &g.group[first], min(most, 2*size-first)/lanes)
		}
		for k := range s.work {
			s.work[k] = s.scale*float64(g.group[k]) + s.drift*float64(g.group[size+k])
		}
		s.curve(rate*row.Weight, s.InterceptSquare, curvature.Probabilities, visits[j])
		clear(g.group[len(s.work):changed])
		inverse := -1 / s.scale
		for k, c := range s.work {
			g.group[k] = normal(c * inverse)
		}
		for first := 0; first < changed; first += most {
			routines.ScatterSingles(&g.data[first], 4*size, x, items, &g.group[first], min(most, changed-first)/lanes, &g.factors[0])
		}
	}
}

// normal rounds to single precision, and away from the denormal numbers, which are slow.
func normal(x float64) float32 {
	const tiny = 0x1p-70
	return float32(x) + tiny - tiny
}
