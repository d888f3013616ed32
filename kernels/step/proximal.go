package step

import (
	"runtime"
	"slices"

	"localsgd/kernels/matrix"
	"localsgd/kernels/rows"
	"localsgd/kernels/simd"
)

// ProximalStepper is a [QuadraticStepper] whose every step is followed by soft thresholding, so
// that it finds exact zeros.
//
// A step costs only the row's length, because the part that does not depend on the row is
// put off until a feature is next read. It is then one proximal step, as long as all that were
// missed: the change d moves by the slope that holds while w + d is above zero, or by the
// one below, and stops at -w in between.
type ProximalStepper struct {
	QuadraticStepper
	set   *WorkingSet
	state []float32
	time  float64
	// places and values hold the members of one row.
	places []uint32
	values []float32
	// widened holds a row of whole numbers, scaled.
	widened []float64
}

// NewProximal returns a stepper for the matrix's rows.
func NewProximal(m *matrix.Matrix) *ProximalStepper {
	return &ProximalStepper{QuadraticStepper: QuadraticStepper{
		m: m, intercept: make([]float64, m.Outputs), work: make([]float64, m.Outputs), queue: make([]rows.Info, queueLength+queueSlack),
	}}
}

// Start begins again from zero. Of q it reads Gain, which is here the mean of the rows'
// curvatures times their squared lengths, and InterceptSquare.
func (p *ProximalStepper) Start(set *WorkingSet, q Quadratic) {
	p.set, p.Quadratic, p.state, p.time = set, q, append(p.state[:0], set.start...), 0
	clear(p.intercept)
}

// Step is as [QuadraticStepper.Step].
func (p *ProximalStepper) Step(shard *rows.Shard, visits []uint32, curvature matrix.Curvature, rates []float64) {
	ahead := shard.Lookahead()
	var singles []simd.Entry[float32]
	var doubles []simd.Entry[float64]
	for len(rates) > 0 {
		n := min(len(rates), queueLength)
		p.enqueue(shard, visits, n, curvature)
		for j, rate := range rates[:n] {
			shard.Prefetch(&p.queue[j+ahead])
			simd.Prefetch(soon(shard, visits, j), 1)
			if p.m.Precision == rows.Float32 {
				selectMembers(p, shard, &p.queue[j], &singles)
			} else {
				selectMembers(p, shard, &p.queue[j], &doubles)
			}
			p.time += rate
			p.visit(rate*p.queue[j].Weight, curvature.Probabilities, visits[j])
		}
		visits, rates = visits[n:], rates[n:]
	}
	runtime.KeepAlive(shard)
}

// selectMembers keeps the part of a row that lies in the working set.
func selectMembers[T simd.Float](p *ProximalStepper, shard *rows.Shard, row *rows.Info, unpacked *[]simd.Entry[T]) {
	set, stride := p.set, uint32(p.set.stride())
	if cap(p.places) < int(row.Items) {
		p.places, p.values = make([]uint32, row.Items), make([]float32, row.Items)
	}
	places, values, n := p.places[:row.Items], p.values[:row.Items], 0
	if p.m.Sparse {
		for _, e := range rows.Entries(shard, row, unpacked) { // no branch, since membership cannot be predicted
			word, bit := &set.words[e.Pair/128], e.Pair/2%64
			places[n], values[n] = stride*word.place(bit), float32(e.Value)
			n += int(word.members >> bit & 1)
		}
	} else if s := shard.Layout().Scaling; s != nil {
		p.widened = slices.Grow(p.widened[:0], len(s.Centre))[:len(s.Centre)]
		shard.Widen(p.widened, row)
		for member, feature := range set.features {
			places[member], values[member] = stride*uint32(member), float32(p.widened[feature])
		}
		n = len(set.features)
	} else {
		x := rows.Items[T](shard, row)
		for member, feature := range set.features {
			places[member], values[member] = stride*uint32(member), float32(x[feature])
		}
		n = len(set.features)
	}
	p.places, p.values = places[:n], values[:n]
}

// catchUp applies to a member the steps' part that it has missed.
func catchUp(member []float32, now, l2 float32) {
	step := (now - member[memberTime]) * member[memberStep]
	member[memberTime] = now
	shrink := 1 / (1 + step*l2)
	for at := memberHead; at < len(member); at += outputSize {
		o := (*[outputSize]float32)(member[at:])
		o[changeAt] = median(o[zeroAt], (o[changeAt]-step*o[risingAt])*shrink, (o[changeAt]-step*o[fallingAt])*shrink)
	}
}

// median is x within [low, high]. It does without the greater cost of the built-in max.
func median(x, low, high float32) float32 { return min(high, -min(-x, -low)) }

func (p *ProximalStepper) visit(gain float64, probabilities []float32, row uint32) {
	// However the members' step sizes add up on this row, its own score must not overshoot far.
	const longestJump = 1.5
	stride, now, l2, values := uint32(p.set.stride()), float32(p.time), float32(p.set.L2), p.values[:len(p.places)]
	var length float32
	if p.m.Outputs == 1 {
		var dot float32
		for i, place := range p.places {
			member, x := (*[memberHead + outputSize]float32)(p.state[place:]), values[i]
			step, d := (now-member[memberTime])*member[memberStep], member[memberHead+changeAt]
			shrink := 1 / (1 + step*l2)
			d = median(member[memberHead+zeroAt], (d-step*member[memberHead+risingAt])*shrink, (d-step*member[memberHead+fallingAt])*shrink)
			member[memberTime], member[memberHead+changeAt], values[i] = now, d, x*member[memberStep]*member[memberFactor]
			dot, length = dot+x*d, length+x*values[i]
		}
		c := min(gain, longestJump/(float64(length)+p.set.InterceptStep)) * (float64(dot) + p.intercept[0])
		p.intercept[0] -= c * p.set.InterceptStep
		for i, place := range p.places {
			p.state[place+memberHead+changeAt] -= float32(c) * values[i]
		}
		return
	}
	clear(p.work)
	for i, place := range p.places {
		member, x := p.state[place:][:stride], values[i]
		catchUp(member, now, l2)
		for k := range p.work {
			p.work[k] += float64(x * member[memberHead+k*outputSize+changeAt])
		}
		values[i] *= member[memberStep] * member[memberFactor]
		length += x * values[i]
	}
	top := float64(slices.Max(probabilities[int(row)*len(p.work):][:len(p.work)]))
	p.curve(min(gain, longestJump/(float64(length)+p.set.InterceptStep)/min(top, 2*top*(1-top)+1e-7)), p.set.InterceptStep, probabilities, row)
	for i, place := range p.places {
		for k, c := range p.work {
			p.state[int(place)+memberHead+k*outputSize+changeAt] -= float32(c) * values[i]
		}
	}
}

// AddTo adds d to a vector.
func (p *ProximalStepper) AddTo(dst []float64) {
	stride := p.set.stride()
	for i, feature := range p.set.features {
		member := p.state[i*stride:][:stride]
		catchUp(member, float32(p.time), float32(p.set.L2))
		for output := range p.m.Outputs {
			dst[p.m.Index(int(feature), output)] += float64(member[memberHead+output*outputSize+changeAt] / member[memberFactor])
		}
	}
}
