package step

// SetSum replaces the sum of the iterates by one that [Stepper.AddSum] gave.
func (s *Stepper) SetSum(sum []float64) {
	weights, intercept := s.split(sum)
	s.vu.each(func(i int, _, u *float64) { *u = weights[i] })
	s.count = 0
	copy(s.interceptSum, intercept)
}

// SetSum is [Stepper.SetSum].
func (t *CorrectedStepper) SetSum(sum []float64) {
	t.setPoint(point{t.u, t.interceptSum}, sum)
	t.scaleSum, t.driftSum = 0, 0
}
