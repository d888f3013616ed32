// Package crossval plans a cross-validation and sums it up: which fit comes next, how far the
// path of penalties goes, and which penalty wins. It fits nothing and sends no message, so
// ranks that record the same fits make the same choices. Package newton has the loop.
package crossval

import (
	"cmp"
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
	// Folds counts those that are held out in turn, at most.
	Folds  int
	Metric Metric
	// L1 and L2 are the values to try, each with each. One may be empty, and then finds its own.
	L1, L2 []float64
	// Classes says that the labels are classes.
	Classes bool
	// Features is the width of the whole model.
	Features int
	// Automatic asks only for a good l2, at the least cost: no more folds than it needs, and no path on all rows.
	Automatic bool
	// InTime says that the rows' folds are in order of time, and that there is one more of them. Each
	// but the first is held out from a fit on those before it.
	InTime bool
	// Grouped says that rows of a group share a fold, and so say less than their number.
	Grouped bool
	// Released asks for the search of the releases, whose open path of l2 starts from the top, as one of l1 does.
	Released bool
	// Proven has each fit of a walk prove the run's tolerance, as those of any other search do.
	Proven bool
}

// RowFolds is the number of folds to put the rows in.
func (p Plan) RowFolds() int { return p.Folds + one(p.InTime && !p.Automatic) }

// Walks reports whether the search is to be begun by [Search.BeginWalk].
func (p Plan) Walks() bool { return len(p.L2) == 0 && !p.Released }

// Penalty is one choice of both.
type Penalty struct {
	L1 float64 `json:"l1"`
	L2 float64 `json:"l2"`
}

// Search is a cross-validation under way.
//
// It fits one fold at a time along a path of penalties, so that each fit starts from the last
// and the memory is that of one run. The fit on all rows counts as one more fold, which gives
// the path its weights.
type Search struct {
	Folds  int
	Metric Metric
	// Open says that the paths find their own range.
	Open bool
	// Followed are the places in a model of the weights that are kept along the paths.
	Followed []int

	// alongL1 says which penalty falls along a path. There is a path for each value of the other.
	alongL1, classes bool
	paths            []path
	// walk is set if the range grows from a guess, and not from the top.
	walk *walk
	// last is the step that was recorded last.
	last *Step
}

type path struct {
	other float64
	// values fall. fits has one for each of them, or nil until it is made: for each fold, and then for all rows.
	values []float64
	fits   [][]*Fit
}

// add puts a value in its place.
func (p *path) add(value float64) {
	at, _ := slices.BinarySearchFunc(p.values, value, func(a, b float64) int { return cmp.Compare(b, a) })
	p.values = slices.Insert(p.values, at, value)
	for fold := range p.fits {
		p.fits[fold] = slices.Insert(p.fits[fold], at, nil)
	}
}

func unfinished(fits []*Fit) bool { return slices.Contains(fits, nil) }
func begun(fits []*Fit) bool      { return slices.ContainsFunc(fits, func(f *Fit) bool { return f != nil }) }

// Step is one fit to make.
type Step struct {
	Path int
	// Fold is held out. It is Folds for a fit on all rows.
	Fold int
	Penalty
	// Continues says that the last fit was of the same rows, and is a good start.
	Continues bool
	// Accuracy, if not 0, spares the fit its proof; see [Step.Suffices].
	Accuracy float64
	// Sample, if not 0, is the share of the rows that a fit on the sample trains on. Its l2 is to be divided by that.
	Sample float64

	place int
	// rival is the least held-out loss of the fold so far, if one far above it may end the fit early.
	rival float64
}

// Fit is what came of a step.
type Fit struct {
	// Loss and Value, which is the metric's, are of the held-out rows, which weigh Weight.
	Loss, Value, Weight float64
	// Baseline is their loss under no weights, in a walk.
	Baseline float64
	// Converged says that the fit is as accurate as its step asked.
	Converged bool
	// Decrease is the share of the objective that the last round gained, or 0 if the fit was proven.
	Decrease float64

	// These are set for a fit on all rows.
	nonzeros int
	followed []float64
}

