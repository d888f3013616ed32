package direction

import (
	"math"
	"time"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/objective"
	"localsgd/internal/objective/penalty"
	"localsgd/internal/solver/newton/spread"
	"localsgd/kernels/dense"
)

// Team describes the workers.
type Team struct {
	// Workers counts those of all ranks; this rank's start at FirstWorker.
	Workers, FirstWorker int
	Seed                 uint64
	// Uneven says that the shards differ in size or in kind, so that their directions need weights.
	Uneven bool
	// Memory is the least that any rank may still take, in bytes, or 0 if that is not known.
	Memory float64
	// Stopping, if not nil, cuts short local steps that are longer than a pass.
	Stopping func() bool
}

// Equation is one rank's part of Newton's equation H d = -G, at the model of the last gradient.
// The Hessian is known by the rows' curvatures in Scores. All ranks call its methods together.
type Equation struct {
	Team
	Facts
	Engine *objective.Engine
	Scores *objective.Scores
	Layout *spread.Layout
	// Penalty is that of this rank's part of the weights, and nil for a smooth objective.
	Penalty *penalty.Set
	// OwnBounds and WholeBounds place the bounds in that part and in a whole vector, as [penalty.NewSet] takes them.
	OwnBounds, WholeBounds []int32

	// Weights is this rank's part of the model.
	Weights, Intercepts []float64
	// Gradient is that of a smooth objective, over its length GradNorm. Only this rank's part is set.
	Gradient []float32
	GradNorm float64
	// ExactGradient is this rank's part of the smooth terms' gradient. A wide, smooth objective does not keep it.
	ExactGradient []float64

	// Anchor is this rank's part of an anchor's weights, or nil.
	Anchor []float64
	// Moved is the change that the last round made to the scores, or nil.
	Moved objective.Column
	// KeptCurvatures are those of each shard's rows that the workers' shares were found for, or nil.
	KeptCurvatures [][]float32

	// CurvedRows counts those of all ranks that have curvature of their own, under a loss with a kink.
	CurvedRows float64

	Round int64
	// Cold says that the fit began at no weights.
	Cold bool
	// Passes counts the rows that all workers have read, over the number of rows.
	Passes float64
	// Unshared is the time of work that every rank repeats, however few rows it has.
	Unshared time.Duration

	// hessian is the last one of the losses that was formed, or nil.
	hessian []float64
	// squares holds each feature's weighted mean square, in a vector, once it has been needed.
	squares []float64
}

// FromCentre is a chunk of this rank's weights, less the centre of the ridge. It may be written to work.
func (e *Equation) FromCentre(first, end int, work []float64) []float64 {
	if e.Anchor == nil {
		return e.Weights[first:end]
	}
	return floats.AddScaledTo(work, e.Weights[first:end], -e.Engine.Centre(), e.Anchor[first:end])
}

// KeepCurvatures makes room for the KeptCurvatures.
func (e *Equation) KeepCurvatures() {
	for _, shard := range e.Scores.Shards {
		e.KeptCurvatures = append(e.KeptCurvatures, make([]float32, shard.Len()))
	}
}

func (e *Equation) timeUnshared(began time.Time) { e.Unshared += time.Since(began) }

// HasHessian reports whether one has been formed.
func (e *Equation) HasHessian() bool { return e.hessian != nil }

// solved wraps this rank's part of a solution that took no local steps.
func (e *Equation) solved(own []float64) Direction {
	e.Layout.Agree(own)
	largest := []float64{floats.Norm(own, math.Inf(1))}
	e.Engine.Comm.Allreduce(largest, collective.Max)
	return Direction{Own: own, Scale: dense.InverseOrZero(largest[0])}
}

// Diagonal estimates that of the Hessian, by a weight's place in this rank's part. Unless a Hessian
// has been formed, every row counts as having the mean curvature.
func (e *Equation) Diagonal() func(index int) float64 {
	if e.hessian != nil {
		diagonal := make([]float64, e.Scores.Len)
		eachWeight(e.Scores.Matrix, func(unknown, index int) { diagonal[index] = e.hessian[unknown*(e.Scores.Unknowns()+1)] })
		return func(index int) float64 { return diagonal[index] + e.Engine.L2 }
	}
	curvature, _ := e.meanCurvature()
	own := spread.Own(e.Layout, e.squares)
	return func(index int) float64 { return curvature*own[index] + e.Engine.L2 }
}

// meanCurvature is that of the rows, each counted by its squared length. It also returns [Equation.meanShare].
func (e *Equation) meanCurvature() (curvature, share float64) {
	if e.squares == nil {
		e.squares = make([]float64, e.Scores.Len)
		floats.ScaleTo(spread.Own(e.Layout, e.squares), 1/e.Rows, e.Layout.Sum(e.Scores.ColumnSquares(), false))
		spread.Gather(e.Layout, e.squares)
		if e.Round == 0 { // a resumed run has counted it
			e.Passes++
		}
	}
	own := spread.Own(e.Layout, e.squares)
	total := e.Layout.Total(1, func(first, end int, sums, _ []float64) { sums[0] += floats.Sum(own[first:end]) })
	share = e.meanShare()
	return share * dense.InverseOrZero(total[0]/float64(e.Scores.Outputs)+e.InterceptSquare), share
}
