package step

import (
	"localsgd/kernels/matrix"
	"localsgd/kernels/rows"
	"localsgd/kernels/simd"
)

// denseStorage serves four steps with one pass over v for each output. The pass also
// multiplies the next four rows with each other, which corrects each one's score for
// the steps before it. The gradient goes straight into v, so the drift stays 0.
type denseStorage struct {
	v      []float32
	blocks []simd.Block
	reader rows.Reader
	pass   func(v, g *float32, n int, block *simd.Block)
}

func (d *denseStorage) start(s *QuadraticStepper) {
	clear(d.v)
	d.pass, d.reader = s.m.QuadraticStep(s.m.Set(), s.m.Outputs)
}

func (d *denseStorage) fold(s *QuadraticStepper) {
	for i := range d.v {
		d.v[i] *= float32(s.scale)
	}
}

func (d *denseStorage) addTo(s *QuadraticStepper, dst []float64) {
	for i, value := range d.v {
		dst[i] += float64(float32(s.scale) * value)
	}
}

func (d *denseStorage) step(s *QuadraticStepper, shard *rows.Shard, visits []uint32, curvature matrix.Curvature, rates []float64) {
	s.enqueue(shard, visits, len(rates), curvature)
	const size = simd.BlockRows
	lead, ahead, stride := &d.blocks[0], max(shard.Lookahead(), size), s.m.OutputStep
	for output := range d.blocks {
		d.blocks[output].OnV = [size]float64{}
	}
	for j := 0; ; j += size {
		var rate [size]float64
		copy(rate[:], rates[min(j, len(rates)):])
		total := rate[0] + rate[1] + rate[2] + rate[3]
		s.scale *= 1 - total*s.Shrink
		next, later, inverse := (*[size]rows.Info)(s.queue[j:]), (*[size]rows.Info)(s.queue[j+ahead:]), 1/s.scale
		for k := range size {
			lead.Now[k], lead.Soon[k] = lead.Next[k], soon(shard, visits, j+k)
		}
		d.reader.Next(lead, shard, next, later)
		if j == 0 {
			lead.Now = lead.Next
		}
		for output := range d.blocks {
			b := &d.blocks[output]
			if output > 0 {
				b.Now, b.Next, b.Later = lead.Now, lead.Next, lead.Later
			}
			b.OnU[0] = -total * inverse
			d.pass(&d.v[output*stride], &s.Gradient[output*stride], int(next[0].Items), b)
		}
		if j >= len(rates) {
			d.reader.Release()
			return
		}
		for k := range rate {
			rate[k] *= next[k].Weight
		}
		if len(d.blocks) == 1 {
			d.solve(s, &rate, inverse)
		} else {
			d.solveOutputs(s, &rate, inverse, visits[j:], curvature.Probabilities)
		}
	}
}

// solve finds the four steps one after the other. A c of 1 on row i lowers the score of
// a later row k by their product, in which the intercept's column counts.
func (d *denseStorage) solve(s *QuadraticStepper, gain *[simd.BlockRows]float64, inverseScale float64) {
	b, square, intercept := &d.blocks[0], s.InterceptSquare, s.intercept[0]
	c0 := gain[0] * (s.scale*b.Dots[0] + intercept)
	c1 := gain[1] * (s.scale*b.Dots[1] + intercept - c0*(b.Gram[0]+square))
	c2 := gain[2] * (s.scale*b.Dots[2] + intercept - c0*(b.Gram[1]+square) - c1*(b.Gram[2]+square))
	c3 := gain[3] * (s.scale*b.Dots[3] + intercept - c0*(b.Gram[3]+square) - c1*(b.Gram[4]+square) - c2*(b.Gram[5]+square))
	b.OnV[0], b.OnV[1], b.OnV[2], b.OnV[3] = -c0*inverseScale, -c1*inverseScale, -c2*inverseScale, -c3*inverseScale
	s.intercept[0] = intercept - square*(c0+c1+c2+c3)
}

func (d *denseStorage) solveOutputs(s *QuadraticStepper, gain *[simd.BlockRows]float64, inverseScale float64, visits []uint32,
	probabilities []float32) {
	for k := range gain {
		for output := range d.blocks {
			b := &d.blocks[output]
			dot := b.Dots[k]
			for i := range k {
				dot += b.OnV[i] * b.Gram[k*(k-1)/2+i]
			}
			s.work[output] = s.scale * dot
		}
		s.curve(gain[k], s.InterceptSquare, probabilities, visits[min(k, len(visits)-1)])
		for output, c := range s.work {
			d.blocks[output].OnV[k] = -c * inverseScale
		}
	}
}