// New starts a search. If it is Open, it needs [Search.Begin] or [Search.BeginWalk] next.
func New(plan Plan) *Search {
	s := &Search{Folds: plan.Folds, Metric: plan.Metric, classes: plan.Classes, alongL1: len(plan.L1) != 1 && len(plan.L2) > 0}
	along, others := plan.L2, plan.L1
	if s.alongL1 {
		along, others = others, along
	}
	s.Open = len(along) == 0
	for _, other := range falling(others) {
		p := path{other: other, fits: make([][]*Fit, plan.Folds+1-one(plan.Automatic))}
		for _, value := range falling(along) {
			p.add(value)
		}
		s.paths = append(s.paths, p)
	}
	return s
}

func one(set bool) int {
	if set {
		return 1
	}
	return 0
}

func falling(values []float64) []float64 {
	return slices.Compact(slices.SortedFunc(slices.Values(values), func(a, b float64) int { return cmp.Compare(b, a) }))
}

func (s *Search) penalty(p *path, k int) Penalty {
	if s.alongL1 {
		return Penalty{L1: p.values[k], L2: p.other}
	}
	return Penalty{L1: p.other, L2: p.values[k]}
}

// Next is the fit to make now, if one is left. It changes only when that fit is recorded.
func (s *Search) Next() (step Step, ok bool) {
	for i := range s.paths {
		p := &s.paths[i]
		step = Step{Path: i, Fold: slices.IndexFunc(p.fits, unfinished)}
		if step.Fold < 0 {
			continue
		}
		if last := s.last; last != nil && last.Path == i && unfinished(p.fits[last.Fold]) {
			step.Fold, step.Continues = last.Fold, true
		}
		step.place = slices.Index(p.fits[step.Fold], nil)
		step.Penalty = s.penalty(p, step.place)
		// A lasso's solver keeps other things than a ridge's.
		step.Continues = step.Continues && (step.L1 > 0 || !s.alongL1)
		if s.walk != nil {
			s.walk.adjust(&step, p, s.last)
		}
		return step, true
	}
	return Step{}, false
}

// A Model answers for a fit's weights, by their places in the whole. Every rank calls a method, or none does.
type Model interface {
	Nonzeros() int
	At(places []int) []float64
	// Largest lists up to n weights that are not 0, the largest first.
	Largest(n int) (places []int)
}

// Record takes the outcome of the next step, and its model.
func (s *Search) Record(fit Fit, model Model) {
	step, _ := s.Next()
	p := &s.paths[step.Path]
	switch {
	case step.Fold == s.Folds:
		fit.nonzeros, fit.followed = model.Nonzeros(), model.At(s.Followed)
	case step.Path == 0 && step.Fold == 0 && len(p.fits) > s.Folds && !begun(p.fits[s.Folds]):
		// Which weights matter must be known before the fits on all rows begin, or those would all
		// have to be kept. The first fold's best fit tells, unless it has too few.
		if len(s.Followed) < mostFollowed || !slices.ContainsFunc(p.fits[0], func(f *Fit) bool { return f != nil && f.Loss <= fit.Loss }) {
			s.Followed = model.Largest(mostFollowed)
		}
	}
	p.fits[step.Fold][step.place], s.last = &fit, &step
	if !s.Open || step.Fold == s.Folds {
		return
	}
	// The first fold scouts the range alone. Once all have followed, their mean has the last word.
	folds := p.fits[:s.Folds]
	if !slices.ContainsFunc(folds[1:], begun) {
		folds = folds[:1]
	}
	switch {
	case slices.ContainsFunc(folds, unfinished):
	case s.walk != nil:
		s.extendWalk(p, folds)
	default:
		s.extendDown(p, folds)
	}
}

const mostFollowed = 7

// Rough reports whether the fits are spared their proofs.
func (s *Search) Rough() bool { return s.walk != nil && s.walk.accuracy > 0 }

// Done estimates the share of the fits that have been made.
func (s *Search) Done() float64 {
	made, all := 0, 1
	for _, p := range s.paths {
		length := len(p.values)
		if scouting := s.Open && !slices.ContainsFunc(p.fits[1:], begun); scouting && s.walk != nil {
			length = max(length+1, 2*s.walk.reach+2)
		} else if scouting {
			length = max(length, s.grid().least*len(s.grid().steps))
		}
		for _, fits := range p.fits {
			all += length
			for _, fit := range fits {
				made += one(fit != nil)
			}
		}
	}
	return float64(made) / float64(all)
}
