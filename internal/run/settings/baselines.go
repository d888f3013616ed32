package settings

import (
	"slices"
	"strconv"

	"localsgd/fit/config"
	"localsgd/internal/data/partition"
	"localsgd/internal/solver"
	"localsgd/internal/sys/fault"
)

// The published methods that Local SGD is compared with. They take its settings, and are never steered.
const (
	Minibatch            = "minibatch"
	AcceleratedMinibatch = "accelerated-minibatch"
	FedAc                = "fedac"
	ProxSkip             = "proxskip"
)

// Baseline reports whether the method is one of these.
func (v *Values) Baseline() bool {
	return slices.Contains([]string{Minibatch, AcceleratedMinibatch, FedAc, ProxSkip}, v.Method)
}

// SharesRows reports whether every worker samples all rows.
func (v *Values) SharesRows() bool { return partition.Kind(v.Partition) == partition.Shared }

// FullBatch reports whether each step takes all of its worker's rows.
func (v *Values) FullBatch() bool { return v.Batch == config.AllRows }

// LocalSteps is the length of every round, or 0 if the schedule does not fix one.
func (v *Values) LocalSteps() int64 {
	if v.Schedule == "minibatch" {
		return 1
	}
	if list, err := solver.ParseList(string(v.Schedule)); err == nil && len(list) == 1 {
		return list[0].Steps
	}
	return 0
}

var batchSyntax = Custom("count", func(text string) (string, error) {
	if text == strconv.Itoa(config.AllRows) {
		return "all", nil
	}
	return WholeFrom(1, 1<<20).Or("all").Parse(text)
})

// checkBaselines refuses what the methods and the ways of sampling cannot do. It also
// gives shared rows their default, independent draws.
func (v *Values) checkBaselines() error {
	if v.SharesRows() && !v.Given("sampling") {
		v.Sampling, v.texts["sampling"] = "replace", "replace"
	}
	method, accelerated := "--method "+v.Method, v.Method == FedAc || v.Method == AcceleratedMinibatch
	for _, rule := range []struct {
		broken bool
		advice string
	}{
		{
			(v.Method == FedAc || v.Method == ProxSkip) && v.LocalSteps() == 0,
			method + " needs --schedule N, one number of local steps, from which its coefficients follow",
		},
		{v.Baseline() && v.Schedule == "auto", method + " needs --schedule N, the number of gradients that a worker takes in a round"},
		{accelerated && v.L2 == "0", method + " takes the penalty for the objective's strong convexity; give an --l2 above 0"},
		{v.SharesRows() && v.Method == Newton, "--partition shared belongs to --method sgd; leave out one of it and --method newton"},
		{v.Start == "normal" && v.Init != "", "--start and --init both give the first model; give one"},
	} {
		if rule.broken {
			return fault.Input("%s", rule.advice)
		}
	}
	return nil
}
