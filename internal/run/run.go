package run

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"localsgd/collective"
	"localsgd/internal/data/source"
	"localsgd/internal/run/rundir"
	"localsgd/internal/run/settings"
	"localsgd/internal/scoring/modelfile"
	"localsgd/internal/solver"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/store"
)

// Run trains, and sets Outcome, which may be a divergence or an interruption. Cancelling
// ctx on any rank interrupts all. All ranks call it together, and get the same error.
func (j *Job) Run(ctx context.Context, comm collective.Comm) error {
	began := time.Now()
	if err := j.join(comm); err != nil {
		return err
	}
	err := j.openDir()
	if j.dir != nil {
		defer j.dir.Release()
	}
	if err != nil {
		return err
	}
	if err := j.placeWorkers(); err != nil {
		return err
	}
	defer limitGarbage(j.availableMemory())()
	if err := j.loadTask(); err != nil {
		return err
	}
	if err := j.checkSameRun(); err != nil {
		return err
	}
	if j.past.Finished {
		if err := j.inDir(j.checkSameNames); err != nil {
			return err
		}
		return j.repeatOutcome()
	}
	loadTime := time.Since(began)
	if err := j.inDir(func() error { return j.dir.CheckRoom(j.Task.fileBytes) }); err != nil {
		return err
	}
	result, err := j.train(ctx)
	if err != nil {
		return err
	}
	if result.Status != solver.Completed && j.dir != nil && j.dir.Has(rundir.ModelFile) {
		j.Note(j.Dir + " still holds the earlier model, with its records")
	}
	return j.finish(result, loadTime)
}

func (j *Job) train(ctx context.Context) (*solver.Result, error) {
	for _, note := range j.Task.Notes {
		j.Note(note)
	}
	j.Began()
	defer j.Watch()()
	j.comm.Sent = 0 // loading does not count
	stop := j.Monitor.Stop
	defer context.AfterFunc(ctx, stop)()
	if ctx.Err() != nil { // a short run could end before AfterFunc's goroutine starts
		stop()
	}
	return j.method().train()
}

// checkpoints is nil if there is no run directory.
func (j *Job) checkpoints() *solver.Checkpoints {
	if j.Dir == "" {
		return nil
	}
	var output store.Output
	if j.dir != nil { // on rank 0
		output = j.dir.Output
	}
	return &solver.Checkpoints{
		Data: j.Task.encoding, Output: output, Sharing: j.sharing(),
		Path: j.past.Checkpoint, Every: *j.Config.CheckpointEvery, Resume: j.Config.Resume, Identity: j.identity(), BytesSent: &j.comm.Sent,
		Failed: func(err error) { j.Warn(err.Error() + "; training goes on, and will keep trying") },
	}
}

// earlier is what the run directory already holds.
type earlier struct {
	Dir, Checkpoint string
	// Identity is that of the run to resume, or nil.
	Identity                solver.Identity
	HasCheckpoint, Finished bool
	// Encoding is the schema and scaling that its checkpoint holds, if it does.
	Encoding []byte
}

// openDir claims the run directory on rank 0, if there is to be one, and tells all ranks what it holds.
func (j *Job) openDir() error {
	if j.Config.Out == "" && !j.NewDir {
		return nil
	}
	if err := cluster.OnRoot(j.comm, j.claimDir); err != nil {
		return err
	}
	j.past = cluster.FromRoot(j.comm, j.past)
	j.Dir = j.past.Dir
	if j.past.Identity != nil {
		j.past.Identity = settings.Complete(j.past.Identity)
		if j.past.HasCheckpoint {
			j.ResumesFrom = j.past.Checkpoint
		}
		resumed, err := j.Config.Resumed(j.past.Identity)
		if err != nil {
			return err
		}
		j.configure(resumed)
	}
	return nil
}

