package cli

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"localsgd/fit"
	"localsgd/internal/report/format"
	"localsgd/internal/run"
	"localsgd/internal/run/rundir"
	"localsgd/internal/run/settings"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd"
)

func commas[T int | int64](n T) string { return format.Count(n) }

func counted[T int | int64](n T, noun string) string { return format.Counted(n, noun) }

// line writes one aligned line of a summary.
func line(w io.Writer, heading, format string, args ...any) {
	fmt.Fprintf(w, "%-10s %s\n", heading, fmt.Sprintf(format, args...))
}

// announce says what is about to be done, automatic choices included.
func (t *trainRun) announce() {
	job, task := t.job, t.job.Task
	if job.Layout.Oversubscribed() {
		const note = "there are more ranks than cores, so the timings are not a cluster's"
		task.Notes = append(task.Notes, note)
		t.note(note)
	}
	line(t.stderr, "data", "%s", task.About)
	objective := fmt.Sprintf("%s loss, l2 %s, scale %s", task.Meta.Loss, shorten(job.Config.Text("l2")), task.Meta.Scale)
	if task.Meta.Quantile > 0 {
		objective = strings.Replace(objective, " loss", fmt.Sprintf(" loss at %g", task.Meta.Quantile), 1)
	}
	if job.Config.L1 != "0" {
		objective = strings.Replace(objective, "l2", "l1 "+shorten(job.Config.Text("l1"))+", l2", 1)
	}
	if job.Config.Anchor > 0 {
		objective += fmt.Sprintf(", anchor %g", job.Config.Anchor)
	}
	if data := task.Dataset; data != nil && len(data.Bounds) > 0 {
		objective += ", bounds on " + counted(len(data.Bounds), "weight")
	}
	if task.Data != nil && task.Data.Centred {
		objective += ", centred"
	}
	line(t.stderr, "problem", "%s", objective)
	line(t.stderr, "workers", "%s on %s, %s a rank, %s kernel",
		commas(job.Config.Workers), counted(t.comm.Size(), "rank"), counted(job.SGD.Threads, "thread"), task.Kernel)
	printShards(t.stderr, task.Data)

	if job.Config.Method == settings.Newton {
		line(t.stderr, "plan", "%s", newtonPlan(job))
	} else {
		line(t.stderr, "plan", "%s", sgdPlan(job))
	}
	if job.ResumesFrom != "" {
		t.note("resuming from %s", job.ResumesFrom)
	}
}

func newtonPlan(job *run.Job) string {
	plan, goal := crossValidationPlan(job)+"Newton rounds", "proven"
	if job.Config.Schedule != "auto" {
		plan += ", schedule " + shorten(job.Config.Text("schedule"))
	}
	if job.Task.Meta.L1+job.Task.Meta.L2+job.Config.Anchor == 0 && job.Config.CrossValidation() == nil && job.Task.Dataset.Loss.Kink == nil {
		goal = "estimated to be"
	}
	until := fmt.Sprintf("until %s within %s of the optimum", goal, format.Bound(job.Config.Tol))
	switch rounds := counted(job.Config.Rounds, "round"); {
	case job.Config.Rounds == 0:
		return plan + ", " + until
	case job.Config.Given("tol"):
		return plan + ", " + until + " or for " + rounds
	default:
		return plan + ", for " + rounds
	}
}

func sgdPlan(job *run.Job) string {
	step, length := job.Config.Text("step"), "until the objective stops improving"
	if job.SGD.Step == 0 && !job.Steered {
		step = fmt.Sprintf("%.3g (safe)", job.Task.Problem.Facts().SafeStep)
	}
	if job.SGD.Decay != (sgd.Decay{}) {
		step += " with " + job.Config.Text("decay") + " decay"
	}
	if job.SGD.Steps > 0 {
		length = "for " + counted(job.SGD.Steps, "step") + " a worker"
	} else if job.Config.Rounds > 0 {
		length = "for " + counted(job.Config.Rounds, "round")
	}
	return fmt.Sprintf("%s, schedule %s, step %s, %s", sgdName(job), shorten(job.Config.Text("schedule")), step, length)
}

