package step

import (
	"unsafe"

	"localsgd/kernels/rows"
	"localsgd/kernels/simd"
)

// queueSlack is how far past its last step a loop reads the queue.
const queueSlack = rows.MaxLookahead + 3*simd.BlockRows

// plannedStep is the part of a step that is known before its gradient is: each
// step waits for the one before, so nothing else should be left to do then.
type plannedStep struct {
	scale float64 // of the weights, before the step
	// What a gradient of 1 adds to the intercept, and the row's factors on v and u.
	onIntercept, onV, onU float64
	counts                float64 // 1, or 0 for a step that only pads a block
}

// stepFused takes single-row steps on the queue and returns how many. It stops
// short of a step that needs a fold, and takes that one the general way.
func (s *Stepper) stepFused(rates []float64) int {
	scale, count, n := s.scale, s.count, 0
	l2, interceptRate, queue, plan := s.config.L2, s.config.InterceptRate, s.queue[:len(rates)], s.plan[:len(rates)]
	for j, rate := range rates {
		next := scale * (1 - rate*l2)
		if !(next > minScale && next < 1/minScale) {
			break
		}
		step := -rate * queue[j].Weight
		onV := step / next
		// Field by field: a struct literal would go through the stack, and stall.
		p := &plan[j]
		p.scale, p.onIntercept, p.onV, p.onU, p.counts = scale, step*interceptRate, onV, -count*onV, 1
		scale, count, n = next, count+next, j+1
	}
	if n == 0 {
		s.stepBatches(rates[:1])
		return 1
	}
	s.scale, s.count = scale, count
	clear(s.plan[n : n+simd.BlockRows])

	// No earlier step has asked for the first rows.
	ahead := s.shard.Lookahead()
	for j := range min(n, ahead+1) {
		row := &s.queue[j]
		simd.Prefetch(s.shard.Address(row), min(rows.PrefetchBytes, int(row.Items)*s.shard.Layout().ItemBytes()))
	}
	if s.shard.Layout().Sparse {
		s.stepSparse(n, ahead+2)
	} else {
		s.stepDense(n, max(ahead, simd.BlockRows))
	}
	return n
}

// soon is the address of what the next call of enqueue will fetch for its step j.
func (s *Stepper) soon(j int) *byte {
	if j >= len(s.upcoming) {
		return nil
	}
	return (*byte)(unsafe.Pointer(&s.shard.Info[s.upcoming[j].Row]))
}

func (s *Stepper) stepSparse(n, ahead int) {
	shard, loss, pass := s.shard, s.config.Loss, s.routines.SparseStep
	pairs, itemBytes := &s.vu.data[0], shard.Layout().ItemBytes()
	intercept, interceptSum := s.intercept[0], s.interceptSum[0]

	// A model that the second-level cache holds arrives soon enough unasked.
	const cacheBytes = 2 << 20
	fetch := min(1, 8*len(s.vu.data)/cacheBytes)

	first := &s.queue[0]
	dot := pass(pairs, nil, 0, shard.Address(first), int(first.Items), nil, 0, shard.Address(first), 0, nil, 0, 0)
	for j := range n {
		plan, row, next, after, later := &s.plan[j], &s.queue[j], &s.queue[j+1], &s.queue[j+2], &s.queue[j+ahead]
		slope := loss.Slope(plan.scale*dot+intercept, row.Label)
		intercept += slope * plan.onIntercept
		interceptSum += intercept
		dot = pass(pairs, shard.Address(row), int(row.Items), shard.Address(next), int(next.Items), shard.Address(after), fetch*int(after.Items),
			shard.Address(later), int(later.Items)*itemBytes, s.soon(j), slope*plan.onV, slope*plan.onU)
	}
	s.intercept[0], s.interceptSum[0] = intercept, interceptSum
}

// stepDense alternates a pass over the model, for each output, with the scalar
// work on a block's gradients. The first pass adds nothing and only multiplies.
func (s *Stepper) stepDense(n, ahead int) {
	const size = simd.BlockRows
	lead, stride := &s.blocks[0], s.shard.Layout().Stride()
	for output := range s.blocks {
		s.blocks[output].OnV, s.blocks[output].OnU = [size]float64{}, [size]float64{}
	}
	for j := 0; ; j += size {
		next, later := (*[size]rows.Info)(s.queue[j:]), (*[size]rows.Info)(s.queue[j+ahead:])
		for k := range size {
			lead.Now[k], lead.Soon[k] = lead.Next[k], s.soon(j+k)
		}
		s.reader.Next(lead, s.shard, next, later)
		if j == 0 {
			lead.Now = lead.Next
		}
		for output := range s.blocks {
			block, v := &s.blocks[output], s.vu.data[output*stride:]
			if output > 0 {
				block.Now, block.Next, block.Later = lead.Now, lead.Next, lead.Later
			}
			s.routines.Step(&v[0], &v[s.vu.toU], stride, block)
		}
		if j >= n {
			s.reader.Release()
			return
		}
		if plan := (*[size]plannedStep)(s.plan[j:]); s.outputs == 1 {
			s.solveBlock(lead, next, plan)
		} else {
			s.solveSoftmaxBlock(next, plan)
		}
	}
}

// solveBlock finds a block's gradients one after the other. A gradient of 1 on
// row i moves a later row k's score by scale_k*onV_i*<x_k, x_i> + onIntercept_i.
func (s *Stepper) solveBlock(b *simd.Block, queued *[simd.BlockRows]rows.Info, p *[simd.BlockRows]plannedStep) {
	loss, start := s.config.Loss, s.intercept[0]
	moves := func(k, i int) float64 { return p[k].scale*p[i].onV*b.Gram[k*(k-1)/2+i] + p[i].onIntercept }
	z1, z2, z3 := p[1].scale*b.Dots[1]+start, p[2].scale*b.Dots[2]+start, p[3].scale*b.Dots[3]+start
	g0 := loss.Slope(p[0].scale*b.Dots[0]+start, queued[0].Label)
	g1 := loss.Slope(z1+g0*moves(1, 0), queued[1].Label)
	g2 := loss.Slope(z2+g0*moves(2, 0)+g1*moves(2, 1), queued[2].Label)
	g3 := loss.Slope(z3+g0*moves(3, 0)+g1*moves(3, 1)+g2*moves(3, 2), queued[3].Label)

	intercept, interceptSum := start, s.interceptSum[0]
	for k, g := range [...]float64{g0, g1, g2, g3} {
		b.OnV[k], b.OnU[k] = g*p[k].onV, g*p[k].onU
		intercept += g * p[k].onIntercept
		interceptSum += p[k].counts * intercept
	}
	s.intercept[0], s.interceptSum[0] = intercept, interceptSum
}

func (s *Stepper) solveSoftmaxBlock(queued *[simd.BlockRows]rows.Info, plan *[simd.BlockRows]plannedStep) {
	for k := range plan {
		p := &plan[k]
		for output := range s.blocks {
			b := &s.blocks[output]
			dot := b.Dots[k]
			for i := range k {
				dot += b.OnV[i] * b.Gram[k*(k-1)/2+i]
			}
			s.scores[output] = p.scale*dot + s.intercept[output]
		}
		s.config.Loss.Gradient(s.scores, queued[k].Label)
		for output, g := range s.scores {
			s.blocks[output].OnV[k], s.blocks[output].OnU[k] = g*p.onV, g*p.onU
			s.intercept[output] += g * p.onIntercept
			s.interceptSum[output] += p.counts * s.intercept[output]
		}
	}
}
