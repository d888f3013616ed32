package bench

import (
	"slices"
	"time"

	"localsgd/bench/benchfile"
	"localsgd/collective"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd"
)

// trainAfresh trains a problem whose workers may have been used before.
func trainAfresh(comm collective.Comm, problem sgd.Problem, settings sgd.Settings) (*solver.Result, error) {
	for _, worker := range problem.Workers() {
		worker.ClearSum()
	}
	return sgd.Run(comm, problem, settings)
}

// roundClock is a communicator that times the Allreduce of each round.
type roundClock struct {
	collective.Comm
	start time.Time
	// left counts the rounds to come; later calls belong to the final evaluation.
	left int64
	// numbers is the length of a round's message.
	numbers      int
	total, since time.Duration
	// For the first rounds: the seconds since the last Allreduce, and those in this one.
	outside, inside []float64
}

// mostClockedRounds bounds the memory; later rounds are taken to be like the earlier.
const mostClockedRounds = 1 << 20

func (c *roundClock) Allreduce(values []float64, op collective.Op) {
	if c.left == 0 {
		c.Comm.Allreduce(values, op)
		return
	}
	entered := time.Since(c.start)
	c.Comm.Allreduce(values, op)
	left := time.Since(c.start)
	if len(c.inside) < cap(c.inside) {
		c.outside, c.inside = append(c.outside, (entered-c.since).Seconds()), append(c.inside, (left-entered).Seconds())
	}
	c.left, c.numbers, c.total, c.since = c.left-1, len(values), c.total+left-entered, left
}

// waitingShare is the part of this rank's time in the Allreduce during which a
// slower rank had yet to enter it. Comparing the rounds afterwards needs neither a
// barrier, which would slow them, nor clocks that agree.
func (c *roundClock) waitingShare() float64 {
	longest := slices.Clone(c.outside)
	c.Comm.Allreduce(longest, collective.Max)
	waiting, inside := 0.0, 0.0
	for round, seconds := range c.inside {
		waiting, inside = waiting+min(seconds, longest[round]-c.outside[round]), inside+seconds
	}
	if inside == 0 {
		return 0
	}
	return waiting / inside
}

// clockedRun is one timed run.
type clockedRun struct {
	seconds float64
	split   benchfile.Split

	numbers int
}

// clockRun trains for some steps in rounds of n, and evaluates only afterwards.
func clockRun(comm collective.Comm, problem sgd.Problem, settings sgd.Settings, steps, n int64) (clockedRun, error) {
	settings.Steps, settings.Schedule, settings.EvalEvery = steps, solver.Every(n), 0
	rounds := (steps + n - 1) / n
	if comm.Size() == 1 {
		rounds = 1 // to learn the message's length; the rest would time only the clock
	}
	kept := min(rounds, mostClockedRounds)
	clock := &roundClock{Comm: comm, left: rounds, outside: make([]float64, kept), inside: make([]float64, kept)}
	// Writing the pages now keeps their faults out of the rounds.
	clear(clock.outside)
	clear(clock.inside)
	clock.outside, clock.inside = clock.outside[:0], clock.inside[:0]
	slowest(comm, 0)
	clock.start = time.Now()
	result, err := trainAfresh(clock, problem, settings)
	if err != nil {
		return clockedRun{}, err
	}
	spent, inside := result.Seconds, clock.total.Seconds()
	waiting := inside * clock.waitingShare()
	return clockedRun{
		seconds: slowest(comm, (spent.Compute + spent.Sync).Seconds()), numbers: clock.numbers,
		split: benchfile.Split{
			Compute: spreadOverRanks(comm, spent.Compute.Seconds()), Waiting: spreadOverRanks(comm, waiting),
			Communication: spreadOverRanks(comm, inside-waiting), Averaging: spreadOverRanks(comm, max(0, spent.Sync.Seconds()-inside)),
		},
	}, nil
}
