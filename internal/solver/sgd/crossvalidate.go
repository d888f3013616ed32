package sgd

import (
	"encoding/json"
	"errors"
	"runtime"

	"localsgd/collective"
	"localsgd/internal/objective"
	"localsgd/internal/solver/crossval"
	"localsgd/internal/solver/newton"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/pages"
)

// selection is what a checkpoint holds of a cross-validation, beside the fit that is under way.
type selection struct {
	Search *crossval.Search `json:"search"`
	// Rounds and Passes are those of the fits that are done.
	Rounds int64   `json:"rounds"`
	Passes float64 `json:"passes"`
}

// CrossValidate chooses the penalties, and then is [RunNewton] at the best: the model is the one
// that those penalties give when they are named. The rows must have their folds.
func CrossValidate(data Dataset, settings Settings, plan crossval.Plan) (*Result, error) {
	r := newNewtonRun(data, settings)
	folds, err := newFolds(&r.data.Spec, plan.Folds, plan.Metric)
	if err != nil {
		return nil, err
	}
	defer folds.holdOut(plan.Folds)
	r.selection, err = settings.Checkpoints.storedSelection(r.comm)
	if err != nil {
		return nil, err
	}
	resuming := r.selection != nil
	if !resuming {
		r.selection = r.newSelection(plan)
	}
	search := r.selection.Search
	defer r.open(r.workerSteps(), 0)()

	for step, more := search.Next(); more; step, more = search.Next() {
		r.monitor.proof.Store(&proof{done: search.Done()})
		if step.Continues && !resuming {
			r.solver.ChangePenalty(step.L1, step.L2+r.data.Anchor.Strength)
		} else {
			folds.holdOut(step.Fold)
			if err := r.beginAt(step.Penalty, resuming); err != nil {
				return nil, err
			}
			resuming = false
		}
		at, verdict, err := r.converge(func(newton.Point, bool) {})
		if err != nil {
			return nil, err
		} else if verdict == "" || verdict == newton.Overflowed {
			return r.outcome(at, verdict), nil
		}
		if err := r.recordFit(folds, step, verdict); err != nil {
			return nil, err
		}
	}

	choice := search.Result()
	r.monitor.proof.Store(nil)
	folds.holdOut(plan.Folds)
	if err := r.beginAt(choice.Points[choice.Best].Penalty, resuming); err != nil {
		return nil, err
	}
	at, verdict, err := r.converge(r.observe)
	if err != nil {
		return nil, err
	}
	result := r.outcome(at, verdict)
	result.Passes, result.Choice, result.Followed = result.Passes+r.selection.Passes, choice, search.Followed
	return result, nil
}

// newSelection lets an open search see the objective at no weights.
func (r *newtonRun) newSelection(plan crossval.Plan) *selection {
	s := &selection{Search: crossval.New(plan)}
	if s.Search.Open {
		r.renew(crossval.Penalty{})
		r.solver.Start(nil)
		s.Search.Begin(r.solver.Steepest())
		s.Passes = r.solver.Passes
	}
	return s
}

// renew replaces the solver, for other weights of the rows.
func (r *newtonRun) renew(penalty crossval.Penalty) {
	const worthCollecting = 1 << 20 // numbers
	large := r.engine.Size+r.engine.Loss.Outputs()*len(r.data.Shards)*r.data.Shards[0].Len() > worthCollecting
	r.data.L1, r.data.L2 = penalty.L1, penalty.L2+r.data.Anchor.Strength
	r.solver, r.engine = nil, objective.NewEngine(r.data.Spec)
	if large { // so that the new one takes the memory of the old
		runtime.GC()
	}
	r.solver = r.newSolver()
}

// beginAt starts a fit that does not go on from the last, or restores the one of the checkpoint.
func (r *newtonRun) beginAt(penalty crossval.Penalty, resuming bool) error {
	r.renew(penalty)
	if resuming {
		_, err := r.resume()
		return err
	}
	r.solver.StartAtBest(r.settings.Start)
	return nil
}

func (r *newtonRun) recordFit(folds *folds, step crossval.Step, verdict newton.Verdict) (err error) {
	s, fit := r.selection, crossval.Fit{}
	if step.Fold < s.Search.Folds {
		fit, err = folds.measure(r.solver, step.Fold, s.Search.Metric)
	}
	fit.Converged = verdict == newton.Proven || verdict == newton.Estimated || verdict == newton.ExactFit
	s.Search.Record(fit, func() []float64 {
		if r.model == nil {
			r.model = pages.Make[float64](r.engine.Size)
		}
		r.solver.Model(r.model)
		return r.model[:r.engine.Penalised]
	})
	s.Rounds, s.Passes = s.Rounds+r.rounds, s.Passes+r.solver.Passes
	r.rounds, r.steps, r.lengths, r.last = 0, 0, nil, lastRound{}
	r.clock.charge(&r.seconds.Evaluate)
	r.comm.(*timedComm).take() // these messages are part of the evaluation
	return err
}

// storedSelection reads that of the checkpoint to resume from, if there is one. It says which
// rows the checkpoint's solver had, and so comes before the rest. c may be nil.
func (c *Checkpoints) storedSelection(comm collective.Comm) (*selection, error) {
	if c == nil || !c.Resume {
		return nil, nil
	}
	var text []byte
	err := cluster.OnRoot(comm, func() error {
		archive, manifestText, err := openCheckpoint(c.Path)
		if archive == nil {
			return err
		}
		text = manifestText
		return archive.Close()
	})
	text = comm.Broadcast(text, 0)
	if err != nil || len(text) == 0 {
		return nil, err
	}
	var stored struct{ State newtonState }
	err = json.Unmarshal(text, &stored)
	if s := stored.State.Selection; err == nil && (s == nil || s.Search == nil) {
		err = errors.New("it holds no cross-validation")
	}
	if err != nil {
		return nil, corrupt(c.Path, err)
	}
	return stored.State.Selection, nil
}
