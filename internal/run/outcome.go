package run

import (
	"bytes"
	"encoding/json"
	"maps"
	"math"
	"time"

	"localsgd/internal/run/rundir"
	"localsgd/internal/scoring/inference"
	"localsgd/internal/scoring/modelfile"
	"localsgd/internal/solver"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
)

// Outcome is how a run ended.
type Outcome struct {
	Summary *rundir.Summary
	// Result is nil if the run had ended before it was resumed.
	Result *solver.Result
	// Model is set if this call completed the run, unless the caller only saves it.
	Model *modelfile.Model
	// StdErrors are set with the model, if they were asked for.
	StdErrors *inference.Result
	// Divergence says what to do about a run that diverged.
	Divergence error
	// Warnings are reasons to distrust the model.
	Warnings []string
}

// finish sets Outcome, and writes the run directory.
func (j *Job) finish(result *solver.Result, loadTime time.Duration) error {
	stdErrors := j.findStdErrors(result)
	j.measureTest(result)
	o := &Outcome{Summary: j.summarise(result, loadTime), Result: result, StdErrors: stdErrors, Warnings: j.Task.warnings}
	var files []rundir.File
	var weights *solver.Weights
	switch result.Status {
	case solver.Completed:
		weights = j.userWeights(result)
		j.describeWeights(o.Summary, weights)
		if !j.OnlySaves {
			o.Model = j.gatherModel(weights)
		}
		if result.Final.Test != nil {
			files = rundir.CurveFiles(result.Final.Test.Curves)
		}
		files = append(files, j.effectsFile(weights, stdErrors)...)
		j.method().judge(o)
		if result.Choice != nil {
			o.Summary.CrossValidation = result.Choice
			if !result.Choice.Automatic {
				files = append(files, rundir.File{Name: rundir.CrossValidationFile, Write: result.Choice.WriteCSV})
			}
			j.judgeChoice(o)
		}
		if stdErrors != nil {
			o.Summary.StdErrors, o.Warnings = &stdErrors.Summary, append(o.Warnings, stdErrors.Warnings...)
			files = append(files, rundir.File{Name: rundir.CoefficientsFile, Write: stdErrors.WriteCSV})
		}
	case solver.Diverged:
		o.Divergence = j.method().explainDivergence(result)
	case solver.Interrupted:
	}
	o.Summary.Warnings = o.Warnings
	if j.Dir != "" {
		o.Summary.List(files)
	}
	if err := j.save(o, weights, files); err != nil {
		return err
	}
	j.Outcome = o
	return nil
}

// repeatOutcome answers a resume of a finished run.
func (j *Job) repeatOutcome() error {
	var text bytes.Buffer
	err := j.inDir(func() error {
		summary, err := rundir.ReadSummary(j.Dir)
		if err != nil {
			return err
		}
		return summary.Write(&text)
	})
	if err != nil {
		return err
	}
	j.Outcome = &Outcome{}
	if err := json.Unmarshal(j.comm.Broadcast(text.Bytes(), 0), &j.Outcome.Summary); err != nil {
		return err
	}
	j.Outcome.Warnings = j.Outcome.Summary.Warnings
	if j.Outcome.Summary.Status == solver.Diverged {
		j.Outcome.Divergence = fault.Errorf(fault.Diverged,
			"the run in %s diverged, and would again; try a smaller --step, with --force in place of --resume", j.Dir)
	} else {
		j.Note(j.Dir + " is finished; there is nothing to resume")
	}
	return nil
}

