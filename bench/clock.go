// Package bench measures the local step, the Allreduce, and how training scales.
//
// It is the working part of "localsgd bench". Other programs should run that
// command with --json: the functions here take and return the command's own types.
// Every benchmark warms up first, then takes its repeats in turn across the things
// it compares, so that a change in the machine's load falls on all of them.
package bench

import (
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"localsgd/bench/benchfile"
	"localsgd/collective"
	"localsgd/internal/run/rundir"
	"localsgd/internal/sys/cluster"
)

// probeSeconds is the least time that one reading of a short operation covers.
const probeSeconds = 0.02

// slowest is the largest of the ranks' values. It also brings the ranks together.
func slowest(comm collective.Comm, value float64) float64 {
	values := []float64{value}
	comm.Allreduce(values, collective.Max)
	return values[0]
}

func meanOverRanks(comm collective.Comm, value float64) float64 {
	values := []float64{value}
	comm.Allreduce(values, collective.Sum)
	return values[0] / float64(comm.Size())
}

func spreadOverRanks(comm collective.Comm, value float64) rundir.Spread {
	values := cluster.Gather(comm, value)
	return rundir.Spread{Min: slices.Min(values), Mean: floats.Sum(values) / float64(len(values)), Max: slices.Max(values)}
}

func timed(work func()) (seconds float64) {
	start := time.Now()
	work()
	return time.Since(start).Seconds()
}

// perCall is the slowest rank's time for one of many calls in a row. All ranks make
// the same number, and the shorter batches that find it serve as a warm-up.
func perCall(comm collective.Comm, work func()) float64 {
	slowest(comm, 0)
	for calls := 1; ; calls *= 2 {
		batch := func() {
			for range calls {
				work()
			}
		}
		// The first batch that is long enough may be so only because it was disturbed.
		if slowest(comm, timed(batch)) < probeSeconds {
			continue
		}
		if seconds := slowest(comm, timed(batch)); seconds >= probeSeconds/2 {
			return seconds / float64(calls)
		}
	}
}

// readings collects the repeats of several figures.
type readings map[*benchfile.Sample][]float64

// add takes one more reading of a figure, and brings the figure up to date.
func (r readings) add(figure *benchfile.Sample, value float64) {
	r[figure] = append(r[figure], value)
	*figure = benchfile.Summarise(r[figure])
}

func describeJob(comm collective.Comm, workers int) benchfile.Job {
	layout := cluster.Locate(comm)
	return benchfile.Job{Ranks: comm.Size(), Hosts: layout.Hosts(), Oversubscribed: layout.Oversubscribed() || workers > comm.Size()}
}
