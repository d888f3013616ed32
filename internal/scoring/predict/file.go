package predict

import (
	"io"
	"os"
	"slices"

	"localsgd/collective"
	"localsgd/internal/data/source"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/store"
)

// RunToFile is [Job.Run] for a file, which appears whole or not at all. It may not be the
// model, which is at modelPath, or any of the data.
func (j *Job) RunToFile(comm collective.Comm, path, modelPath string) (result *Result, err error) {
	// A launcher that gives each task its own command wants several jobs, and would get one.
	command := slices.Concat([]string{path, modelPath}, j.Paths)
	if !slices.Equal(command, cluster.FromRoot(comm, command)) {
		err = fault.Input(
			"rank %d was given other files than rank 0; the ranks share one prediction, so for one in each task add --mpi off", comm.Rank())
	} else if comm.Rank() == 0 {
		err = checkNotRead(path, command[1:])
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
	} else if err = writeFile(path, run); !started {
		err = cluster.Agree(comm, err)
	}
	return result, cluster.Agree(comm, err)
}

// writeFile leaves a device, a pipe or a link in its place.
func writeFile(path string, write func(io.Writer) error) error {
	if info, err := os.Lstat(path); err != nil || info.Mode().IsRegular() {
		return store.WriteFile(path, write)
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if err := write(file); err != nil {
		_ = file.Close() // the first error says more
		return err
	}
	return file.Close()
}

func checkNotRead(out string, paths []string) error {
	target, _ := os.Stat(out) // nil if there is none yet
	for _, path := range paths {
		names, _ := source.List(path) // reading the data reports it
		for _, name := range names {
			if info, err := os.Stat(name); err == nil && os.SameFile(info, target) {
				return fault.Input("%s is one of the files to read; choose another --out", out)
			}
		}
	}
	return nil
}
