package step

import (
	"localsgd/kernels/blas"
	"localsgd/kernels/rows"

	"gonum.org/v1/gonum/floats"

	"localsgd/kernels/simd"
)

// stepBatches is the general step: score a batch, take the gradients, add the
// rows. Dense rows go through BLAS.
func (s *Stepper) stepBatches(rates []float64) {
	batch, outputs := s.config.Batch, s.outputs
	for j, rate := range rates {
		queued := s.queue[j*batch : (j+1)*batch]
		if s.shard.Layout().Sparse {
			later := &s.queue[(j+1)*batch+1]
			s.shard.Prefetch(later)
			s.scoreSparse(queued)
		} else {
			s.scoreDense(queued)
		}
		for i := range queued {
			s.gradient(s.scores[i*outputs:][:outputs], &queued[i], 1/float64(batch))
		}
		onV, onU := s.shrink(rate)
		s.stepIntercept(s.scores, rate)
		if s.shard.Layout().Sparse {
			s.addSparse(queued, onV, onU)
		} else {
			s.addDense(onV, onU)
		}
	}
}

// gradient turns a row's products with v into its share of the batch's gradient.
func (s *Stepper) gradient(products []float64, row *rows.Info, share float64) {
	for k := range products {
		products[k] = s.scale*products[k] + s.intercept[k]
	}
	s.config.Loss.Gradient(products, row.Label)
	floats.Scale(share*row.Weight, products)
}

func (s *Stepper) stepIntercept(gradients []float64, rate float64) {
	for ; len(gradients) > 0; gradients = gradients[s.outputs:] {
		floats.AddScaled(s.intercept, -rate*s.config.InterceptRate, gradients[:s.outputs])
	}
	floats.Add(s.interceptSum, s.intercept)
}

func (s *Stepper) scoreDense(queued []rows.Info) {
	batch, stride, v := len(queued), s.shard.Layout().Stride(), s.vu.data
	for i := range queued {
		s.shard.Widen(s.block[i*stride:][:stride], &queued[i])
	}
	switch {
	case s.outputs > 1:
		blas.Dgemm(blas.NoTrans, blas.Trans, batch, s.outputs, stride, 1, s.block, stride, v, stride, 0, s.scores, s.outputs)
	case batch > 1:
		blas.Dgemv(blas.NoTrans, batch, stride, 1, s.block, stride, v, 1, 0, s.scores, 1)
	default:
		s.scores[0] = blas.Ddot(stride, s.block, 1, v, 1)
	}
}

func (s *Stepper) addDense(onV, onU float64) {
	batch, stride := s.config.Batch, s.shard.Layout().Stride()
	for half, factor := range [2]float64{onV, onU} {
		dst := s.vu.data[half*s.vu.toU:]
		switch {
		case s.outputs > 1:
			blas.Dgemm(blas.Trans, blas.NoTrans, s.outputs, stride, batch, factor, s.scores, s.outputs, s.block, stride, 1, dst, stride)
		case batch > 1:
			blas.Dgemv(blas.Trans, batch, stride, factor, s.block, stride, s.scores, 1, 1, dst, 1)
		default:
			blas.Daxpy(stride, factor*s.scores[0], s.block, 1, dst, 1)
		}
	}
}

func (s *Stepper) scoreSparse(queued []rows.Info) {
	for i := range queued {
		scores := s.scores[i*s.outputs:][:s.outputs]
		if s.outputs == 1 {
			scores[0] = s.shard.Dot(&queued[i], s.vu.data, s.vu.featureStep)
			continue
		}
		s.overGroups(s.routines.GatherGroup, &queued[i], s.factors[:s.vu.toU])
		copy(scores, s.factors)
	}
}

func (s *Stepper) addSparse(queued []rows.Info, onV, onU float64) {
	for i := range queued {
		row, gradient := &queued[i], s.scores[i*s.outputs:][:s.outputs]
		if s.outputs == 1 {
			s.routines.SparseStep(&s.vu.data[0], s.shard.Address(row), int(row.Items), nil, 0, nil, 0, s.shard.Address(row), 0, nil,
				onV*gradient[0], onU*gradient[0])
			continue
		}
		clear(s.factors)
		for k, g := range gradient {
			s.factors[k], s.factors[s.vu.toU+k] = onV*g, onU*g
		}
		s.overGroups(s.routines.ScatterGroup, row, s.factors)
	}
}

// overGroups applies a routine to the first len(numbers) of each feature's part
// of v and u, as many at a time as fit in registers.
func (s *Stepper) overGroups(routine simd.GroupRoutine, row *rows.Info, numbers []float64) {
	const most = simd.MaxGroupVectors * simd.GroupLanes
	for first := 0; first < len(numbers); first += most {
		vectors := min(most, len(numbers)-first) / simd.GroupLanes
		routine(&s.vu.data[first], 4*s.vu.featureStep, s.shard.Address(row), int(row.Items), &numbers[first], vectors)
	}
}
