// Package inference finishes a fit by Newton's method with the exact Hessian, and gives its
// coefficients their standard errors.
//
// The ranks sum each matrix over their own rows. Rank 0 alone factors it and tells the others
// what follows, so that processors which round differently never take different turns.
//
// An unknown is a place in a [matrix.Hessian]: output by output, each with its intercept last.
package inference

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"localsgd/internal/data/scale"
	"localsgd/internal/data/schema"
	"localsgd/internal/objective"
	"localsgd/internal/scoring/effects"
	"localsgd/internal/sys/cluster"
)

// MaxCoefficients is the limit on a model's size. A Hessian then takes 134 MB.
const MaxCoefficients = 4096

// Bytes is the memory that a rank needs for a model of some size, beside a few numbers a row.
func Bytes(size int) float64 { return 8 * (6*float64(size)*float64(size) + threadNumbers) }

// Problem is an objective whose only penalty is L2, with what leads back to the user's units.
type Problem struct {
	objective.Spec
	Schema    *schema.Schema
	Transform *scale.Transform
	// MeanWeight is what the rows' weights were divided by.
	MeanWeight float64
	// FreeLines says that L2 is there for the curves of --smooth, and too small to shrink any other weight.
	FreeLines bool
	// Asked is the value of --covariance.
	Asked string
	// Groups has the cluster of each row of each shard, if that is [Cluster].
	Groups [][]uint64
}

// The ways to find the covariance.
const (
	// Information is the inverse of Fisher's information, times the dispersion.
	Information = "information"
	// Quasi is that, with Pearson's estimate in place of the dispersion of 1 that counts and fractions are assumed to have.
	Quasi = "quasi"
	// Sandwich serves a loss that is no likelihood's.
	Sandwich = "sandwich"
	// Robust is the sandwich for any loss, and Cluster that of the sums over each group of rows.
	Robust  = "robust"
	Cluster = "cluster"
)

// Summary says how the standard errors were found, and where there are none.
type Summary struct {
	Covariance string `json:"covariance,omitempty"`
	// Dispersion is set if it was estimated.
	Dispersion *float64 `json:"dispersion,omitempty"`
	// Freedom is the rows less the coefficients, which under a penalty count in part.
	Freedom float64 `json:"residual_df"`
	// Clusters counts those that have a row of some weight.
	Clusters int64 `json:"clusters,omitempty"`
	// Distribution is that of z: normal or t.
	Distribution string `json:"distribution,omitempty"`
	// References name the level of each categorical column that the others are measured from.
	References []string `json:"reference_levels,omitempty"`
	// ReferenceClass is that of a softmax model.
	ReferenceClass string `json:"reference_class,omitempty"`
	// Collinear features are combinations of earlier ones. Unbounded ones have no finite estimate.
	Collinear []string `json:"collinear,omitempty"`
	Unbounded []string `json:"unbounded,omitempty"`
	// Warnings say how far the table can be trusted.
	Warnings []string `json:"warnings,omitempty"`
}

// Result is the same on all ranks.
type Result struct {
	Summary
	Coefficients []Coefficient
	// Model is nil if the fit could not be finished. Decrement is Newton's estimate of how far
	// its Objective is above the optimum, as a fraction.
	Model                []float64
	Objective, Decrement float64
	Passes               float64
	// Margins gives half the width of the 95% intervals of some sums of weights. It is on rank 0 alone, and nil if there are no errors.
	Margins func(sums [][]effects.Summand) []float64
}

// analysis is one rank's part.
type analysis struct {
	Problem
	Result
	*passes
	// width is the number of unknowns of one output.
	width      int
	gramMatrix []float64
	// The rest is on rank 0 alone. free lists the unknowns that are estimated.
	design
	free  []int
	terms []term
	// floor is the share of the mean curvature that every row is given; see [analysis.factorHessian].
	floor float64
	// variancesOf is set once the covariance is known. withoutEstimate marks the features that have no error.
	variancesOf     func(forms []form) []float64
	withoutEstimate map[int]bool
}

// Analyse starts from a model near the optimum, which it leaves as it is. If the classes are known
// to be separable it only lists the coefficients. All ranks call it together.
func Analyse(p Problem, start []float64, separable bool) *Result {
	a := &analysis{Problem: p, passes: newPasses(p.Spec), width: p.Schema.Features + 1}
	a.gramMatrix = a.gram()
	model := fromRoot(a, func() []float64 {
		a.design = a.examine()
		a.free, a.terms = a.freeUnknowns(), a.listTerms()
		return a.identify(slices.Clone(start))
	})
	var at *optimum
	if !separable {
		at = a.finish(model)
	}
	if at == nil && !separable && a.exponential() { // the start may lie where no row has any curvature
		a.floor = 0
		at = a.finish(make([]float64, len(model)))
	}
	var variances []float64
	if at == nil {
		a.warnUnfinished(separable)
	} else {
		model, a.Model, a.Objective, a.Decrement = at.model, at.model, at.value, at.decrement
		variances = a.variances(at)
	}
	a.Passes = float64(a.count)
	result := fromRoot(a, func() *Result {
		a.tabulate(model, variances)
		a.explain()
		return &a.Result
	})
	result.Margins = a.Margins // which no message can hold
	return result
}

