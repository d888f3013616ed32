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
	// These loops are short, so that many of their cache misses overlap.
	features, gradient := s.Shares.Features, s.Gradient[:len(c)]
	scales, parts := s.Shares.Scales[:len(features)], s.Shares.Parts[:len(features)]
	for i, feature := range features {
		cell, scale := &c[feature], scales[i]
		cell[0], cell[1], cell[2] = 0, gradient[feature]*scale, scale/parts[i]
	}
}

func valueOf(cell *simd.Cell, scale, drift float32) float32 { return scale*cell[0] + drift*cell[1] }

func (c cellStorage) fold(s *QuadraticStepper) {
	scale, drift := float32(s.scale), float32(s.drift)
	if s.Shares == nil {
		for i := range c {
			c[i][0] = valueOf(&c[i], scale, drift)
		}
		return
	}
	for _, feature := range s.Shares.Features {
		c[feature][0] = valueOf(&c[feature], scale, drift)
	}
}

func (c cellStorage) addTo(s *QuadraticStepper, dst []float64) {
	scale, drift, dst := float32(s.scale), float32(s.drift), dst[:len(c)]
	if s.Shares == nil {
		for i := range dst {
			dst[i] += float64(valueOf(&c[i], scale, drift))
		}
		return
	}
	parts := s.Shares.Parts[:len(s.Shares.Features)]
	for i, feature := range s.Shares.Features {
		dst[feature] += float64(parts[i] * valueOf(&c[feature], scale, drift))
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
