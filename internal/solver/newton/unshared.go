package newton

import "time"

// timeUnshared is deferred by work that is the same on every rank, however few rows it has.
func (s *Solver) timeUnshared(began time.Time) { s.unshared += time.Since(began) }

// TakeUnsharedTime returns the time of such work since the last call, for a model of a larger cluster.
func (s *Solver) TakeUnsharedTime() (spent time.Duration) {
	spent, s.unshared = s.unshared, 0
	return spent
}
