package benchfile

import "math/bits"

// Costs are the times of a run's parts. Each is measured by itself, in a loop of
// its own, and none is taken from the runs that they predict.
type Costs struct {
	// Ranks took part in the Allreduces, and Bytes is the size of a round's message.
	Ranks int `json:"ranks"`
	Bytes int `json:"bytes"`
	// Step is one of a long run of local steps, with all ranks stepping at once.
	Step Sample `json:"step"`
	// Restart is what a round costs a worker beyond its steps and the Allreduce:
	// handing over its model, taking the mean, and starting to step again.
	Restart Sample `json:"restart"`
	// Latency is an Allreduce of one number.
	Latency Sample `json:"latency"`
	// Rested is an Allreduce of Bytes after a pause, and Sustained is one of many in a
	// row. Rested is the shorter on a link that buffers a message or allows bursts.
	Rested    Sample `json:"rested"`
	Sustained Sample `json:"sustained"`
}

// Bandwidth is the bytes a second that each rank sends in Allreduces that follow
// one another, latency included. It is 0 for one rank.
func (c Costs) Bandwidth() float64 {
	if c.Ranks < 2 {
		return 0
	}
	return volume(c.Ranks) * float64(c.Bytes) / c.Sustained.Median
}

// volume is the least that a rank sends in an Allreduce, in messages' worth.
func volume(ranks int) float64 { return 2 * float64(ranks-1) / float64(ranks) }

// hops is the least number of exchanges in an Allreduce.
func hops(ranks int) float64 { return float64(bits.Len(uint(ranks - 1))) }

// allreduce carries a measured time over to another number of ranks: the latency
// grows with the hops, and the rest with the volume.
func (c Costs) allreduce(measured float64, ranks int) float64 {
	if ranks == 1 {
		return 0
	}
	latency := min(c.Latency.Median, measured)
	return latency*hops(ranks)/hops(c.Ranks) + (measured-latency)*volume(ranks)/volume(c.Ranks)
}

// Predict is the time of some steps a worker in rounds of n. Costs from one rank
// predict one rank only.
func (c Costs) Predict(ranks int, steps, n int64) float64 {
	// The link goes on working while the ranks step, so a round lasts as long as the
	// slower of the two needs.
	round := func(steps int64) float64 {
		local := float64(steps)*c.Step.Median + c.Restart.Median
		return max(local+c.allreduce(c.Rested.Median, ranks), c.allreduce(c.Sustained.Median, ranks))
	}
	seconds := float64(steps/n) * round(n)
	if steps%n > 0 {
		seconds += round(steps % n)
	}
	return seconds
}

// StepsFor is the length of a round of which the local steps take a given share.
func (c Costs) StepsFor(ranks int, share float64) float64 {
	rest := c.Restart.Median + c.allreduce(c.Rested.Median, ranks)
	return max(rest*share/(1-share), c.allreduce(c.Sustained.Median, ranks)*share) / c.Step.Median
}
