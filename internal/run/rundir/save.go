package rundir

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"localsgd/internal/scoring/modelfile"
	"localsgd/internal/solver"
	"localsgd/internal/sys/store"
)

// File is one that not every run has.
type File = store.File

var everyRunsFiles = []string{ModelFile, TraceFile, SummaryFile, CheckpointFile}

// Guard keeps the results off the run's inputs and, without force, off files that no run wrote. It refuses at
// once if one of these is in the way of a file that every run has, or of the other names.
func (d *Dir) Guard(inputs store.Inputs, force bool, others ...string) error {
	own := d.listed()
	if _, err := ReadSummary(d.Path); err == nil || d.Has(CheckpointFile) {
		own = append(own, everyRunsFiles...)
	}
	names := slices.Concat(everyRunsFiles, others)
	if store.Leftovers(d.File(SummaryFile)) != nil { // a run was killed as it gave its files their names
		own = append(own, names...)
	}
	d.Output = store.Output{Inputs: inputs, Force: force, Owns: func(path string) bool {
		return slices.ContainsFunc(own, func(name string) bool { return d.File(name) == filepath.Clean(path) })
	}}
	for _, name := range names {
		if err := d.Output.Check(d.File(name)); err != nil {
			return err
		}
	}
	d.removeLeftovers(CheckpointFile) // which may be large
	return nil
}

// listed are the files that the summary names beside those of every run.
func (d *Dir) listed() []string {
	summary, err := ReadSummary(d.Path)
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(summary.Files, func(name string) bool { return name != filepath.Base(name) || filepath.Ext(name) != ".csv" })
}

// Save writes a run's results; trained is nil if it has no model. Nothing that the directory held is touched until all
// the new files are on the disk, and an earlier model stays, with its records, until there is a new one.
func (d *Dir) Save(summary *Summary, trace []solver.Point, trained *modelfile.Model, others ...File) (err error) {
	files := slices.Clone(others)
	if trained != nil {
		files = append(files, File{Name: ModelFile, Write: trained.Write})
	}
	files = append(files, File{Name: TraceFile, Write: func(w io.Writer) error { return writeTrace(w, trace) }},
		File{Name: SummaryFile, Write: summary.Write})
	if trained != nil || !d.Has(ModelFile) {
		err = d.replace(files, *summary)
	}
	if err == nil && summary.Status != solver.Interrupted {
		err = d.removeCheckpoint()
	}
	if err != nil {
		return unwritable(d.Path, err)
	}
	return nil
}

func (d *Dir) replace(files []File, summary Summary) error {
	partials, err := d.Output.Prepare(d.Path, files...)
	if err != nil {
		return err
	}
	defer store.Discard(partials)
	old := d.listed()
	if d.Has(SummaryFile) {
		// A summary vouches for the files beside it, so while they are a mixture it says that the run is unfinished.
		summary.Status, summary.Objective, summary.Files = solver.Interrupted, nil, slices.Concat(summary.Files, old)
		if err := d.Output.WriteFile(d.File(SummaryFile), summary.Write); err != nil {
			return err
		}
	}
	last := len(partials) - 1
	if err := d.Output.Commit(partials[:last]...); err != nil {
		return err
	}
	for _, name := range old {
		if !slices.ContainsFunc(files, func(f File) bool { return f.Name == name }) {
			if err := d.Output.Remove(d.File(name)); err != nil {
				return err
			}
		}
	}
	if err := d.Output.Commit(partials[last]); err != nil {
		return err
	}
	for _, file := range files {
		d.removeLeftovers(file.Name)
	}
	return nil
}

func (d *Dir) removeLeftovers(name string) {
	for _, path := range store.Leftovers(d.File(name)) {
		_ = os.Remove(path) // it only takes room
	}
}

func (d *Dir) removeCheckpoint() error {
	path := d.File(CheckpointFile)
	defer unix.Rmdir(filepath.Dir(path)) //nolint:errcheck // fails, rightly, if the user keeps something there
	return d.Output.Remove(path)
}

// SaveOrRescue is [Dir.Save], except that a model which does not fit here is saved in a new
// directory elsewhere. The error then says where.
func (d *Dir) SaveOrRescue(summary *Summary, trace []solver.Point, trained *modelfile.Model, others ...File) error {
	err := d.Save(summary, trace, trained, others...)
	if err == nil || trained == nil {
		return err
	}
	// The temporary directory comes last, since clusters empty it when the job ends.
	working, _ := os.Getwd()
	home, _ := os.UserHomeDir()
	places := slices.DeleteFunc([]string{working, home, os.TempDir()}, func(place string) bool { return place == "" })
	for _, place := range places {
		path, makeErr := os.MkdirTemp(place, "localsgd-rescued-")
		if makeErr != nil {
			continue
		}
		if (&Dir{Path: path, Output: d.Output}).Save(summary, trace, trained, others...) == nil {
			host, _ := os.Hostname()
			return fmt.Errorf("%w. The model and its records were saved in %s instead, on %s", err, path, host)
		}
		_ = os.RemoveAll(path)
	}
	return fmt.Errorf("%w. Nor could the model be saved under %s; --resume continues from the last checkpoint", err,
		strings.Join(places, ", "))
}
