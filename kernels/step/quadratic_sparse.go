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

func (c cellStorage) step(s *QuadraticStepper, shard *rows.Shard, visits []uint32, _ []float32, rates []float64) {
	pass, itemBytes := s.m.Routines.SparseQuadraticStep, s.m.ItemBytes()
	ahead, fetch := shard.Lookahead()+matrix.FeatureLead+1, s.m.FetchesFeatures()
	scale, drift, intercept := s.scale, s.drift, s.intercept[0]
	first := &s.queue[0]
	onV, onG := pass(&c[0], nil, 0, shard.Address(first), int(first.Items), nil, 0, shard.Address(first), 0, nil, 0)
	for j, rate := range rates {
		row, next, after, later := &s.queue[j], &s.queue[j+1], &s.queue[j+1+matrix.FeatureLead], &s.queue[j+ahead]
		if s.Shares != nil {
			simd.Prefetch((*byte)(unsafe.Pointer(&s.Shares.Norms[visits[min(j+queueLength, len(visits)-1)]])), 1)
		}
		keep := 1 - rate*s.Shrink
		scale, drift = keep*scale, keep*drift-rate
		inverse := -1 / scale
		change := rate * row.Weight * (scale*float64(onV) + drift*float64(onG) + intercept)
		intercept -= change * s.InterceptSquare
		onV, onG = pass(&c[0], shard.Address(row), int(row.Items), shard.Address(next), int(next.Items),
			shard.Address(after), fetch*int(after.Items), shard.Address(later), int(later.Items)*itemBytes,
			soon(shard, visits, j), float32(change*inverse))
	}
	s.scale, s.drift, s.intercept[0] = scale, drift, intercept
}
