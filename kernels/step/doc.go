// Package step takes stochastic gradient steps on a shard: plain ones, those with a drift correction ([CorrectedStepper]),
// and those on the quadratic of a Newton round ([QuadraticStepper], [ProximalStepper]).
//
// A [Stepper] minimises
//
//	mean over rows of weight * loss(<x, w> + b, label)  +  (L2/2) |w|^2
//
// over a shard, and keeps the sum of its iterates for Polyak-Ruppert averaging.
//
// # Models
//
// A model is a []float64 of (features+1)*outputs numbers, feature by feature,
// with the intercepts last. A loss has one output, or one a class for softmax:
//
//	w[0,0] .. w[0,K-1]   w[1,0] .. w[1,K-1]   ...   b[0] .. b[K-1]
//
// # Why a step costs only the row's length
//
// Inside a Stepper the weights are scale*v, and the sum of iterates is
// u + count*v. Shrinking and averaging then change two scalars, and adding a row
// changes v and u where the row is non-zero. One pass over memory does that,
// starts the next dot products and prefetches later rows.
//
// On dense rows a pass serves four steps. It also multiplies the next four rows
// with each other, which is all that is needed to correct each one's score for
// the steps before it. The result is sequential SGD, not a mini-batch.
package step
