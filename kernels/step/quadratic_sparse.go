package step

import (
	"unsafe"

	"localsgd/internal/sys/pages"
	"localsgd/kernels/matrix"
	"localsgd/kernels/rows"
	"localsgd/kernels/simd"
)

// cellStorage holds each feature's v beside its gradient and the inverse of its share.
type cellStorage []simd.Cell

func newCellStorage(features int) cellStorage {
	return unsafe.Slice((*simd.Cell)(pages.Make[float32](4*features)), features)
}

func (c cellStorage) start(s *QuadraticStepper) {
	if s.Shares == nil {
		for i, g := range s.Gradient {
			c[i] = simd.Cell{0, g, 1}
		}
		return
	}
	for i, feature := range s.Shares.Features {
		c[feature] = simd.Cell{0, s.Gradient[feature] * s.Shares.Scales[i], s.Shares.Scales[i] / s.Shares.Parts[i]}
	}
}

func (c cellStorage) value(s *QuadraticStepper, i int) float64 {
	return s.scale*float64(c[i][0]) + s.drift*float64(c[i][1])
}

func (c cellStorage) fold(s *QuadraticStepper) {
	if s.Shares == nil {
		for i := range c {
			c[i][0] = float32(c.value(s, i))
		}
		return
	}
	for _, feature := range s.Shares.Features {
		c[feature][0] = float32(c.value(s, int(feature)))
	}
}

func (c cellStorage) addTo(s *QuadraticStepper, dst []float64) {
	if s.Shares == nil {
		for i := range dst {
			dst[i] += float64(float32(c.value(s, i)))
		}
		return
	}
	for i, feature := range s.Shares.Features {
		dst[feature] += float64(s.Shares.Parts[i] * float32(c.value(s, int(feature))))
	}
}

func (c cellStorage) step(s *QuadraticStepper, shard *rows.Shard, visits []uint32, _ matrix.Curvature, rates []float64) {
	if need := len(rates) + simd.VisitsAhead; len(visits) < need {
		visits = append(s.lastVisits[:0], visits...)
		visits = append(visits, make([]uint32, need-len(visits))...)
		s.lastVisits = visits
	}
	d, ahead := &s.descent, shard.Lookahead()
	*d = simd.Descent{
		Cells: &c[0], Data: &shard.Data[0], Rows: &shard.Info[0], Norms: &shard.Info[0].SquaredNorm, NormBytes: rows.InfoBytes,
		Near: s.m.FetchesFeatures() * min(matrix.FeatureLead, ahead), Far: ahead + min(matrix.FeatureLead, ahead),
		Shrink: s.Shrink, Gain: s.Gain, InterceptSquare: s.InterceptSquare, Scale: s.scale, Drift: s.drift, Intercept: s.intercept[0],
	}
	if s.Shares != nil {
		d.Norms, d.NormBytes = &s.Shares.Norms[0], 4
	}
	s.m.Routines.SparseQuadraticSteps(d, &visits[0], &rates[0], len(rates))
	s.scale, s.drift, s.intercept[0] = d.Scale, d.Drift, d.Intercept
}
