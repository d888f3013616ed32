// Package direction holds the ways of solving Newton's equation roughly, one file a way, and
// chooses among them. The choice counts work and never reads the clock, so that a run repeats.
package direction

import "localsgd/internal/objective"

// A Way finds directions for one [Equation].
type Way interface {
	// Observe is told of every round, whichever way takes it. A new fit starts at round 0.
	Observe(at Progress)
	// Plan weighs this way's cost against that of local steps. It changes nothing.
	Plan(at Progress) (plan Plan, pays bool)
	// Solve carries out a plan. All ranks call it together.
	Solve(plan Plan) Direction
	// State points to what a checkpoint holds of this way: numbers for JSON, or nil, and vectors by name.
	State() (numbers any, vectors map[string]*[]float64)
}

// Accurate is a [Way] that can also solve the equation properly.
type Accurate interface {
	// SolveAccurately returns the decrease that its solution predicts: infinity if it did not get
	// there. It may give up on one that is far above wanted.
	SolveAccurately(wanted float64) (d Direction, decrease float64)
}

// kinds are the ways, in order of preference. Each returns nil for an equation that it does not suit.
var kinds = []func(*Equation) Way{
	newExact, newCoordinate, newConjugate, newAccelerated, newProximalSteps, newLossSteps, newPooledSteps, newSharedSteps, newQuadraticSteps,
}

// Ways returns those that suit an equation. The last of them pays in any round.
func Ways(e *Equation) (ways []Way) {
	for _, kind := range kinds {
		if way := kind(e); way != nil {
			ways = append(ways, way)
		}
	}
	return ways
}

// Choose picks the first way that pays.
func Choose(ways []Way, at Progress) (Way, Plan) {
	for _, way := range ways {
		if plan, pays := way.Plan(at); pays {
			return way, plan
		}
	}
	panic("direction: the last way must always pay")
}

// Progress is what a choice may depend on. It is the same on all ranks.
type Progress struct {
	Round int64
	// Steps, if positive, is the number of local steps that the user asks for.
	Steps int64
	// Gap is the proven one, and Target the one at which the run ends.
	Objective, GradNorm, Gap, Target float64
	// Remaining is the logarithm of the factor by which the squared gradient has yet to fall.
	Remaining float64
}

// Plan is what a way would do in a round.
type Plan struct {
	// Effort is in the way's own unit: steps, rows or products.
	Effort float64
	// Investment is work beyond a round's, which later rounds are to pay back.
	Investment float64
}

// Direction is a rough solution of Newton's equation, up to a factor.
type Direction struct {
	// Own is this rank's part, or nil if a request to stop cut the work short. Scale times it fits single precision.
	Own   []float64
	Scale float64
	// Steps are the local steps that each worker took, and Step their first size.
	Steps int64
	Step  float64
	// Refiner may be nil.
	Refiner Refiner
}

// A Refiner adds exact work on a few features to a round. All ranks call its methods together.
type Refiner interface {
	// Correct improves the round's direction, once its scores are known.
	Correct(direction Move)
	// Finishes says whether to call Finish, after a search that gained so much. The run ends within wanted of the optimum.
	Finishes(decrease, wanted float64) bool
	// Finish fills in one more direction, at the model that the search has found.
	Finish(last Move)
}

// Move is a change of the weights, as this rank's part of it, and its scores on this rank's rows.
type Move struct {
	Weights []float32
	Scores  objective.Column
}

// stateless is embedded by a way that remembers nothing.
type stateless struct{}

func (stateless) Observe(Progress) {}

func (stateless) State() (any, map[string]*[]float64) { return nil, nil }