func shorten(text string) string {
	const shown = 40
	if len(text) > shown {
		return text[:shown] + "..."
	}
	return text
}

func (t *trainRun) printResult(result *fit.Result) error {
	if t.json {
		if _, err := t.stdout.Write(result.Summary); err != nil {
			return err
		}
	}
	for _, warning := range result.Warnings {
		t.warn("%s", warning)
	}
	if o := t.job.Outcome; o.Result != nil && o.Result.Status == solver.Completed && !t.json && !t.quiet {
		t.printOutcome(t.job.Outcome.Summary, t.job.Outcome.Result)
	}
	return nil
}

func (t *trainRun) printSteps(s *rundir.Summary, result *solver.Result) {
	w, job := t.stdout, t.job
	line(w, "trained", "%s a worker in %s (%s)", counted(s.Steps, "step"), counted(s.Rounds, "round"), counted(s.Gradients, "gradient"))
	var chosen []string
	if _, fixed := job.SGD.Schedule.(solver.List); !fixed {
		shortest, longest := s.Steps, int64(0)
		for _, stretch := range result.Schedule {
			shortest, longest = min(shortest, stretch.Steps), max(longest, stretch.Steps)
		}
		chosen = append(chosen, fmt.Sprintf("rounds of %s to %s steps", commas(shortest), commas(longest)))
	}
	if job.Steered {
		chosen = append(chosen, fmt.Sprintf("last step %.3g", s.StepSize))
	}
	if job.SGD.Momentum == sgd.Ramp && result.Momentum > 0 {
		chosen = append(chosen, fmt.Sprintf("momentum %.3g", result.Momentum))
	}
	if result.Recoveries > 0 {
		chosen = append(chosen, "went back "+counted(result.Recoveries, "time")+" from too large a step")
	}
	if len(chosen) > 0 {
		line(w, "chose", "%s", strings.Join(chosen, ", "))
	}
}

func (t *trainRun) printOutcome(s *rundir.Summary, result *solver.Result) {
	w, job := t.stdout, t.job
	printChoice(w, job, s.CrossValidation)
	if s.Method == settings.Newton {
		steps := ""
		if s.Steps > 0 {
			steps = counted(s.Steps, "local step") + " a worker and "
		}
		line(w, "trained", "%s, with %s%.0f passes over the rows", counted(s.Rounds, "round"), steps, s.Passes)
	} else {
		t.printSteps(s, result)
	}
	objective := fmt.Sprintf("%.6g", *s.Objective)
	if s.GapBound != nil && *s.GapBound < 1 {
		objective += ", proven within " + format.Bound(*s.GapBound) + " of the optimum"
	} else if result.Verdict == solver.Estimated {
		objective += ", estimated within " + format.Bound(result.Decrement) + " of the optimum (with no penalty there is no proof)"
	}
	if s.ExcessRisk != nil {
		objective += fmt.Sprintf(", excess risk %.4g", *s.ExcessRisk)
	}
	line(w, "objective", "%s", objective)
	printTest(w, s.Test)
	var parts []string
	for _, part := range []struct {
		name    string
		seconds float64
	}{
		{"load", s.Seconds.Load}, {"compute", s.Seconds.Compute}, {"sync", s.Seconds.Sync},
		{"evaluate", s.Seconds.Evaluate}, {"checkpoint", s.Seconds.Checkpoint},
	} {
		if part.seconds > 0 {
			parts = append(parts, fmt.Sprintf("%s %.0f%%", part.name, 100*part.seconds/s.Seconds.Total))
		}
	}
	line(w, "time", "%.3g s: %s", s.Seconds.Total, strings.Join(parts, ", "))
	printModelled(w, job, s)
	line(w, "model", "%s", filepath.Join(job.Dir, rundir.ModelFile))
	printCoefficients(w, job.Dir, job.Outcome.StdErrors)
}
