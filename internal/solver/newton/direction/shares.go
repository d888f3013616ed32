package direction

import (
	"math"

	"localsgd/collective"
	"localsgd/internal/solver/newton/spread"
	"localsgd/internal/solver/newton/tuning"
	"localsgd/internal/sys/cluster"
	"localsgd/kernels/step"
)

// shareKeeper holds the workers' shares of the features of wide sparse rows.
//
// While a round's steps reach the flattest directions, shares by the features' squares are good enough, and are found once.
// A round that falls short needs better: shares that follow the rows' curvatures, and shorter steps on the most curved features.
type shareKeeper struct {
	e *Equation
	// shares is nil for a single worker whose rounds do not fall short.
	shares []step.Shares
	*savedShares
}

type savedShares struct {
	// L2 is the ridge at the time of the kept curvatures.
	L2 float64 `json:"shares_l2"`
	// Short says that a round then fell short, and Trace is the largest with which it would not have.
	Short bool    `json:"short_rounds"`
	Trace float64 `json:"wanted_trace"`
}

// traceOf is that of a worker's own Hessian, as a mean over a shard of the usual size.
func (e *Equation) traceOf(shard int) float64 {
	return e.Scores.Curvatures[shard].Shares.Total * float64(e.Workers) / e.Rows
}

// renew takes the curvatures of the last gradient if they or the ridge have changed much, and reports whether it did.
// A wanted trace of 0 asks for no shorter steps. All ranks call it together.
func (k *shareKeeper) renew(short bool, wantedTrace float64) (renewed bool) {
	e := k.e
	// Shares by the squares are found once, and those by the curvatures whenever these are kept.
	outdated := false
	if renewed = k.stale(); renewed {
		outdated = short || e.Workers > 1 && (e.KeptCurvatures == nil || k.Short)
		k.keepCurvatures()
		*k.savedShares = savedShares{e.Engine.L2, short, wantedTrace}
	}
	if outdated {
		e.Passes += 2
	}
	switch {
	case !k.Short && e.Workers == 1:
		k.shares = nil
	case outdated || k.shares == nil: // a resumed run finds them again
		k.shares = e.Layout.Shares(k.diagonal(), k.shares)
	}
	return renewed
}

func (k *shareKeeper) keepCurvatures() {
	if k.e.KeptCurvatures == nil {
		k.e.KeepCurvatures()
	}
	for shard, kept := range k.e.KeptCurvatures {
		copy(kept, k.e.Scores.Curvatures[shard].Largest)
	}
}

func (k *shareKeeper) diagonal() spread.Diagonal {
	e := k.e
	if !k.Short {
		return spread.Diagonal{Workers: e.Workers}
	}
	return spread.Diagonal{
		Workers: e.Workers, Curvatures: e.KeptCurvatures, Floor: tuning.CurvatureFloor,
		Ridge: k.L2 * e.Rows, WantedTrace: k.Trace * e.Rows,
	}
}

func (k *shareKeeper) stale() bool {
	e := k.e
	if e.KeptCurvatures == nil || max(k.L2, e.Engine.L2) > tuning.StaleRidge*min(k.L2, e.Engine.L2) {
		return true
	}
	every := 1 + int(e.Rows/tuning.ComparedRows)
	parts := make([][2]float64, len(e.KeptCurvatures))
	cluster.ForEach(len(parts), e.Scores.Threads(), func(shard int) {
		var change, total float64
		kept, rows := e.KeptCurvatures[shard], e.Scores.Shards[shard].Info
		largest := e.Scores.Curvatures[shard].Largest
		for i := 0; i < len(largest); i += every {
			square := float64(rows[i].SquaredNorm)
			change, total = change+square*math.Abs(float64(largest[i]-kept[i])), total+square*float64(largest[i])
		}
		parts[shard] = [2]float64{change, total}
	})
	sums := make([]float64, 2)
	for _, part := range parts {
		sums[0], sums[1] = sums[0]+part[0], sums[1]+part[1]
	}
	e.Engine.Comm.Allreduce(sums, collective.Sum)
	return sums[0] > tuning.StaleCurvature*sums[1]
}
