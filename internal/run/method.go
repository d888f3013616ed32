package run

import (
	"localsgd/internal/data/load"
	"localsgd/internal/run/rundir"
	"localsgd/internal/run/settings"
	"localsgd/internal/solver"
)

// A method is what a job does differently under each value of --method.
type method interface {
	plan(options *load.Options)

	adopt(task *Task, data *load.Data)

	train() (*solver.Result, error)

	judge(o *Outcome)
	explainDivergence(result *solver.Result) error

	chosen(result *solver.Result) rundir.Settings
}

func (j *Job) method() method {
	if j.Config.Method == settings.Newton {
		return newtonMethod{j}
	}
	return sgdMethod{j}
}
