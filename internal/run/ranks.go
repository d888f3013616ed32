package run

import (
	"fmt"

	"localsgd/internal/solver"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
)

// checkSameSettings refuses ranks that were each meant to train a model of their own,
// as in a task farm. Averaged, they would give one that nobody asked for.
func (j *Job) checkSameSettings() error {
	const remedy = "For a run of its own in each task, add --mpi off"
	type request struct {
		Identity solver.Identity
		Out      string
	}
	mine := request{j.Config.Identity(), j.Config.Out}
	first := cluster.FromRoot(j.comm, mine)
	var differs, elsewhere error
	if changes := mine.Identity.Differences(first.Identity); changes != "" {
		differs = fault.Input("the ranks train one model, and rank %d has other settings than rank 0: %s. %s",
			j.comm.Rank(), changes, remedy)
	}
	if err := cluster.Agree(j.comm, differs); err != nil {
		return err
	}
	if mine.Out != first.Out && mine.Out != "" {
		elsewhere = fmt.Errorf("the ranks train one model, so rank %d's --out %s is not written. %s", j.comm.Rank(), mine.Out, remedy)
	}
	if err := cluster.Agree(j.comm, elsewhere); err != nil {
		j.Warn(err.Error())
	}
	return nil
}
