package sgd

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/solver/sgd/round"
	"localsgd/internal/sys/pages"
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

// averager keeps the averages. Workers sum their own iterates, and an update
// moves those sums here at the cost of one Allreduce.
type averager struct {
	comm collective.Comm
	team *round.Team
	kind Average
	// tailStart is the step after which total begins.
	tailStart int64
	// exact says that the result is total, and not the recent mean.
	exact   bool
	scratch []float64

	// pending counts the steps that are in the workers' sums, and counted those in total.
	pending, counted int64
	// recentAt is the step up to which recent reaches, or 0 if it is empty.
	recentAt      int64
	total, recent []float64
	// ofRounds takes the place of the workers' sums under a method that is [round.Unsummed].
	ofRounds []float64
}

// newAverager takes the length of the run, or 0 if that is not known.
func newAverager(comm collective.Comm, team *round.Team, kind Average, steps int64, scratch []float64) *averager {
	a := &averager{comm: comm, team: team, kind: kind, scratch: scratch, exact: kind == All || kind == Tail && steps > 0}
	if kind == Tail {
		a.tailStart = steps / 2
	}
	return a
}

// count notes a round of n steps that ended at step done, in a mean.
func (a *averager) count(n, done int64, mean []float64) {
	a.pending += n
	if done-n <= a.tailStart && a.tailStart < done {
		a.pending, a.counted = done-a.tailStart, 0
		n = a.pending
		clear(a.ofRounds)
	}
	if a.ofRounds != nil {
		floats.AddScaled(a.ofRounds, float64(n), mean)
	}
}

func (a *averager) clearSums() {
	a.team.ClearSums()
	clear(a.ofRounds)
}

// reset empties the averages and the workers' sums.
func (a *averager) reset() {
	a.clearSums()
	a.pending, a.counted, a.recentAt = 0, 0, 0
}

// pendingMean leaves the mean of the iterates in the workers' sums in scratch.
func (a *averager) pendingMean() []float64 {
	if a.ofRounds != nil {
		return floats.ScaleTo(a.scratch, 1/float64(a.pending), a.ofRounds)
	}
	a.team.SumIterates(a.scratch)
	a.comm.Allreduce(a.scratch, collective.Sum)
	floats.Scale(1/(float64(a.pending)*float64(a.team.Facts.Workers)), a.scratch)
	return a.scratch
}

// recentShare and totalShare are the weights that the averages keep beside the pending iterates.
func (a *averager) recentShare(done int64) float64 {
	return math.Pow(float64(a.recentAt)/float64(done), 3)
}

func (a *averager) totalShare() float64 { return float64(a.counted) / float64(a.counted+a.pending) }

// update brings the averages up to step done, and returns the recent mean.
func (a *averager) update(done int64) []float64 {
	if a.recent == nil {
		a.recent = pages.Make[float64](len(a.scratch))
	}
	fresh := a.pendingMean()
	a.clearSums()
	if a.exact && done > a.tailStart {
		if a.total == nil {
			a.total = pages.Make[float64](len(a.scratch))
		}
		blend(a.total, a.total, a.totalShare(), fresh)
		a.counted += a.pending
	}
	blend(a.recent, a.recent, a.recentShare(done), fresh)
	a.pending, a.recentAt = 0, done
	return a.recent
}

// estimate leaves the run's answer so far in scratch, and changes nothing else.
// Until its end a run with a tail answers with the recent mean.
func (a *averager) estimate(done int64, final bool, consensus []float64) []float64 {
	old, share := a.recent, a.recentShare(done)
	if a.kind == All || a.exact && final && done > a.tailStart {
		old, share = a.total, a.totalShare()
	}
	switch {
	case a.kind == Last || a.pending == 0 && !(share > 0):
		copy(a.scratch, consensus)
	case a.pending == 0:
		copy(a.scratch, old)
	default:
		blend(a.scratch, old, share, a.pendingMean())
	}
	return a.scratch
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
