package source

import (
	"cmp"
	"slices"

	"localsgd/collective"
	"localsgd/internal/data/npz"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
)

// verify checks the archives' uncompressed members against their checksums. Each thread of each rank
// sums the same share of every member as it has of the rows, which it is about to read anyway.
func (f *arrays) verify(comm collective.Comm, threads int) error {
	type fileSums struct {
		File int
		Sums []npz.Sum
	}
	tasks := shareRows(f.rows, comm.Rank(), comm.Size())
	mine, faults := make([]fileSums, len(tasks)*threads), make([]error, len(tasks)*threads)
	cluster.ForEach(len(mine), threads, func(i int) {
		task := tasks[i/threads]
		file := f.files[task.file]
		archive, err := file.openArchive()
		if err == nil {
			defer archive.Close()
			first, end := cluster.Share(task.to-task.from, i%threads, threads)
			mine[i].File = task.file
			mine[i].Sums, err = archive.Sums(task.from+first, task.from+end, f.rows[task.file])
		}
		if err != nil {
			faults[i] = named(file, err)
		}
	})
	if err := cluster.Agree(comm, cmp.Or(faults...)); err != nil {
		return err
	}
	byFile := make([][]npz.Sum, len(f.files))
	for _, part := range slices.Concat(cluster.Gather(comm, mine)...) {
		byFile[part.File] = append(byFile[part.File], part.Sums...)
	}
	for i, sums := range byFile {
		if err := npz.Verify(sums); err != nil {
			return fault.Input("%s: %w", f.files[i].Name, err)
		}
	}
	return nil
}
