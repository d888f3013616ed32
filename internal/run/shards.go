package run

import (
	"math"
	"strings"

	"localsgd/collective"
	"localsgd/fit/config"
	"localsgd/internal/run/settings"
	"localsgd/internal/solver/newton"
	"localsgd/internal/sys/fault"
)

// OptimumTol is the relative gap to which a sweep proves F*.
const OptimumTol = 1e-8

// Shards is a problem as the workers of a sweep's run meet it, for other programs to solve.
type Shards struct {
	*Job
	// Optimum is F*, or NaN if it is not proven.
	Optimum float64
}

// LoadShards loads in this process the rows of all workers.
func LoadShards(source Source, c config.Config) (*Shards, error) {
	if c.Synthetic != "" {
		return nil, fault.Input("a synthetic problem draws fresh rows, so it has no shards; name a data file")
	}
	c.FixedObjective = true
	job, err := New(source, c)
	if err != nil {
		return nil, err
	}
	if job.Config.CrossValidation() != nil || c.Anchor > 0 {
		return nil, fault.Input("shards describes one fixed objective; give --l1 and --l2 numbers, and leave out --anchor")
	}
	s := &Shards{Job: job}
	if s.Optimum, err = findOptimum(source, c); err != nil {
		return nil, err
	}
	return s, job.Load(collective.Solo())
}

// findOptimum loads the rows for itself, since Newton rounds rearrange them.
func findOptimum(source Source, c config.Config) (float64, error) {
	c = settings.Without(c, settings.OfSGD)
	c.Method, c.Tol, c.Workers = settings.Newton, OptimumTol, 1
	if !strings.HasPrefix(c.Partition, "column:") { // which is then no feature
		c.Partition = ""
	}
	job, err := New(source, c)
	if err == nil {
		err = job.Load(collective.Solo())
	}
	if err != nil {
		return 0, err
	}
	result, err := newton.Run(*job.Task.Dataset, job.NewtonSettings())
	if err != nil || result.GapBound == nil || *result.GapBound > math.Sqrt(OptimumTol) {
		return math.NaN(), err
	}
	return result.Final.Objective, nil
}
