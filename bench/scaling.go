package bench

import (
	"cmp"
	"slices"

	"localsgd/bench/benchfile"
	"localsgd/collective"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd"
	"localsgd/internal/solver/sgd/round"
)

// Scaling makes a plan's runs with the problem's workers, and measures apart from
// them the costs that predict their times. All ranks call it together. The step in
// settings must not be steered.
func Scaling(comm collective.Comm, problem sgd.Problem, settings sgd.Settings,
	plan benchfile.Plan, quality benchfile.Quality, repeats int) (*benchfile.Size, error) {
	facts := problem.Facts()
	size := &benchfile.Size{Workers: facts.Workers, Job: describeJob(comm, facts.Workers),
		Quality: quality, StepSize: cmp.Or(settings.Step, facts.SafeStep)}
	steps := plan.StepsEach(facts.Workers)
	for _, n := range plan.LocalSteps {
		run, err := trace(comm, problem, settings, steps, n, quality) // the warm-up too
		if err != nil {
			return nil, err
		}
		size.Runs = append(size.Runs, run)
	}
	first, err := clockRun(comm, problem, settings, 1, 1)
	if err != nil {
		return nil, err
	}
	probe, seconds := newCostProbe(comm, problem, first.numbers), readings{}
	clocked := make([][]clockedRun, len(size.Runs))
	for range repeats {
		probe.measure(&size.Costs)
		for i := range size.Runs {
			run := &size.Runs[i]
			if run.Status != solver.Completed {
				continue
			}
			repeat, err := clockRun(comm, problem, settings, steps, run.LocalSteps)
			if err != nil {
				return nil, err
			}
			seconds.add(&run.Seconds, repeat.seconds)
			clocked[i] = append(clocked[i], repeat)
			slices.SortFunc(clocked[i], func(a, b clockedRun) int { return cmp.Compare(a.seconds, b.seconds) })
			run.Split = clocked[i][(len(clocked[i])-1)/2].split
		}
	}
	return size, nil
}

// closelyWatched makes the trainer evaluate far more often than a run that is timed could afford.
type closelyWatched struct{ sgd.Problem }

func (p closelyWatched) Facts() round.Facts {
	facts := p.Problem.Facts()
	facts.EvaluateCost /= 100
	return facts
}

// trace finds a run's quality as it goes. Runs repeat exactly, so the timed ones follow the same curve.
func trace(comm collective.Comm, problem sgd.Problem, settings sgd.Settings,
	steps, n int64, quality benchfile.Quality) (benchfile.Run, error) {
	settings.Steps, settings.Schedule, settings.EvalEvery = steps, solver.Every(n), solver.EvalAuto
	result, err := trainAfresh(comm, closelyWatched{problem}, settings)
	if err != nil {
		return benchfile.Run{}, err
	}
	run := benchfile.Run{LocalSteps: n, Steps: steps, Status: result.Status}
	if result.Status == solver.Completed {
		run.Rounds, run.Final = result.Rounds, result.Final
		for _, point := range result.Trace {
			run.Curve = append(run.Curve, benchfile.Reading{Steps: point.Steps, Quality: quality.Of(point.Evaluation)})
		}
	}
	return run, nil
}
