package objective

import (
	"slices"

	"localsgd/kernels/dense"
	"localsgd/kernels/matrix"
	"localsgd/kernels/rows"
)

// Curvature is that of a shard's rows, at the last gradient.
type Curvature struct {
	matrix.Curvature
	Shares Shares
	// longest is the most values in a row, once it is known.
	longest uint32
}

// Shares are the rows' parts in the trace of the Hessian: each one's largest second
// derivative times its squared length.
type Shares struct {
	Each []float32
	// Total is their sum and Top the largest. TopWork is the largest share times its
	// row's number of values, of which all rows have Items.
	Total, Top, TopWork, Items float64
}

// Count adds a row to the figures.
func (s *Shares) Count(share, items float64) {
	s.Total, s.Items = s.Total+share, s.Items+items
	if share > s.Top {
		s.Top = share
	}
	if share*items > s.TopWork {
		s.TopWork = share * items
	}
}

// join adds the figures of other rows.
func (s *Shares) join(other Shares) {
	s.Total, s.Items = s.Total+other.Total, s.Items+other.Items
	s.Top, s.TopWork = max(s.Top, other.Top), max(s.TopWork, other.TopWork)
}

// Mean is that of a number for each row, with the curvatures as weights.
func (c *Curvature) Mean(numbers []float32) float64 {
	var sum, total float64
	for first := 0; first < len(numbers); first += 4 { // sums of four shorten the chain of additions
		if first+4 > len(numbers) {
			for i := first; i < len(numbers); i++ {
				sum, total = sum+float64(c.Largest[i]*numbers[i]), total+float64(c.Largest[i])
			}
			break
		}
		h, x := c.Largest[first:first+4], numbers[first:first+4]
		sum, total = sum+float64(h[0]*x[0]+h[1]*x[1]+h[2]*x[2]+h[3]*x[3]), total+float64(h[0]+h[1]+h[2]+h[3])
	}
	return sum * dense.InverseOrZero(total)
}

// Weigh sets the shares for other squared lengths than the rows' own.
func (c *Curvature) Weigh(shard *rows.Shard, norms []float32, interceptSquare float32) {
	if c.longest == 0 {
		for i := range shard.Info {
			c.longest = max(c.longest, shard.Info[i].Items)
		}
	}
	var total float64
	var top, topWork float32
	each, norms, longest := c.Shares.Each[:len(c.Largest)], norms[:len(c.Largest)], float32(c.longest)
	for i, second := range c.Largest {
		share := second * (norms[i] + interceptSquare)
		each[i], total = share, total+float64(share)
		if share > top {
			top = share
		}
		if share*longest > topWork { // seldom, which saves reading the rows' lengths
			topWork = max(topWork, share*float32(shard.Info[i].Items))
		}
	}
	c.Shares.Total, c.Shares.Top, c.Shares.TopWork = total, float64(top), float64(topWork)
}

// keep stores a batch's curvatures, and returns the figures of its shares.
func (c *Curvature) keep(t *batch, b matrix.Block, interceptSquare float64) Shares {
	rows := b.Info[b.First:b.End]
	largest, shares, curvature := c.Largest[b.First:][:len(rows)], c.Shares.Each[b.First:][:len(rows)], t.Curvature[:len(rows)]
	if t.Outputs > 1 {
		curvature = t.Top[:len(rows)]
		c.keepProbabilities(curvature, t, b.First)
	}
	// This is [Shares.Count], on sums that stay in registers.
	var total, items, top, topWork float64
	square := float32(interceptSquare)
	for i := range rows {
		second := float32(curvature[i])
		share := second * (rows[i].SquaredNorm + square)
		largest[i], shares[i] = second, share
		wide, length := float64(share), float64(rows[i].Items)
		total, items = total+wide, items+length
		if wide > top {
			top = wide
		}
		if wide*length > topWork {
			topWork = wide * length
		}
	}
	return Shares{Total: total, Items: items, Top: top, TopWork: topWork}
}

// keepProbabilities also bounds the eigenvalues of each row's weighted diag(p) - pp'.
func (c *Curvature) keepProbabilities(largest []float64, t *batch, first int) {
	const (
		negligible = 1e-20   // keeps float32s from being denormal, which is slow
		rounding   = 0x1p-22 // covers the error of a stored probability that is close to 1
	)
	for i := range largest {
		p := c.Probabilities[(first+i)*t.Outputs:][:t.Outputs]
		for k := range p {
			p[k] = float32(t.Probability[k*t.Width+i] + negligible)
		}
		top := float64(slices.Max(p))
		largest[i] = t.Weight[i] * min(top, 2*top*(1-top)+rounding)
	}
}
