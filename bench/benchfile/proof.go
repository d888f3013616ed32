package benchfile

// Proof is Newton rounds to a proven optimum, with one number of workers.
type Proof struct {
	Workers int `json:"workers"`
	Job
	// Refused says why the data could not be loaded for these workers. Nothing else is then set.
	Refused string `json:"refused,omitempty"`
	// These are counted, and are the same whether or not the workers share cores.
	Proven   bool     `json:"proven"`
	Rounds   int64    `json:"rounds"`
	Passes   float64  `json:"passes"`
	GapBound *float64 `json:"gap_bound"`
	// Seconds is the slowest rank's time. It is nil if workers shared cores.
	Seconds *Sample `json:"seconds"`
	// Costs is nil where they could not be measured.
	Costs *ProofCosts `json:"costs"`
	// Predicted is the model's time with a rank and a core for each worker. [Scaling.Derive] fills it in.
	Predicted *float64 `json:"predicted_seconds"`
}

// ProofCosts are the parts of a [Proof]'s time, each measured by itself.
type ProofCosts struct {
	// Worker is all that a rank with one worker computes, given the recorded answers to its messages.
	Worker Sample `json:"worker"`
	// Traffic is the run's Messages one after another, and Latency an Allreduce of one number.
	Messages int    `json:"messages"`
	Traffic  Sample `json:"traffic"`
	Latency  Sample `json:"latency"`
}

// predict carries the messages over from the ranks that timed them, as [Costs.Predict] does.
func (p *Proof) predict() *float64 {
	if p.Costs == nil {
		return nil
	}
	link := Costs{Ranks: p.Ranks, Latency: Sample{Median: float64(p.Costs.Messages) * p.Costs.Latency.Median}}
	return new(p.Costs.Worker.Median + link.allreduce(p.Costs.Traffic.Median, p.Workers))
}
