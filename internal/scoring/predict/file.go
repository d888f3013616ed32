package predict

import (
	"io"
	"slices"

	"localsgd/collective"
	"localsgd/internal/data/source"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/store"
)

// RunToFile is [Job.Run] for a file, which appears whole or not at all. It may not be the
// model, which is at modelPath, or any of the data.
func (j *Job) RunToFile(comm collective.Comm, output store.Output, path, modelPath string) (result *Result, err error) {
	// A launcher that gives each task its own command wants several jobs, and would get one.
	command := slices.Concat([]string{path, modelPath}, j.Paths)
	if !slices.Equal(command, cluster.FromRoot(comm, command)) {
		err = fault.Input(
			"rank %d was given other files than rank 0; the ranks share one prediction, so for one in each task add --mpi off", comm.Rank())
	} else if comm.Rank() == 0 {
		output.Inputs.Add(source.ListAll(command[1:])...)
		err = output.Check(path)
	}
	if err := cluster.Agree(comm, err); err != nil {
		return nil, err
	}
	started := false
	run := func(out io.Writer) (err error) {
		started = true
		if err := cluster.Agree(comm, nil); err != nil { // rank 0 could not make the file
			return err
		}
		result, err = j.Run(comm, out)
		return err
	}
	if comm.Rank() > 0 {
		err = run(io.Discard)
	} else if err = output.WriteFile(path, run); !started {
		err = cluster.Agree(comm, err)
	}
	return result, cluster.Agree(comm, err)
}
