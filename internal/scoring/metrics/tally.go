package metrics

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/data/schema"
	"localsgd/internal/objective/loss"
)

// Tally keeps what the figures need of some rows.
type Tally struct {
	loss *loss.Loss
	rows []row
	// logOdds holds each class's against the rest, row after row, for 3 to MaxClasses classes.
	logOdds []float64
}

type row struct {
	// score orders the rows. With two classes it is the second's against the first, and
	// with more it is the largest probability.
	score float64
	// target is the label as package kernels has it.
	target, weight, loss float64
	// offset is the part of a single score that no model changes.
	offset    float64
	predicted int32
}

// NewTally starts with some rows of weight 0, for [Tally.Set].
func NewTally(loss *loss.Loss, rows int) *Tally {
	t := &Tally{loss: loss, rows: make([]row, rows)}
	t.logOdds = make([]float64, rows*rankedClasses(loss))
	return t
}

func classesOf(loss *loss.Loss) int {
	if loss.Task == schema.Regression {
		return 0
	}
	return max(2, loss.Outputs())
}

// rankedClasses is the number of classes that each need a ranking of their own.
func rankedClasses(loss *loss.Loss) int {
	if classes := classesOf(loss); classes > 2 && classes <= MaxClasses {
		return classes
	}
	return 0
}

// Add appends a row; see [Tally.Set].
func (t *Tally) Add(scores []float64, target, weight, offset float64) {
	t.rows, t.logOdds = append(t.rows, row{}), append(t.logOdds, scores[:rankedClasses(t.loss)]...)
	t.Set(len(t.rows)-1, scores, target, weight, offset)
}

// Set stores row i, whose scores include its offset, and overwrites the scores. Threads may
// set different rows.
func (t *Tally) Set(i int, scores []float64, target, weight, offset float64) {
	r := &t.rows[i]
	*r = row{score: scores[0], target: target, weight: weight, loss: t.loss.Value(scores, target), offset: offset}
	if len(scores) == 2 {
		r.score = scores[1] - scores[0]
	}
	if len(scores) <= 2 {
		return
	}
	top := floats.MaxIdx(scores)
	highest, ranked := scores[top], rankedClasses(t.loss)
	logOdds := t.logOdds[i*ranked:][:ranked]
	copy(logOdds, scores)
	for k := range scores {
		scores[k] = math.Exp(scores[k] - highest)
	}
	// The rest are summed apart, so that rows of which the model is very sure do not all tie.
	scores[top] = 0
	rest := 0.0
	for _, share := range scores { // floats.Sum rounds by the slice's address, and equal rows must tie
		rest += share
	}
	r.score, r.predicted = 1/(1+rest), int32(top)
	for k := range logOdds {
		others := rest
		if k != top {
			others = 1 + (rest - scores[k])
		}
		logOdds[k] -= highest + math.Log(others)
	}
}

// tallies are all of one rank's rows.
type tallies []*Tally

// all yields the rows that weigh anything, with their classes' log-odds.
func (ts tallies) all(yield func(*row, []float64) bool) {
	for _, t := range ts {
		ranked := rankedClasses(t.loss)
		for i := range t.rows {
			if t.rows[i].weight > 0 && !yield(&t.rows[i], t.logOdds[i*ranked:][:ranked]) {
				return
			}
		}
	}
}

// points gives each row a score, and the share of its weight that is positive.
func (ts tallies) points(of func(r *row, logOdds []float64) (score, share float64)) (points []Point) {
	rows := 0
	for _, t := range ts {
		rows += len(t.rows)
	}
	points = slices.Grow(points, rows)
	for r, logOdds := range ts.all {
		score, share := of(r, logOdds)
		points = append(points, Point{score, r.weight * share, r.weight * (1 - share)})
	}
	return points
}
