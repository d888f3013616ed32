package modelfile

import (
	"cmp"
	"math"
	"slices"

	"localsgd/internal/data/schema"
)

// Figures measure a model on labelled rows, in constant memory. Rows count by their weights.
type Figures struct {
	// Rows is the number of rows that were added.
	Rows int64

	model                          *Model
	loss                           func(scores []float64, label float64) float64
	weight, losses, right, squares float64
	ranking                        ranking
}

// NewFigures starts with no rows. It is given the value of the model's loss.
func (m *Model) NewFigures(loss func(scores []float64, label float64) float64) *Figures {
	return &Figures{model: m, loss: loss}
}

// Outcome is how a model has fared on one row.
type Outcome struct {
	Weight, Loss float64
	// Score is the error of a regression, or what ranks the rows of two classes.
	Score float64
	// Class is the true one, and Right says that it is predicted.
	Class int
	Right bool
}

// Add counts a row, given its scores and the stored form of its label.
func (f *Figures) Add(scores []float64, target, weight float64) {
	f.Count(f.Judge(scores, target, weight))
}

// Judge is the part of [Figures.Add] that may be called from many goroutines.
func (f *Figures) Judge(scores []float64, target, weight float64) Outcome {
	m := f.model
	o := Outcome{Weight: weight, Loss: f.loss(scores, target), Score: scores[0]}
	if m.Task == schema.Regression {
		o.Score = m.Link.Mean(scores[0]) - target
		return o
	}
	o.Class = m.Schema.Class(target)
	o.Right = m.Class(scores) == o.Class
	if len(scores) == 2 {
		o.Score = scores[1] - scores[0]
	}
	return o
}

// Count is the rest of [Figures.Add].
func (f *Figures) Count(o Outcome) {
	if o.Weight == 0 {
		return
	}
	f.Rows, f.weight, f.losses = f.Rows+1, f.weight+o.Weight, f.losses+o.Weight*o.Loss
	if f.model.Task == schema.Regression {
		f.squares += o.Weight * o.Score * o.Score
	}
	if o.Right {
		f.right += o.Weight
	}
	if len(f.model.Labels) == 2 {
		f.ranking.add(o.Score, o.Class, o.Weight)
	}
}

// Loss is the mean loss, without the penalty.
func (f *Figures) Loss() float64 { return f.losses / f.weight }

// Accuracy is the share of rows whose class is predicted.
func (f *Figures) Accuracy() float64 { return f.right / f.weight }

// RMSE is the root of the mean squared error of a regression.
func (f *Figures) RMSE() float64 { return math.Sqrt(f.squares / f.weight) }

// AUC is the chance that a positive row scores above a negative one, with ties counted
// as half. It is NaN unless there are two classes, and rows of both.
func (f *Figures) AUC() float64 { return f.ranking.area() }

// ranking holds the scores. Up to its capacity it is exact. Beyond, neighbouring scores are
// pooled into groups of about one part in 2^16 of the weight, and then count as ties.
type ranking struct {
	groups []group
	total  float64
}

type group struct {
	score  float64
	weight [2]float64 // of the negative and the positive rows
}

func (g *group) size() float64 { return g.weight[0] + g.weight[1] }

const rankingCapacity = 1 << 19

func (r *ranking) add(score float64, class int, weight float64) {
	if len(r.groups) == rankingCapacity {
		r.pool(8 * r.total / rankingCapacity)
	}
	g := group{score: score}
	g.weight[class] = weight
	r.groups, r.total = append(r.groups, g), r.total+weight
}

// pool sorts the groups, and joins those that tie or together weigh no more than largest.
func (r *ranking) pool(largest float64) {
	slices.SortFunc(r.groups, func(a, b group) int { return cmp.Compare(a.score, b.score) })
	// Ties come first, so that a score that many rows share stays as it is for later rows to tie with.
	r.join(0)
	r.join(largest)
}

func (r *ranking) join(largest float64) {
	pooled := r.groups[:0]
	for _, g := range r.groups {
		last := len(pooled) - 1
		if last < 0 || g.score != pooled[last].score && pooled[last].size()+g.size() > largest {
			pooled = append(pooled, g)
			continue
		}
		p := &pooled[last]
		p.score += (g.score - p.score) * g.size() / (p.size() + g.size())
		p.weight[0], p.weight[1] = p.weight[0]+g.weight[0], p.weight[1]+g.weight[1]
	}
	r.groups = pooled
}

func (r *ranking) area() float64 {
	r.pool(0)
	var negative, positive, above float64
	for _, g := range r.groups {
		above += g.weight[1] * (negative + g.weight[0]/2)
		negative, positive = negative+g.weight[0], positive+g.weight[1]
	}
	return above / (negative * positive)
}