func (j *Job) claimDir() error {
	dir, err := rundir.Claim(j.Config.Out)
	if err != nil {
		return err
	}
	j.dir, j.past = dir, earlier{Dir: dir.Path, Checkpoint: dir.File(rundir.CheckpointFile)}
	switch {
	case j.Config.Resume && dir.Has(rundir.CheckpointFile):
		j.past.HasCheckpoint = true
		j.past.Identity, err = solver.CheckpointIdentity(j.past.Checkpoint)
		if err == nil {
			j.past.Encoding, err = solver.CheckpointData(j.past.Checkpoint)
		}
	case j.Config.Resume:
		var summary *rundir.Summary
		summary, err = rundir.ReadSummary(dir.Path)
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		} else if err == nil && summary.Status != solver.Interrupted {
			j.past.Identity, j.past.Finished = summary.Requested, summary.Status != solver.Completed || dir.Has(rundir.ModelFile)
			if !j.past.Finished {
				j.Warn(dir.File(rundir.ModelFile) + " is gone, so the run is trained again from the start")
			}
		}
	case j.Config.Force:
	case dir.Has(rundir.CheckpointFile):
		err = fault.Input("%s holds an unfinished run; continue it with --resume, replace it with --force, or choose another --out",
			dir.Path)
	case dir.Has(rundir.SummaryFile) || dir.Has(rundir.ModelFile) || dir.Has(rundir.TraceFile):
		err = fault.Input("%s holds a finished run; replace it with --force, or choose another --out", dir.Path)
	}
	if err != nil || j.past.Finished {
		return err
	}
	return cmp.Or(j.guardDir(), dir.CheckRoom(0))
}

// guardDir tells the directory which files the run reads, and which it will write beside those of every run.
func (j *Job) guardDir() error {
	c := j.Config
	var inputs store.Inputs
	inputs.AddReplaceable(c.Init)
	read := slices.DeleteFunc(c.Files(), func(path string) bool { return path == c.Init })
	inputs.Add(source.ListAll(slices.Concat(j.source.Files, read))...)
	others := []string{rundir.EffectsFile}
	if c.CrossValidation() != nil {
		others = append(others, rundir.CrossValidationFile)
	}
	if c.StdErrors {
		others = append(others, rundir.CoefficientsFile)
	}
	if len(c.Test) > 0 || c.Holdout > 0 {
		others = append(others, rundir.ThresholdsFile, rundir.ResidualsFile)
	}
	return j.dir.Guard(inputs, c.Force, others...)
}

// inDir has rank 0 work in the run directory, if there is one.
func (j *Job) inDir(work func() error) error {
	if j.Dir == "" {
		return nil
	}
	return cluster.OnRoot(j.comm, work)
}

// identity names the settings that decide the model and, once it is loaded, the data.
func (j *Job) identity() solver.Identity {
	identity := j.Config.Identity()
	if j.Config.NodeRounds > 1 && j.Layout != nil && !j.past.Finished {
		identity[hostsKey] = j.workersByHost()
	}
	if j.Task != nil {
		identity["data_fingerprint"], identity["init_checksum"] = j.Task.fingerprint, j.Task.initChecksum
	}
	// A synthetic problem has no intercept whatever the flag says, and stored runs hold either value.
	if stored, ok := j.past.Identity["--no-intercept"]; ok && j.Config.Synthetic != "" {
		identity["--no-intercept"] = stored
	}
	return identity
}

func (j *Job) checkSameRun() error {
	if changes := j.identity().Differences(j.past.Identity); changes != "" {
		return fault.Input("cannot resume %s: %s. Repeat the first command, or train into another directory", j.Config.Out, changes)
	}
	return nil
}

// checkSameNames refuses data whose numbers are those of a finished run, but stand for other classes or features.
func (j *Job) checkSameNames() error {
	if !j.dir.Has(rundir.ModelFile) {
		return nil
	}
	stored, err := modelfile.LoadPart(j.dir.File(rundir.ModelFile), func(uint32) bool { return false })
	if err != nil {
		return err
	}
	differs := func(kind string, before, now []string) error {
		for i := range min(len(before), len(now)) {
			if before[i] != now[i] {
				return fault.Input("cannot resume %s: it was trained on other data, with the %s %q in place of %q. "+
					"Repeat the first command, or train into another directory", j.Dir, kind, before[i], now[i])
			}
		}
		return nil
	}
	now := &j.Task.Meta
	return cmp.Or(differs("class", stored.ClassNames(), now.ClassNames()), differs("feature", stored.FeatureKeys(), now.FeatureKeys()))
}
