package newton

import "math"

// decrementIsSmall stands in for the proof where there is no penalty. Once the searches
// gain little, it solves Newton's equation properly, and looks at the fall that the solution
// promises. That is half the true distance where a loss has an exponential tail, so it counts twice.
func (s *Solver) decrementIsSmall() bool {
	last := s.Rounds > 0 && s.History.Rounds == s.Rounds
	if s.Fall > s.target()*s.current.Objective && !last {
		return false
	}
	if s.solved == nil {
		promise := []float64{0}
		if s.narrow() {
			s.formHessian(s.facts.rows)
			s.solved, promise[0] = s.exactDirection()
			s.part.share(promise)
		} else {
			s.solved, promise[0] = s.solveAccurately()
		}
		s.current.Decrement = relative(2*max(0, promise[0]), s.current.Objective)
	}
	return s.current.Decrement <= s.target() && (last || !s.mayHideAFall())
}

// mayHideAFall reports whether a small decrement should be followed further. A well fitted row
// with a value M times the others' has nearly all the curvature of its column, and so holds the
// decrement near 1/M however much the other rows have to gain. A few more rounds flatten its
// loss. A wide model cannot afford them.
func (s *Solver) mayHideAFall() bool {
	const negligible = 1e-11
	gaining := s.Fall > 100*rounding*s.current.Objective
	return s.narrow() && !s.engine.Loss.Quadratic() && gaining && s.current.Decrement > negligible
}

// solveAccurately returns an infinite promise unless the solution is accurate.
func (s *Solver) solveAccurately() (direction []float64, promise float64) {
	// A promise far above the tolerance needs no more digits.
	const accuracy, mostProducts, plenty = 1e-4, 1000, 100
	c, unit := s.newConjugate(), s.current.slope*s.current.slope
	for products, first := 0, c.square; c.square > accuracy*accuracy*first; products++ {
		hopeless := products >= mostProducts/10 && unit*c.promise > plenty*s.target()*s.current.Objective
		if products == mostProducts || hopeless || c.step() == 0 {
			return c.direction(), math.Inf(1)
		}
	}
	return c.direction(), unit * c.promise
}
