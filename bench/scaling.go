package bench

import (
	"cmp"
	"slices"

	"localsgd/collective"
	"localsgd/internal/timing"
	"localsgd/internal/train"
)

// Scaling makes a plan's runs with the problem's workers, and measures apart from
// them the costs that predict their times. All ranks call it together. The step in
// settings must not be steered.
func Scaling(comm collective.Comm, problem train.Problem, settings train.Settings, plan timing.Plan, quality timing.Quality, repeats int) (*timing.Size, error) {
	facts := problem.Facts()
	size := &timing.Size{Workers: facts.Workers, Job: describeJob(comm, facts.Workers), Quality: quality, StepSize: cmp.Or(settings.Step, facts.SafeStep)}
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
			if run.Status != train.Completed {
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
type closelyWatched struct{ train.Problem }

func (p closelyWatched) Facts() train.Facts {
	facts := p.Problem.Facts()
	facts.EvaluateCost /= 100
	return facts
}

// trace finds a run's quality as it goes. Runs repeat exactly, so the timed ones follow the same curve.
func trace(comm collective.Comm, problem train.Problem, settings train.Settings, steps, n int64, quality timing.Quality) (timing.Run, error) {
	settings.Steps, settings.Schedule, settings.EvalEvery = steps, train.Every(n), train.EvalAuto
	result, err := trainAfresh(comm, closelyWatched{problem}, settings)
	if err != nil {
		return timing.Run{}, err
	}
	run := timing.Run{LocalSteps: n, Steps: steps, Status: result.Status}
	if result.Status == train.Completed {
		run.Rounds, run.Final = result.Rounds, result.Final
		for _, point := range result.Trace {
			run.Curve = append(run.Curve, timing.Reading{Steps: point.Steps, Quality: quality.Of(point.Evaluation)})
		}
	}
	return run, nil
}
