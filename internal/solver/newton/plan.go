package newton

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
)

// History is what the choices of a run remember. They count work and never read the clock.
type History struct {
	Rounds int64 `json:"rounds"`
	// Slopes are the gradient's last few lengths since a Hessian was bought, or since the start.
	Slopes []float64 `json:"slopes"`
	// BoughtWork is that of the Hessians that were bought; see [Solver.hessianRows].
	BoughtWork     float64 `json:"bought_work"`
	FirstObjective float64 `json:"first_objective"`
	// Conjugate says that conjugate gradients have beaten the local steps. Mark is the objective where
	// the rounds that are being measured began. During a trial, Rival is what the local steps gained.
	Conjugate bool    `json:"conjugate"`
	Mark      float64 `json:"mark"`
	Rival     float64 `json:"rival"`
	// The gradient's length or the objective last reached a new low in round Improved.
	LowestSlope     float64 `json:"lowest_slope"`
	LowestObjective float64 `json:"lowest_objective"`
	Improved        int64   `json:"improved"`
}

func (h *History) note(at Point) {
	h.Slopes = append(h.Slopes[max(0, len(h.Slopes)+1-slopesKept):], finite(at.slope))
	if h.Rounds == 0 {
		h.FirstObjective = finite(at.Objective)
	}
	if h.Rounds == 0 || at.slope < h.LowestSlope/2 {
		h.LowestSlope, h.Improved = finite(at.slope), h.Rounds
	}
	if h.Rounds == 0 || at.Objective < h.LowestObjective*(1-1000*rounding) {
		h.LowestObjective, h.Improved = finite(at.Objective), h.Rounds
	}
}

// Work is counted over all ranks, in about nanoseconds of one core. Only ratios matter.
const (
	// threadCost pays for waking a thread.
	threadCost = 2e5
	// negligibleWork is not worth saving.
	negligibleWork = 1e6
)

// roundCost is that of a round of local steps.
func (s *Solver) roundCost() float64 {
	outputs, perItem := float64(s.scores.Outputs), 0.3+0.2*float64(s.scores.Outputs)
	if s.scores.Sparse {
		perItem = 3 + outputs/2
	}
	rows := max(s.facts.rows, float64(s.Workers)*fewestSteps/2)
	return rows*(40+20*outputs+perItem*s.facts.meanItems) + float64(s.scores.Len)*float64(10+2*s.Workers)
}

// hessianRowCost is that of one row of a Hessian.
func (s *Solver) hessianRowCost() float64 {
	products := s.facts.meanPairs * float64(s.scores.Outputs*s.scores.Outputs)
	if s.scores.Sparse {
		return 20 + products
	}
	return 10 + float64(hessianSize(s.scores.Matrix)) + products/16
}

// hessianCost includes the message and the factorisation.
func (s *Solver) hessianCost(rows float64) float64 {
	size := float64(hessianSize(s.scores.Matrix))
	return rows*s.hessianRowCost() + size*size*(8+size/100)
}

// hessianRows says on how many rows this round should form the Hessian, or 0.
//
// Local steps need more rounds the worse the conditioning and the smaller the shards, and the
// Hessian cares for neither. Every round forms it if all the rows, or an ample sample of them,
// cost little beside the round. A dearer one is bought once the rounds that seem to remain
// would cost several times as much, on as many rows as that pays for, and is then kept.
// All that are bought never cost much more than the rounds have.
func (s *Solver) hessianRows() float64 {
	// A sample is measured in rows for each unknown.
	const littleShare, ampleSample, leastSample, payback, shareOfRounds = 1.0 / 16, 64, 8, 3, 2
	if !s.narrow() {
		return 0
	}
	h, round, all, size := &s.History, s.roundCost(), s.facts.rows, float64(hessianSize(s.scores.Matrix))
	paidBy := func(work float64) float64 { return min(all, math.Floor((work-s.hessianCost(0))/s.hessianRowCost())) }
	cheap := paidBy(max(littleShare*round, negligibleWork))
	bought := paidBy(min(s.roundsLeft()*round/payback, shareOfRounds*float64(h.Rounds)*round-h.BoughtWork))
	ample := cheap >= ampleSample*size && h.BoughtWork == 0
	switch {
	case cheap == all || !ample && paidBy(round) == all:
		return all
	case bought >= min(all, max(leastSample*size, ampleSample/leastSample*cheap)):
		h.BoughtWork, h.Slopes = h.BoughtWork+s.hessianCost(bought), h.Slopes[len(h.Slopes)-1:]
		return bought
	case ample:
		return cheap
	}
	return 0
}

