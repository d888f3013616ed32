package objective

import "math"

// AllowForMoves raises the curvatures of a logistic loss to their mean over scores that are uncertain by a share of
// their last change. A long row's score can jump across its margin in one round. The loss has no curvature at either
// end of such a jump, so the next direction would ignore the row again, and the search would stop at its margin.
//
// The mean is MacKay's (1992): a normal spread s makes the logistic function wider by the root of 1 + pi s^2/8.
func (s *Scores) AllowForMoves(moved Column, share, intercept, interceptSquare float64) {
	const leastWidth = 1.3 // below which the curvature is nearly right
	perSquare := math.Pi / 8 * share * share
	leastSquare := float32((leastWidth*leastWidth - 1) / perSquare)
	s.sum(0, func(_ *scoreThread, b *scoreBlock, _ []float64) {
		c := &s.Curvatures[b.shard]
		b.shares = Shares{}
		for i, change := range moved[b.at:][:b.Rows()] {
			if !(change*change > leastSquare) {
				continue
			}
			index, score := b.First+i, s.values[b.at+i]+intercept
			if b.Offsets != nil {
				score += b.Offsets[index]
			}
			width := math.Sqrt(1 + perSquare*float64(change)*float64(change))
			odds, row := math.Exp(-math.Abs(score)/width), &b.Info[index]
			if second := float32(row.Weight * odds / ((1 + odds) * (1 + odds) * width)); second > c.Largest[index] {
				part := second * (row.SquaredNorm + float32(interceptSquare))
				b.shares.Count(float64(part), float64(row.Items))
				b.shares.Total -= float64(c.Shares.Each[index])
				c.Largest[index], c.Shares.Each[index] = second, part
			}
		}
	})
	for i := range s.blocks {
		b := &s.blocks[i]
		b.shares.Items = 0
		s.Curvatures[b.shard].Shares.join(b.shares)
	}
}
