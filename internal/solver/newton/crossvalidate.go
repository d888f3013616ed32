package newton

import (
	"errors"
	"runtime"
	"slices"
	"sync"

	"localsgd/collective"
	"localsgd/internal/objective"
	"localsgd/internal/solver"
	"localsgd/internal/solver/crossval"
)

// selection is what a checkpoint holds of a cross-validation, beside the fit that is under way.
type selection struct {
	Search *crossval.Search `json:"search"`
	// Rounds and Passes are those of the fits that are done.
	Rounds int64   `json:"rounds"`
	Passes float64 `json:"passes"`
}

// CrossValidate chooses the penalties, and then is [Run] at the best: the model is the one
// that those penalties give when they are named. The rows must have their folds.
func CrossValidate(data solver.Dataset, settings Settings, plan crossval.Plan) (*solver.Result, error) {
	r := newLoop(data, settings)
	defer r.restoreRows()
	folds, shape, err := newFolds(r.data.Spec, plan)
	if err != nil {
		return nil, err
	}
	all, sample := searchRows{folds, r.numbering, 1}, searchRows{}
	if len(folds.splits) == 1 && plan.Samples(shape) && r.numbering != nil && r.data.Anchor.Strength == 0 {
		if sample, err = all.sample(plan, shape.Rows); err != nil {
			return nil, err
		}
	}
	fittedShare := (crossval.SampleFolds - 1) / float64(plan.Folds)
	plan.Folds = len(folds.splits)
	defer r.use(all, plan.Folds)
	r.selection, err = storedSelection(settings.Checkpoints, r.Comm)
	if err != nil {
		return nil, err
	}
	resuming := r.selection != nil
	if !resuming {
		r.selection = r.newSelection(plan, folds, shape)
		if sample.folds != nil && len(sample.splits) > 0 {
			r.selection.Search.BeginOnSample(fittedShare)
		}
	}
	search := r.selection.Search
	if search.Rough() {
		r.settings = roughSettings(settings)
	}
	defer r.Open(r.workerSteps(), 0)()

	for step, more := search.Next(); more; step, more = search.Next() {
		r.Monitor.ShowSearch(search.Done())
		some := all
		if step.Sample > 0 {
			some, step.L2 = sample, step.L2/step.Sample
		} else {
			sample = searchRows{} // whose memory is free again
		}
		if step.Continues && !resuming {
			r.fit.ChangePenalty(step.L1, step.L2+r.data.Anchor.Strength)
		} else {
			r.use(some, step.Fold)
			if err := r.beginAt(step.Penalty, resuming); err != nil {
				return nil, err
			}
			resuming = false
		}
		at, verdict, err := r.converge(func(Point, bool) {}, func() bool { return r.suffices(some.folds, step) })
		if err != nil {
			return nil, err
		} else if r.Status != "" || verdict == solver.Overflowed {
			return r.outcome(at, verdict), nil
		}
		if err := r.recordFit(some, step, verdict); err != nil {
			return nil, err
		}
	}

	choice := search.Result()
	choice.InTime, r.settings = plan.InTime, settings
	r.Monitor.EndSearch()
	r.use(all, plan.Folds)
	if err := r.beginAt(choice.Points[choice.Best].Penalty, resuming); err != nil {
		return nil, err
	}
	at, verdict, err := r.converge(r.observe, never)
	if err != nil {
		return nil, err
	}
	result := r.outcome(at, verdict)
	result.Passes, result.Choice, result.Followed = result.Passes+r.selection.Passes, choice, search.Followed
	return result, nil
}

// roughSettings leave out all that the choice must not depend on. A model to start from may have seen the held-out rows.
func roughSettings(s Settings) Settings {
	s.Goal, s.Schedule, s.Start = Goal{Tol: crossval.Closely}, nil, nil
	return s
}

// newSelection begins a search. One from the top must see the objective at no weights.
func (r *loop) newSelection(plan crossval.Plan, folds *folds, shape crossval.Shape) *selection {
	s := &selection{Search: crossval.New(plan)}
	if plan.Walks() {
		s.Search.BeginWalk(plan, shape, folds.splits)
	} else if s.Search.Open {
		bounds := r.data.Bounds // which would hide the gradient
		r.data.Bounds = nil
		r.renew(crossval.Penalty{})
		r.data.Bounds = bounds
		r.fit.Start(nil)
		s.Search.Begin(r.fit.Steepest())
		s.Passes = r.fit.Passes
	}
	return s
}

// decrease is the share of the objective that the last round gained.
func (s *Solver) decrease() float64 {
	if s.Round == 0 || !(s.lastDecrease < s.lows.objective) {
		return 1
	}
	return max(0, s.lastDecrease) / s.lows.objective
}

// suffices reports whether a step's fit has come far enough. All ranks call it together.
func (r *loop) suffices(folds *folds, step crossval.Step) bool {
	return step.Suffices(r.fit.decrease(), func() float64 {
		fit, _ := folds.measure(r.fit, step.Fold, crossval.Loss) // which has no error
		return fit.Loss
	})
}

// renew replaces the solver, for other weights of the rows.
func (r *loop) renew(penalty crossval.Penalty) {
	const worthCollecting = 1 << 20 // numbers
	large := r.engine.Size+r.engine.Loss.Outputs()*len(r.data.Shards)*r.data.Shards[0].Len() > worthCollecting
	r.data.L1, r.data.L2 = penalty.L1, penalty.L2+r.data.Anchor.Strength
	r.fit, r.engine = nil, objective.NewEngine(r.data.Spec)
	if large { // so that the new one takes the memory of the old
		runtime.GC()
	}
	r.fit = r.newSolver()
}

// beginAt starts a fit that does not go on from the last, or restores the one of the checkpoint.
func (r *loop) beginAt(penalty crossval.Penalty, resuming bool) error {
	r.renew(penalty)
	if resuming {
		_, err := r.resume()
		return err
	}
	r.fit.StartAtBest(r.settings.Start)
	return nil
}

func (r *loop) recordFit(some searchRows, step crossval.Step, verdict solver.Verdict) (err error) {
	s, fit := r.selection, crossval.Fit{}
	if step.Fold < s.Search.Folds {
		fit, err = some.measure(r.fit, step.Fold, s.Search.Metric)
	}
	if verdict == "" {
		fit.Decrease = r.fit.decrease()
	}
	fit.Converged = slices.Contains([]solver.Verdict{"", solver.Proven, solver.Estimated, solver.ExactFit}, verdict)
	s.Search.Record(fit, pathModel{r.Comm, sync.OnceValue(r.fit.Model)})
	s.Rounds, s.Passes = s.Rounds+r.Rounds, s.Passes+some.share*r.fit.Passes
	r.Rounds, r.Steps, r.lengths, r.last = 0, 0, nil, lastRound{}
	r.Clock.Charge(&r.Seconds.Evaluate)
	r.Comm.(*solver.TimedComm).Take() // these messages are part of the evaluation
	return err
}

// storedSelection reads that of the checkpoint to resume from, if there is one. It says which
// rows the checkpoint's solver had, and so comes before the rest.
func storedSelection(c *solver.Checkpoints, comm collective.Comm) (*selection, error) {
	var state loopState
	if found, err := c.Peek(comm, &state); !found || err != nil {
		return nil, err
	}
	if s := state.Selection; s == nil || s.Search == nil {
		return nil, solver.Corrupt(c.Path, errors.New("it holds no cross-validation"))
	}
	return state.Selection, nil
}
