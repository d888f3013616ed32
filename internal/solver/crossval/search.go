// Package crossval plans a cross-validation and sums it up: which fit comes next, how far the
// path of penalties goes, and which penalty wins. It fits nothing and sends no message, so
// ranks that record the same fits make the same choices. Package train has the loop.
package crossval

import (
	"cmp"
	"math"
	"slices"
)

// Metric is what penalties are compared by.
type Metric string

// The metrics. Only the loss is better when it is lower.
const (
	Loss     Metric = "loss"
	AUC      Metric = "auc"
	Accuracy Metric = "accuracy"
)

// cost is lower for a better value.
func (m Metric) cost(value float64) float64 {
	if m == Loss {
		return value
	}
	return -value
}

// Plan is what the user asked for.
type Plan struct {
	Folds  int
	Metric Metric
	// L1 and L2 are the values to try, each with each. One may be empty, and then finds its own.
	L1, L2 []float64
	// Classes says that the labels are classes.
	Classes bool
}

// Penalty is one choice of both.
type Penalty struct {
	L1 float64 `json:"l1"`
	L2 float64 `json:"l2"`
}

// Search is a cross-validation under way. A checkpoint holds it as JSON.
//
// It fits one fold at a time along a path, from the largest penalty down, so that each fit
// starts from the last and the memory is that of one run. The fit on all rows counts as one
// more fold, which gives the path its weights.
type Search struct {
	Folds  int    `json:"folds"`
	Metric Metric `json:"metric"`
	// AlongL1 says which penalty falls along a path. There is a path for each value of the other.
	AlongL1 bool `json:"along_l1"`
	// Classes is as in the [Plan].
	Classes bool `json:"classes"`
	// Open says that the paths find their own range.
	Open  bool   `json:"open"`
	Paths []path `json:"paths"`
	// Last is the fit that was recorded last.
	Last *Step `json:"last"`
	// Followed are the places in a model of the weights that are kept along the paths.
	Followed []int `json:"followed"`
}

type path struct {
	Other  float64   `json:"other"`
	Values []float64 `json:"values"`
	// Fits has those of each fold so far, and then those of all rows.
	Fits [][]Fit `json:"fits"`
}

// Step is one fit to make.
type Step struct {
	Path int `json:"path"`
	// Fold is held out. It is Folds for a fit on all rows.
	Fold int `json:"fold"`
	Penalty
	// Continues says that the last fit was of the same rows, at the penalty before.
	Continues bool `json:"-"`
}

// Fit is what came of a step.
type Fit struct {
	// Loss and Value, which is the metric's, are of the held-out rows, which weigh Weight.
	Loss   float64 `json:"loss"`
	Value  float64 `json:"value"`
	Weight float64 `json:"weight"`
	// Converged says that the fit is within its tolerance.
	Converged bool `json:"converged"`
	// Nonzeros and Followed are set for a fit on all rows.
	Nonzeros int       `json:"nonzeros,omitempty"`
	Followed []float64 `json:"followed,omitempty"`
}

// New starts a search. If it is Open, it needs [Search.Begin] next.
func New(plan Plan) *Search {
	s := &Search{Folds: plan.Folds, Metric: plan.Metric, Classes: plan.Classes, AlongL1: len(plan.L1) != 1 && len(plan.L2) > 0}
	along, others := plan.L2, plan.L1
	if s.AlongL1 {
		along, others = others, along
	}
	s.Open = len(along) == 0
	for _, other := range falling(others) {
		s.Paths = append(s.Paths, path{Other: other, Values: falling(along), Fits: make([][]Fit, plan.Folds+1)})
	}
	return s
}

func falling(values []float64) []float64 {
	return slices.Compact(slices.SortedFunc(slices.Values(values), func(a, b float64) int { return cmp.Compare(b, a) }))
}

func (s *Search) penalty(p *path, k int) Penalty {
	if s.AlongL1 {
		return Penalty{L1: p.Values[k], L2: p.Other}
	}
	return Penalty{L1: p.Other, L2: p.Values[k]}
}

// Next is the fit to make now, if one is left. It changes only when that fit is recorded.
func (s *Search) Next() (step Step, ok bool) {
	for i := range s.Paths {
		p := &s.Paths[i]
		unfinished := func(fits []Fit) bool { return len(fits) < len(p.Values) }
		step = Step{Path: i, Fold: slices.IndexFunc(p.Fits, unfinished)}
		if last := s.Last; last != nil && last.Path == i && unfinished(p.Fits[last.Fold]) {
			step.Fold, step.Continues = last.Fold, true
		}
		if step.Fold >= 0 {
			step.Penalty = s.penalty(p, len(p.Fits[step.Fold]))
			// A lasso's solver keeps other things than a ridge's.
			step.Continues = step.Continues && (step.L1 > 0 || !s.AlongL1)
			return step, true
		}
	}
	return Step{}, false
}

// Record takes the outcome of the next step, and a function that gives its model's weights.
// Every rank calls that function, or none does.
func (s *Search) Record(fit Fit, weights func() []float64) {
	step, _ := s.Next()
	p := &s.Paths[step.Path]
	switch {
	case step.Fold == s.Folds:
		all := weights()
		for _, weight := range all {
			if weight != 0 {
				fit.Nonzeros++
			}
		}
		for _, place := range s.Followed {
			fit.Followed = append(fit.Followed, all[place])
		}
	case step.Path == 0 && step.Fold == 0:
		// Which weights matter must be known before the fits on all rows begin, or those would all
		// have to be kept. The first fold's best fit tells, unless it has too few.
		if len(s.Followed) < mostFollowed || !slices.ContainsFunc(p.Fits[0], func(f Fit) bool { return f.Loss <= fit.Loss }) {
			s.Followed = largest(weights(), mostFollowed)
		}
	}
	p.Fits[step.Fold], s.Last = append(p.Fits[step.Fold], fit), &step
	if s.Open && step.Fold < s.Folds {
		s.extend(p)
	}
}

const mostFollowed = 7

// largest gives the places of up to n weights that are not 0, the largest first.
func largest(weights []float64, n int) (places []int) {
	for place, weight := range weights {
		at := len(places)
		for at > 0 && math.Abs(weights[places[at-1]]) < math.Abs(weight) {
			at--
		}
		if at < n && weight != 0 {
			places = slices.Insert(places, at, place)[:min(n, len(places)+1)]
		}
	}
	return places
}

// Done estimates the share of the fits that have been made.
func (s *Search) Done() float64 {
	made, all := 0, 1
	for _, p := range s.Paths {
		length := len(p.Values)
		if s.Open && len(p.Fits[1]) == 0 {
			length = max(length, s.grid().least*len(s.grid().steps))
		}
		for _, fits := range p.Fits {
			made, all = made+len(fits), all+length
		}
	}
	return float64(made) / float64(all)
}
