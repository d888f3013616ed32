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
	// Predicted is the modelled time with a host for each worker, joined by Link. It is nil where there is no model.
	Predicted *float64 `json:"predicted_seconds"`
	Link      string   `json:"link,omitempty"`
	// Rows are those of all workers, and RankBytes estimates the memory of a rank with one of them.
	Rows      int64   `json:"rows,omitempty"`
	RankBytes float64 `json:"rank_bytes,omitempty"`
}
