// Package run carries out what a Config asks for: it claims the run directory, loads
// the problem, trains, and records the outcome. It never prints or exits.
//
// Package fit is its public face. The theory and bench commands load their problems
// through it, as train does. Start reading at [Job.Run].
package run

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"localsgd/collective"
	"localsgd/fit/config"
	"localsgd/internal/data/load"
	"localsgd/internal/run/rundir"
	"localsgd/internal/run/settings"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
	"localsgd/kernels"
	"localsgd/kernels/rows"
)

// Source is the training data: one of its fields, or none for a synthetic problem.
type Source struct {
	Files []string
	Rows  *load.Rows
	// Generate makes a benchmark's binary rows.
	Generate func(comm collective.Comm, precision rows.Precision, workers int) (*load.Data, error)
}

// names are what messages and records call the data.
func (s Source) names() []string {
	switch {
	case s.Generate != nil:
		return []string{"Generated data"}
	case s.Rows != nil:
		return []string{"the data in memory"}
	}
	return s.Files
}

// Job is one rank's part in one run. It can be used once.
type Job struct {
	// Config has the workers and threads settled once the job has begun to load.
	Config *settings.Values
	Caller

	// Monitor lets other goroutines watch and stop the rounds.
	Monitor *solver.Monitor
	// SGD is the Config in Local SGD's terms.
	SGD sgd.Settings
	// Steered says that the controller chooses the step as the run goes.
	Steered bool
	Layout  cluster.Layout
	// Task is set once the problem is loaded.
	Task *Task
	// Dir is the path of the run directory, if there is one.
	Dir string
	// ResumesFrom is the path of the checkpoint that the run continues from, if any.
	ResumesFrom string
	// Outcome is set by Run.
	Outcome *Outcome

	source Source
	comm   *cluster.Meter
	tier   kernels.Tier
	dir    *rundir.Dir
	past   earlier
	shares *solver.Sharing
	// workersOpen says that neither the Config nor an earlier run fixes the workers.
	workersOpen bool
}

// Caller is what a job's caller adds to it before it starts. All of it is optional.
type Caller struct {
	// Note is told what was decided or found.
	Note func(text string)
	// Warn is told of trouble that the run goes on despite. It may be called while Watch is in force.
	Warn func(text string)
	// Began is called when the rounds are about to begin.
	Began func()
	// Watch is called next, and its result once the rounds have ended.
	Watch func() (stop func())
	// Passed counts the passes over the rows that the theory's constants have taken.
	Passed func(passes int, spent time.Duration)
	// NewDir asks for a new run directory under runs/ if the Config names none.
	NewDir bool
	// OnlySaves says that the caller will not read [Outcome.Model], so that no rank need hold the whole.
	OnlySaves bool
	// Command and Flags are the command line, and those of its flags that no Config holds. The summary records them.
	Command []string
	Flags   rundir.Settings
}

// A Supervisor is an observer of package fit that has access to the job before it
// starts. The train command is one: it shows more than the public interface promises.
type Supervisor interface {
	Supervise(job *Job)
}

// New checks a Config, and fills in what follows from it alone. It opens no file.
func New(source Source, asked config.Config) (*Job, error) {
	if len(source.Files) > 0 && source.Rows != nil {
		return nil, fault.Input("the source has both files and rows; give one")
	}
	c, err := settings.Resolve(asked, source.names())
	if err != nil {
		return nil, err
	}
	j := &Job{source: source, Monitor: &solver.Monitor{}}
	j.Note, j.Began, j.Watch, j.Passed = func(string) {}, func() {}, func() func() { return func() {} }, func(int, time.Duration) {}
	j.Warn = j.Note
	j.configure(c)
	return j, nil
}

func (j *Job) configure(c *settings.Values) {
	j.Config = c
	j.SGD, j.Steered = sgdSettings(c)
}

func evalInterval(every config.Value) solver.EvalInterval {
	switch every {
	case "auto":
		return solver.EvalAuto
	case "log":
		return solver.EvalLog
	}
	return solver.EvalInterval(settings.Number(every))
}

// fixedSchedule is nil for auto, and for theory, which has to wait for the problem.
func fixedSchedule(schedule config.Value) solver.Schedule {
	switch schedule {
	case "auto", "theory":
		return nil
	case "minibatch":
		return solver.Every(1)
	case "oneshot":
		return solver.OneShot()
	}
	list, _ := solver.ParseList(string(schedule)) // Resolve has checked it
	return list
}

// Files lists the files that the job would read.
func (j *Job) Files() []string { return slices.Concat(j.source.Files, j.Config.Files()) }

// Load sets Task without training on it. All ranks call it together, and get the same error.
func (j *Job) Load(comm collective.Comm) error {
	if err := j.join(comm); err != nil {
		return err
	}
	if err := j.placeWorkers(); err != nil {
		return err
	}
	return j.loadTask()
}

// join chooses the kernel, which some ranks' processors may lack, and sees that all were asked the same.
func (j *Job) join(comm collective.Comm) error {
	j.comm, j.tier = &cluster.Meter{Comm: comm}, kernels.Tier(j.Config.Kernel)
	if j.tier == "auto" {
		j.tier = kernels.Fastest()
	}
	var err error
	if !slices.Contains(kernels.Tiers(), j.tier) {
		err = fault.Input("this processor cannot run --kernel %s; it has %v", j.tier, kernels.Tiers())
	}
	if err := cluster.Agree(comm, err); err != nil {
		return err
	}
	return j.checkSameSettings()
}

// placeWorkers settles the workers and threads. A resumed run keeps its workers,
// on any number of ranks, and other settings are refused before the data is read.
func (j *Job) placeWorkers() error {
	c, ranks := j.Config, j.comm.Size()
	before, _ := strconv.Atoi(j.past.Identity["--workers"])
	j.workersOpen = c.Workers == 0 && before < 1
	c.Workers = cmp.Or(c.Workers, max(0, before), ranks)
	if err := j.checkSameRun(); err != nil {
		return err
	}
	if c.Workers < ranks {
		return fault.Input("%d ranks need at least as many workers, and there are %d; start fewer ranks, or raise --workers",
			ranks, c.Workers)
	}
	j.Layout = cluster.Locate(j.comm)
	c.Threads = cmp.Or(c.Threads, j.Layout.Threads(j.comm.Rank()))
	j.SGD.Threads = c.Threads
	j.placeExperiment()
	return nil
}