// conjugateProducts says how many products of conjugate gradients this round may take in
// place of local steps, or 0. A run that is slow tries them for three rounds at each doubling of
// its rounds. If they gain more than the last quarter of the run did, for about its work, they stay.
func (s *Solver) conjugateProducts() int {
	const firstTrial, trialRounds, mostProducts, nearlyThere = 32, 3, 500, 100
	h := &s.History
	isTrial := func(round int64) bool { return round >= firstTrial && round&(round-1) == 0 }
	switch {
	case s.narrow(): // the Hessian will be bought
		return 0
	case h.Conjugate:
	case h.Rival > 0 && isTrial(h.Rounds-trialRounds):
		h.Conjugate, h.Rival = h.Mark-s.current.Objective > h.Rival, 0
	case h.Rounds%3 == 0 && isTrial(h.Rounds/3*4):
		h.Mark = finite(s.current.Objective)
	case isTrial(h.Rounds) && !(s.current.Gap() <= nearlyThere*s.target()):
		h.Mark, h.Rival = finite(s.current.Objective), max(finite(h.Mark-s.current.Objective), math.SmallestNonzeroFloat64)
	}
	if h.Rival > 0 {
		return int(min(mostProducts, h.Rounds/4))
	}
	if h.Conjugate {
		return mostProducts
	}
	return 0
}

// slopesKept are enough to see a rate through the gradient's ups and downs.
const slopesKept = 4

// roundsLeft extends the recent fall of the gradient to what the tolerance needs.
func (s *Solver) roundsLeft() float64 {
	slopes := s.History.Slopes
	if len(slopes) < slopesKept-1 {
		return 0
	}
	// Without a penalty there is no gap to go by, so the gradient must fall as far as the tolerance.
	needed := -math.Log(s.target())
	if !s.unpenalised() {
		needed = math.Log(s.current.Excess / (s.target() * s.current.Objective))
	}
	rate := 2 * math.Log(slopes[0]/slopes[len(slopes)-1]) / float64(len(slopes)-1)
	// Whole rounds, so that the order of sums changes no choice.
	return math.Ceil(finite(needed) / max(finite(rate), 1e-3))
}

// Direction solves Newton's equation at the last gradient, roughly, for the next search:
// by so many local steps a worker, or with 0 in the way that costs least. It returns the
// steps that were taken and their first size. If [Config.Stopping] cut it short, it
// changes nothing and ok is false.
func (s *Solver) Direction(steps int64) (taken int64, step float64, ok bool) {
	before := s.History
	s.History.note(s.current)
	if steps == 0 && s.solved == nil {
		if rows := s.hessianRows(); rows > 0 {
			s.formHessian(rows)
		}
		s.solved = s.solveDirectly()
	}
	if steps == 0 && s.solved != nil {
		s.part.agree(s.solved)
		largest := []float64{floats.Norm(s.solved, math.Inf(1))}
		s.engine.Comm.Allreduce(largest, collective.Max)
		s.propose(s.solved, inverseOrZero(largest[0]))
	} else {
		taken = cmp.Or(steps, s.passSteps())
		step = s.localSteps(taken)
		if step == 0 {
			s.History = before
			return 0, 0, false
		}
	}
	s.History.Rounds++
	return taken, step, true
}

// solveDirectly returns a direction that needs no local steps, or nil if they are the better way.
func (s *Solver) solveDirectly() []float64 {
	switch {
	case s.isLasso() && s.lasso.hessian != nil:
		return s.lassoDirection()
	case s.isLasso():
		return nil
	case s.exact != nil:
		direction, _ := s.exactDirection()
		return direction
	}
	if products := s.conjugateProducts(); products > 0 {
		return s.solveRoughly(products)
	}
	return nil
}