// summarise gathers the ranks' timings. All ranks call it together.
func (j *Job) summarise(result *solver.Result, loadTime time.Duration) *rundir.Summary {
	task, c := j.Task, j.Config
	s := &rundir.Summary{
		Status: result.Status, Method: c.Method, GapBound: result.GapBound, Passes: result.Passes,
		BytesSent: new(cluster.FromRoot(j.comm, j.comm.Sent)),
		Workers:   c.Workers, Ranks: j.comm.Size(), Rounds: result.Rounds, Steps: result.Steps,
		Gradients: j.gradientsIn(result.Steps), StepSize: result.Step,
		ExcessRisk: result.Final.ExcessRisk, Test: result.Final.Test, Kernel: task.Kernel, Data: task.Data,
		Settings: j.resolvedSettings(result), Requested: j.identity(), Notes: task.Notes, Cautions: task.Cautions,
		Provenance: rundir.NewProvenance(j.Layout.Hosts(), j.Command),
	}
	s.Provenance.Fingerprint, s.WorkerBytes = task.fingerprint, new(cluster.FromRoot(j.comm, result.Bytes))
	if j.SGD.Modelled() {
		s.ModelledSeconds = new(cluster.FromRoot(j.comm, result.Seconds.Modelled))
	}
	if result.Status == solver.Completed {
		s.Objective = &result.Final.Objective
	}
	spent := result.Seconds
	all := cluster.Gather(j.comm, []time.Duration{loadTime, spent.Compute, spent.Sync, spent.Evaluate, spent.Checkpoint,
		loadTime + spent.Total()})
	means := []*float64{&s.Seconds.Load, &s.Seconds.Compute, &s.Seconds.Sync, &s.Seconds.Evaluate, &s.Seconds.Checkpoint, &s.Seconds.Total}
	for i, spread := range []*rundir.Spread{&s.Spread.Load, &s.Spread.Compute, &s.Spread.Sync, &s.Spread.Evaluate, &s.Spread.Checkpoint,
		&s.Spread.Total} {
		spread.Min = math.Inf(1)
		for _, times := range all {
			seconds := times[i].Seconds()
			spread.Min, spread.Max, spread.Mean = min(spread.Min, seconds), max(spread.Max, seconds), spread.Mean+seconds/float64(len(all))
		}
		*means[i] = spread.Mean
	}
	s.Oversubscribed, s.Emulated = j.sharing().Cores, j.sharing().Ranks
	return s
}

// sharing follows the loading. It is this job's, until a checkpoint adds that of earlier ones.
func (j *Job) sharing() *solver.Sharing {
	if j.shares == nil {
		cores, workers := 0, j.Config.Workers
		for _, host := range j.Layout.Hosts() {
			_, cpus := j.Layout.OnHost(host)
			cores += cpus
		}
		j.shares = &solver.Sharing{
			Cores: j.Layout.Oversubscribed() || workers > min(cores, j.comm.Size()*j.Config.Threads), Ranks: workers > j.comm.Size(),
		}
	}
	return j.shares
}

// resolvedSettings gives every setting's value, with what each auto came to.
func (j *Job) resolvedSettings(result *solver.Result) rundir.Settings {
	settings, meta := j.Config.Summary(), &j.Task.Meta
	maps.Copy(settings, j.Flags)
	maps.Copy(settings, rundir.Settings{
		"loss": meta.Loss, "scale": meta.Scale, "l1": meta.L1, "l2": meta.L2, "huber_delta": j.Config.HuberDelta,
		"tweedie_power": j.Config.TweediePower, "quantile": j.Config.Quantile, "kernel": j.Task.Kernel,
		"workers": j.Config.Workers, "threads": j.Config.Threads, "steps": result.Steps,
	})
	maps.Copy(settings, j.method().chosen(result))
	if j.Config.CrossValidation() != nil && result.Choice == nil { // nothing is chosen yet
		asked := j.Config.Summary()
		settings["l1"], settings["l2"] = asked["l1"], asked["l2"]
	}
	if _, fixed := j.SGD.Schedule.(solver.List); !fixed && j.Config.LocalSteps() == 0 {
		settings["schedule"] = result.Schedule.String()
	}
	if j.Dir != "" {
		settings["out"] = j.Dir
	}
	return settings
}
