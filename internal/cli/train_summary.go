package cli

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"localsgd/collective"
	"localsgd/internal/cluster"
	"localsgd/internal/fault"
	"localsgd/internal/model"
	"localsgd/internal/record"
	"localsgd/internal/train"
	"localsgd/kernels"
)

// summarise gathers the ranks' timings. All ranks call it together.
func (t *training) summarise(task *task, result *train.Result) *record.Summary {
	facts := task.problem.Facts()
	s := &record.Summary{
		Status: result.Status, Workers: facts.Workers, Ranks: t.comm.Size(), Rounds: result.Rounds, Steps: result.Steps,
		Gradients: result.Steps * int64(facts.Workers*facts.Batch), StepSize: result.Step,
		ExcessRisk: result.Final.ExcessRisk, Test: result.Final.Test, Kernel: task.kernel, Data: task.data,
		Settings: t.resolvedSettings(task, result), Requested: t.fullIdentity(task), Notes: task.notes,
		Provenance: record.Provenance{
			Version: version(), MPI: collective.Library(), BLAS: kernels.BLASLibrary(), Hosts: t.layout.Hosts(),
			JobID: os.Getenv("SLURM_JOB_ID"), Fingerprint: task.fingerprint, Command: t.args, Finished: time.Now().UTC().Format(time.RFC3339),
		},
	}
	if result.Status == train.Completed {
		s.Objective = &result.Final.Objective
		if t.runsToTolerance() && (result.Capped || t.findsFloors()) {
			s.Converged = new(!result.Capped)
		}
	}
	spent := result.Seconds
	mine := []time.Duration{t.loadTime, spent.Compute, spent.Sync, spent.Evaluate, spent.Checkpoint, t.loadTime + spent.Total()}
	all := cluster.Gather(t.comm, mine)
	means := []*float64{&s.Seconds.Load, &s.Seconds.Compute, &s.Seconds.Sync, &s.Seconds.Evaluate, &s.Seconds.Checkpoint, &s.Seconds.Total}
	for i, spread := range []*record.Spread{&s.Spread.Load, &s.Spread.Compute, &s.Spread.Sync, &s.Spread.Evaluate, &s.Spread.Checkpoint, &s.Spread.Total} {
		spread.Min = math.Inf(1)
		for _, times := range all {
			seconds := times[i].Seconds()
			spread.Min, spread.Max, spread.Mean = min(spread.Min, seconds), max(spread.Max, seconds), spread.Mean+seconds/float64(len(all))
		}
		*means[i] = spread.Mean
	}
	cores := 0
	for _, host := range t.layout.Hosts() {
		_, cpus := t.layout.OnHost(host)
		cores += cpus
	}
	s.Oversubscribed = t.layout.Oversubscribed() || facts.Workers > min(cores, t.comm.Size()*t.settings.Threads)
	return s
}

func (t *training) runsToTolerance() bool { return t.settings.Steps == 0 && t.settings.Rounds == 0 }

// findsFloors reports whether the controller can tell the optimum from a plateau. It
// must be free to try a smaller step, on shuffled rows, and judges the tail average.
func (t *training) findsFloors() bool {
	return t.table.Steered && t.settings.Average == train.Tail && t.table.Sampling != train.Cyclic && t.settings.Momentum <= 0
}

// resolvedSettings gives every flag's value, with what each auto came to.
func (t *training) resolvedSettings(task *task, result *train.Result) record.Settings {
	settings := record.Settings{}
	t.flags.VisitAll(func(flag *pflag.Flag) {
		var value any = flag.Value.String()
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			value = list.GetSlice()
		} else if flag.Value.Type() == "bool" {
			value = value == "true"
		} else if number, err := strconv.ParseFloat(flag.Value.String(), 64); err == nil && flag.Value.Type() != "string" {
			value = number
		} else if value == "" {
			value = nil
		}
		settings[strings.ReplaceAll(flag.Name, "-", "_")] = value
	})
	delete(settings, "help")
	settings["loss"], settings["scale"], settings["l2"], settings["kernel"] = task.meta.Loss, task.meta.Scale, task.meta.L2, task.kernel
	settings["huber_delta"] = t.huberDelta
	settings["workers"], settings["threads"], settings["steps"] = t.data.Workers, t.settings.Threads, result.Steps
	settings["step"], settings["step_steered"] = result.Step, t.table.Steered
	settings["momentum"], settings["momentum_ramped"] = result.Momentum, t.settings.Momentum == train.Ramp
	if _, fixed := t.settings.Schedule.(train.List); !fixed {
		settings["schedule"] = result.Schedule.String()
	}
	if t.dir != nil {
		settings["out"] = t.dir.Path
	}
	return settings
}

// finish writes the run directory and tells the outcome, on rank 0.
func (t *training) finish(task *task, result *train.Result, summary *record.Summary) error {
	var trained *model.Model
	if result.Status == train.Completed {
		trained = &model.Model{Meta: task.meta, Weights: task.toUser(result.Model)}
	}
	if err := t.dir.Save(summary, result.Trace, trained); err != nil {
		return err
	}
	if t.json {
		if err := summary.Write(t.stdout); err != nil {
			return err
		}
	}
	facts := task.problem.Facts()
	switch result.Status {
	case train.Diverged:
		advice := fmt.Sprintf("try --step %.2g, the safe step for this data, or --step auto", facts.SafeStep)
		if result.Step <= facts.SafeStep {
			advice = fmt.Sprintf("try --step %.2g, less --momentum, or --scale standard", result.Step/10)
		}
		return fault.Errorf(fault.Diverged, "diverged by round %d (step %d) at step size %.3g, and no model was written; %s",
			result.Rounds, result.Steps, result.Step, advice)
	case train.Interrupted:
		return fault.Errorf(fault.Interrupted, "stopped by a signal in round %d, and saved a checkpoint; continue with the same command and --resume --out %s",
			result.Rounds+1, t.dir.Path)
	}
	if result.Capped {
		t.warn("did not converge: stopped at the cap of %s steps a worker, perhaps %.2g%% above the optimum. Try --scale standard, a larger --l2 or --tol, or set --epochs to go on for longer",
			commas(result.Steps), 100*result.Gap)
	}
	if t.runsToTolerance() && summary.Converged == nil && !t.quiet {
		t.note("the objective stopped improving, but that may be a plateau above the optimum; --tol is met only with --step, --momentum and --average left alone, and shuffled rows")
	}
	if facts.Baseline > 0 && result.Final.Objective > facts.Baseline*1.001 && t.settings.Start == nil {
		t.warn("the model is worse than no model (objective %.4g against %.4g); try a smaller step, such as --step %.2g", result.Final.Objective, facts.Baseline, facts.SafeStep)
	}
	if !t.json && !t.quiet {
		t.printOutcome(summary, result)
	}
	return nil
}