// fromRoot has rank 0 work, and gives all ranks its answer.
func fromRoot[T any](a *analysis, work func() T) (answer T) {
	if a.Comm.Rank() == 0 {
		answer = work()
	}
	return cluster.FromRoot(a.Comm, answer)
}

// place is where a model has an unknown.
func (a *analysis) place(unknown int) int { return unknown%a.width*a.Loss.Outputs() + unknown/a.width }

// estimatesDispersion is true of the normal, gamma and Tweedie families. The others' is 1.
func (a *analysis) estimatesDispersion() bool { return a.Loss.Quadratic() || a.Loss.Power > 1 }

// variances returns those of the terms, on rank 0, or nil if there are none.
func (a *analysis) variances(at *optimum) []float64 {
	var noise []float64
	var pearson float64
	a.Covariance, a.Distribution = Information, "normal"
	if !a.Loss.Likelihood() {
		// The fit itself pulls as many rows into the curved part as it has coefficients.
		const rowsEach = 5
		if curved := a.curvedRows(at.model); fromRoot(a, func() bool { return curved < rowsEach*a.effectiveCoefficients(at.factor) }) {
			a.warnUnfinished(false)
			return nil
		}
	}
	switch {
	case a.Asked == Cluster:
		var clusters float64
		noise, clusters = a.clusterSquares(at.model, a.Groups)
		a.Covariance, a.Distribution, a.Clusters = Cluster, "t", int64(clusters)
	case a.Asked == Robust && a.Loss.Outputs() > 1:
		noise, _ = a.clusterSquares(at.model, nil)
		a.Covariance = Robust
	case a.Asked == Robust:
		a.Covariance, noise = Robust, a.gradientSquares(at.model)
	case !a.Loss.Likelihood():
		a.Covariance, noise = Sandwich, a.gradientSquares(at.model)
	case a.Loss.Task == schema.Regression:
		pearson = a.pearson(at.model)
	}
	if a.Loss.Power > 1 && noise == nil { // the link is not the canonical one, so the Hessian is not its own expectation
		information := a.information(at.model)
		if !fromRoot(a, func() bool { at.factor = a.factorHessian(information); return at.factor != nil }) {
			a.warnUnfinished(false)
			return nil
		}
	}
	if a.Comm.Rank() > 0 {
		return nil
	}
	a.Freedom = a.weighedRows - a.effectiveCoefficients(at.factor)
	factor := 1 / (a.rows * a.MeanWeight)
	if noise == nil && !a.estimatesDispersion() && a.Loss.Task == schema.Regression && a.overdispersed(pearson/factor) {
		a.Covariance = Quasi
	}
	switch fromResiduals := noise != nil || a.estimatesDispersion() || a.Covariance == Quasi; {
	case fromResiduals && a.Freedom < 0.5:
		a.warn("there are no standard errors, since the model has as many coefficients as rows and leaves none to estimate the noise from")
		return nil
	case a.Covariance == Cluster && a.Clusters < 2:
		a.warn("there are no standard errors, since --group gives one cluster; choose another column, or --covariance robust")
		a.Distribution = ""
		return nil
	case a.Covariance == Cluster: // the usual correction for few clusters and few rows
		factor = float64(a.Clusters) / float64(a.Clusters-1) * (a.weighedRows - 1) / a.Freedom / a.rows
	case noise != nil:
		factor = 1 / a.rows
	case fromResiduals:
		factor = pearson / a.Freedom
		a.Dispersion = new(factor * a.rows * a.MeanWeight)
		if a.Loss.Quadratic() {
			a.Distribution = "t"
		}
	}
	a.variancesOf = func(forms []form) []float64 {
		variances := at.factor.variances(forms, noise)
		floats.Scale(factor, variances)
		return variances
	}
	variances := a.variancesOf(a.forms())
	for i := range variances {
		if at.unbounded != nil && at.unbounded[i] {
			variances[i] = math.Inf(1)
		}
	}
	return variances
}

// overdispersed reports whether counts or fractions with some Pearson's statistic are to be taken as varying
// more than their family allows. Unless that was asked, they must do so notably, and beyond chance.
func (a *analysis) overdispersed(pearson float64) bool {
	const notable, chance = 1.1, 1e-3
	if a.Asked != "auto" {
		return a.Asked == Quasi
	}
	return a.Freedom >= 1 && pearson > notable*a.Freedom && (distuv.ChiSquared{K: a.Freedom}).Survival(pearson) < chance
}

// effectiveCoefficients is the trace of the penalised Hessian's inverse times the unpenalised one.
func (a *analysis) effectiveCoefficients(factor *cholesky) float64 {
	count := float64(len(a.free))
	if a.L2 == 0 {
		return count
	}
	var units []form
	for _, unknown := range a.free {
		if unknown%a.width < a.width-1 {
			units = append(units, form{{unknown, 1}})
		}
	}
	for _, variance := range factor.variances(units, nil) {
		count -= a.L2 * variance
	}
	return count
}
