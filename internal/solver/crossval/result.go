package crossval

import (
	"fmt"
	"io"
	"math"
	"slices"
)

// Result is a finished search, as summary.json holds it.
type Result struct {
	// Folds is 0 if the rows were too few to hold any out. The one point is then a guess.
	Folds  int    `json:"folds"`
	Metric Metric `json:"metric"`
	// Automatic is as in the [Plan]. The points then have no weights, and Best also heeds a prior.
	Automatic bool `json:"automatic,omitempty"`
	// Sample, if not 0, is the share of the rows that the points were fitted on, with penalties larger in proportion.
	Sample float64 `json:"sample,omitempty"`
	// InTime is as in the Plan, for the caller to fill in.
	InTime bool `json:"in_time,omitempty"`
	// Uninformed says that no penalty of a walk did better than no weights.
	Uninformed bool `json:"-"`
	// Along is "l1" or "l2": the penalty that falls from one point to the next.
	Along string `json:"along"`
	// Best is the place in Points of the choice. Simplest is that of the largest penalty on
	// its path whose mean is within one standard error of it.
	Best     int `json:"best"`
	Simplest int `json:"within_one_std_error"`
	// Fits counts those of all folds and of all rows. Unconverged of them missed the tolerance.
	Fits        int `json:"fits"`
	Unconverged int `json:"unconverged"`
	// Features names the Weights of each point, for the caller to fill in.
	Features []string `json:"features"`
	Points   []Point  `json:"points"`
}

// Point is one penalty.
type Point struct {
	Penalty
	// Mean and StdError are of the metric, over the folds.
	Mean     float64 `json:"mean"`
	StdError float64 `json:"std_error"`
	// Nonzeros and Weights are of the fit on all rows. The weights are a few of the largest,
	// in the units that the penalty applies to.
	Nonzeros int       `json:"nonzero_weights"`
	Weights  []float64 `json:"weights"`
}

// Result sums up a search that has no step left. A tie goes to the larger penalty.
func (s *Search) Result() *Result {
	r := &Result{Folds: s.Folds, Metric: s.Metric, Along: "l2", Automatic: s.walk != nil && s.walk.automatic}
	if s.alongL1 {
		r.Along = "l1"
	}
	if s.walk != nil {
		r.Sample = s.walk.sample
	}
	if s.Folds == 0 {
		r.Points = []Point{{Penalty: s.penalty(&s.paths[len(s.paths)-1], 0)}}
		return r
	}
	var costs []float64
	for i := range s.paths {
		p, first := &s.paths[i], len(r.Points)
		folds := p.fits[:s.Folds]
		for k := range p.values {
			point := Point{Penalty: s.penalty(p, k)}
			if !r.Automatic {
				point.Nonzeros, point.Weights = p.fits[s.Folds][k].nonzeros, p.fits[s.Folds][k].followed
			}
			point.Mean, point.StdError = average(folds, k, func(f *Fit) float64 { return f.Value })
			r.Points, costs = append(r.Points, point), append(costs, s.Metric.cost(point.Mean))
		}
		if s.walk != nil {
			c := s.curveOf(p, folds)
			r.Uninformed = slices.Min(c.losses) > (1-10*gain)*c.baseline && c.baseline > 0 && (i == 0 || r.Uninformed)
			if r.Automatic {
				copy(costs[first:], c.costs)
			}
		}
		for k := first; k < len(costs); k++ {
			// Rounding, which differs with the ranks, must not break a tie.
			if best := costs[r.Best]; costs[k] < best-1e-9*math.Abs(best) {
				r.Best, r.Simplest = k, first
			}
		}
		for _, fit := range slices.Concat(p.fits...) {
			r.Fits, r.Unconverged = r.Fits+1, r.Unconverged+one(!fit.Converged)
		}
	}
	for r.Simplest < r.Best && costs[r.Simplest] > costs[r.Best]+r.Points[r.Best].StdError {
		r.Simplest++
	}
	return r
}

// Split gives a point's value of the penalty that falls along the paths, and of the other.
func (r *Result) Split(p Point) (along, other float64) {
	if r.Along == "l1" {
		return p.L1, p.L2
	}
	return p.L2, p.L1
}

// Paths returns the points of each path.
func (r *Result) Paths() (paths [][]Point) {
	for first, end := 0, 1; first < len(r.Points); end++ {
		if _, other := r.Split(r.Points[first]); end < len(r.Points) {
			if _, next := r.Split(r.Points[end]); next == other {
				continue
			}
		}
		paths, first = append(paths, r.Points[first:end]), end
	}
	return paths
}

// WriteCSV writes cv.csv.
func (r *Result) WriteCSV(w io.Writer) error {
	text := []byte("l1,l2,mean,std_error,nonzero_weights\n")
	for _, p := range r.Points {
		text = fmt.Appendf(text, "%g,%g,%g,%g,%d\n", p.L1, p.L2, p.Mean, p.StdError, p.Nonzeros)
	}
	_, err := w.Write(text)
	return err
}
