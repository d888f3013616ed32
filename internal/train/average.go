package train

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
)

// Average says which model a run returns.
type Average string

// The averages.
const (
	// Tail is the mean of the iterates j > K/2. Where K is not known in advance it
	// is the recent mean, which weighs iterate j by about j^2 and is as old on average.
	Tail Average = "tail"
	// All is the Polyak-Ruppert average of all local iterates.
	All Average = "all"
	// Last is the last consensus.
	Last Average = "none"
)

// averager keeps the averages. Workers sum their own iterates, and a harvest
// moves those sums here at the cost of one Allreduce.
type averager struct {
	// Pending counts the steps that are in the workers' sums, and Counted those in total.
	Pending int64 `json:"pending"`
	Counted int64 `json:"counted"`
	// RecentAt is the step up to which recent reaches, or 0 if it is empty.
	RecentAt int64 `json:"recent_at"`

	kind          Average
	total, recent []float64
}

// count notes a round of n steps that ended at step done.
func (a *averager) count(n, done, forget int64) {
	if a.Pending += n; done-n <= forget && forget < done {
		a.Pending, a.Counted = done-forget, 0
	}
}

// forgetAll empties the averages and the workers' sums.
func (r *run) forgetAll() {
	r.team.clearSums()
	r.Mean.Pending, r.Mean.Counted, r.Mean.RecentAt = 0, 0, 0
}

// exact reports whether the result is total's mean, and not the recent mean.
func (r *run) exact() bool { return r.Average == All || r.Average == Tail && r.Steps > 0 }

// pendingMean leaves the mean of the iterates in the workers' sums in r.scratch.
func (r *run) pendingMean() []float64 {
	r.team.sumIterates(r.scratch)
	r.comm.Allreduce(r.scratch, collective.Sum)
	floats.Scale(1/(float64(r.Mean.Pending)*float64(r.facts.Workers)), r.scratch)
	return r.scratch
}

// staleShare is the weight that the recent mean keeps when it is brought up to date.
func (r *run) staleShare() float64 {
	return math.Pow(float64(r.Mean.RecentAt)/float64(r.Done), 3)
}

// harvest brings the averages up to date, and returns the recent mean.
func (r *run) harvest() []float64 {
	a := &r.Mean
	if a.recent == nil {
		a.recent = r.newVector()
	}
	fresh := r.pendingMean()
	r.team.clearSums()
	if r.exact() && r.Done > r.leg.forget {
		if a.total == nil {
			a.total = r.newVector()
		}
		blend(a.total, a.total, float64(a.Counted)/float64(a.Counted+a.Pending), fresh)
		a.Counted += a.Pending
	}
	blend(a.recent, a.recent, r.staleShare(), fresh)
	a.Pending, a.RecentAt = 0, r.Done
	return a.recent
}

// estimate leaves the run's answer so far in r.scratch, and changes nothing else.
// Until its end a run with a tail answers with the recent mean.
func (r *run) estimate(final bool) []float64 {
	a := &r.Mean
	old, share := a.recent, r.staleShare()
	if r.Average == All || r.exact() && final && r.Done > r.leg.forget {
		old, share = a.total, float64(a.Counted)/float64(a.Counted+a.Pending)
	}
	switch {
	case r.Average == Last || a.Pending == 0 && !(share > 0):
		copy(r.scratch, r.consensus)
	case a.Pending == 0:
		copy(r.scratch, old)
	default:
		blend(r.scratch, old, share, r.pendingMean())
	}
	return r.scratch
}

// blend sets dst to share*old + (1-share)*fresh. With no share, old is not read.
func blend(dst, old []float64, share float64, fresh []float64) {
	if share == 0 {
		copy(dst, fresh)
		return
	}
	for i := range dst {
		dst[i] = fresh[i] + share*(old[i]-fresh[i])
	}
}
