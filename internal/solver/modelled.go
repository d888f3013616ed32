package solver

import (
	"math"
	"math/rand/v2"

	"localsgd/internal/sys/random"
)

// Cluster is a modelled cluster, in which each worker has a host of its own. A worker's
// arithmetic takes as long as it is measured to take here, and its messages as long as the link
// would need. In each round each worker is slowed by exp(Stragglers*z), for a standard normal z.
type Cluster struct {
	Link       Link
	Stragglers float64
	Seed       uint64
}

// stragglerKey keeps these draws apart from the others of the same seed.
const stragglerKey = 1 + 5<<32

// Modelled reports whether a run keeps a modelled clock.
func (c Cluster) Modelled() bool { return c.Link != Link{} || c.Stragglers > 0 }

// Slowest is the factor of the worker that a round waits for, among so many.
func (c Cluster) Slowest(round int64, participants int) float64 {
	if c.Stragglers == 0 {
		return 1
	}
	stream := random.Keyed(c.Seed, stragglerKey, uint64(round))
	draws, largest := rand.New(&stream), math.Inf(-1)
	for range participants {
		largest = max(largest, draws.NormFloat64())
	}
	return math.Exp(c.Stragglers * largest)
}

// Communication is the time that some messages take among so many hosts.
func (c Cluster) Communication(messages []Message, hosts int) (seconds float64) {
	for _, m := range messages {
		seconds += c.Link.seconds(m, hosts)
	}
	return seconds
}
