package kernels

import "localsgd/kernels/internal/simd"

const (
	// prefetchBytes is how much should be on its way from memory to hide the
	// latency; much more would push the model out of the first-level cache.
	prefetchBytes = 4096
	minLookahead  = 2 // the row after next: the next is already being read
	maxLookahead  = 16
)

// lookahead is how many steps before its use a row is prefetched.
func (r *Rows) lookahead() int {
	rowBytes := len(r.data)/max(1, len(r.info)) + 1
	return min(maxLookahead, minLookahead+prefetchBytes/rowBytes)
}

// prime starts loading the rows that no earlier step has asked for.
func (s *Stepper) prime(ahead int) {
	for j := range s.queue[:ahead] {
		row := &s.queue[j]
		simd.Prefetch(s.rows.address(row), min(prefetchBytes, int(row.items)*s.rows.layout.itemBytes()))
	}
}

// stepFused takes single-row steps of a one-output loss, dense or sparse.
func (s *Stepper) stepFused(rates []float64) {
	rows, ahead, loss := s.rows, s.rows.lookahead(), s.config.Loss
	v, u := &s.vu.data[0], &s.vu.data[s.vu.toU]
	sparse, itemBytes := rows.layout.Sparse, rows.layout.itemBytes()
	intercept, interceptSum := s.intercept[0], s.interceptSum[0]

	s.prime(ahead)
	var dot float64
	if first := &s.queue[0]; sparse {
		dot = s.routines.SparseStep(v, nil, 0, rows.address(first), int(first.items), rows.address(first), 0, 0, 0)
	} else {
		dot = s.routines.Dot(v, rows.address(first), rows.address(&s.queue[1]), int(first.items))
	}
	for j, rate := range rates {
		row, next, later := &s.queue[j], &s.queue[j+1], &s.queue[j+ahead]
		score := s.scale*dot + intercept
		onV, onU := s.shrink(rate)
		slope := loss.slope(score, row.label)
		r, q := slope*(row.weight*onV), slope*(row.weight*onU)
		intercept -= slope * (row.weight * rate * s.config.InterceptRate)
		interceptSum += intercept
		if sparse {
			dot = s.routines.SparseStep(v, rows.address(row), int(row.items), rows.address(next), int(next.items),
				rows.address(later), int(later.items)*itemBytes, r, q)
		} else {
			dot = s.routines.Step(v, u, rows.address(row), rows.address(next), rows.address(later), int(row.items), r, q)
		}
	}
	s.intercept[0], s.interceptSum[0] = intercept, interceptSum
}

// stepFusedSoftmax takes single-row steps on dense rows, one fused pass a class.
func (s *Stepper) stepFusedSoftmax(rates []float64) {
	rows, ahead, stride := s.rows, s.rows.lookahead(), s.rows.layout.stride()
	vu, scores := s.vu.data, s.scores

	s.prime(ahead)
	for k := range scores {
		scores[k] = s.routines.Dot(&vu[k*stride], rows.address(&s.queue[0]), rows.address(&s.queue[1]), stride)
	}
	for j, rate := range rates {
		row := &s.queue[j]
		x, next, later := rows.address(row), rows.address(&s.queue[j+1]), rows.address(&s.queue[j+ahead])
		s.gradient(scores, row, 1)
		onV, onU := s.shrink(rate)
		s.stepIntercept(scores, rate)
		for k, slope := range scores {
			scores[k] = s.routines.Step(&vu[k*stride], &vu[k*stride+s.vu.toU], x, next, later, stride, slope*onV, slope*onU)
		}
	}
}
