package newton

import (
	"math"
	"sort"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/objective"
	"localsgd/internal/objective/loss"
	"localsgd/internal/solver"
	"localsgd/internal/solver/crossval"
	"localsgd/internal/solver/newton/direction"
)

// ChooseHuberDelta gives Huber's 1.345 deviations of the residuals, which cost normal noise 5% of the precision of
// least squares. The deviation is taken from the median residual, and is renewed after each round of a fit with
// a light penalty. So it depends on the rows alone, and a resumed run finds it again. All ranks call it together.
func ChooseHuberDelta(data solver.Dataset, features int, stopping func() bool) (delta, passes float64) {
	const perMedian = 1.345 / 0.6745
	// Rows that lie on a plane would shrink it for ever.
	const mostRounds, leastShare = 50, 1e-6
	// A round's gain is measured in squared deltas, since outliers may be nearly all of the objective.
	const settled, smallGain = 0.05, 1e-3
	shape, _ := describe(&data.Spec, features)
	data.L1, data.L2, data.Anchor = 0, shape.LightPenalty(), objective.Anchor{}
	data.Loss = loss.New(loss.Squared, loss.Options{})
	team := direction.Team{Workers: data.Workers, FirstWorker: data.FirstWorker, Seed: data.Seed, Uneven: data.Uneven}
	numbering := renumber(&data, nil)
	if numbering != nil {
		defer numbering.Restore()
	}
	s := New(objective.NewEngine(data.Spec), numbering, team, Goal{Tol: crossval.Closely})
	s.Start(nil)
	delta = perMedian * s.medianResidual()
	if delta == 0 {
		return 1, s.Passes
	}
	least := leastShare * delta
	for range mostRounds {
		s.Engine.Loss = loss.New(loss.Huber, loss.Options{Parameter: delta})
		s.ChangePenalty(0, data.L2)
		s.Measure()
		s.Direction(0)
		s.Search()
		passes += s.Passes
		before, stops := delta, []float64{0}
		delta = max(least, perMedian*s.medianResidual())
		if stopping() {
			stops[0] = 1
		}
		if s.sumOverRanks(stops)[0] > 0 || math.Abs(delta/before-1) < settled && s.lastDecrease < smallGain*delta*delta {
			break
		}
	}
	return crossval.Rounded(delta), passes
}

// medianResidual is the weighted median of their sizes, to about a percent. Labels
// of 0 are left out, since they may be most, and would then all be fitted exactly.
func (s *Solver) medianResidual() float64 {
	const binsInAnOctave, octaves = 32, 512
	weights := make([]float64, binsInAnOctave*octaves)
	for k, shard := range s.Engine.Shards {
		s.EachRow(k, func(i int) bool { return shard.Info[i].Label != 0 }, func(i int, scores []float64) {
			if bin := binsInAnOctave * (math.Log2(math.Abs(scores[0]-shard.Info[i].Label)) + octaves/2); bin >= 1 {
				weights[int(min(bin, float64(len(weights)-1)))] += shard.Info[i].Weight
			} else {
				weights[0] += shard.Info[i].Weight
			}
		})
	}
	s.Engine.Comm.Allreduce(weights, collective.Sum)
	floats.CumSum(weights, weights)
	bin := sort.SearchFloat64s(weights, weights[len(weights)-1]*(0.5+1e-9))
	if bin == 0 {
		return 0
	}
	return math.Exp2((float64(bin)+0.5)/binsInAnOctave - octaves/2)
}
