package theory

import (
	"fmt"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/objective"
)

// Heterogeneity says how far the workers' own objectives F_p pull away from the common optimum.
type Heterogeneity struct {
	// Zeta2 is the mean of |grad F_p|^2 there, with each worker weighted by its rows, and Largest the most that one has.
	Zeta2   Figure `json:"zeta2"`
	Largest Figure `json:"zeta2_largest"`
	// Random is the mean of Zeta2 over all ways to deal the rows to shards of these sizes.
	Random Figure `json:"zeta2_random"`
}

// Heterogeneity takes each shard for a worker's, and makes one pass. All ranks call it together.
func (o Objective) Heterogeneity(c *Constants) *Heterogeneity {
	engine := objective.NewEngine(objective.Spec(o))
	gradient, sums, largest := make([]float64, engine.Size), make([]float64, 3), []float64{0}
	for i, rows := range o.Shards {
		clear(gradient)
		engine.Run(objective.Pass{Shards: o.Shards[i : i+1], Model: c.Optimum, Product: gradient, Visit: func(r *objective.Row) {
			o.Loss.Gradient(r.Scores, r.Label)
			floats.Scale(r.Weight/float64(rows.Len()), r.Scores)
		}})
		engine.Project(gradient)
		floats.AddScaled(gradient[:engine.Penalised], o.L2, c.Optimum[:engine.Penalised])
		square := floats.Dot(gradient, gradient)
		floats.Add(sums, []float64{float64(rows.Len()) * square, float64(rows.Len()), 1})
		largest[0] = max(largest[0], square)
	}
	o.Comm.Allreduce(sums, collective.Sum)
	o.Comm.Allreduce(largest, collective.Max)
	rows, workers := sums[1], sums[2]
	// The mean of n_p of the n rows has the variance sigma^2 (n - n_p) / (n_p (n - 1)).
	return &Heterogeneity{
		Zeta2: Figure(sums[0] / rows), Largest: Figure(largest[0]), Random: Figure(c.Noise * (workers - 1) / max(1, rows-1)),
	}
}

// AddShards also withdraws the assumption of unbiased samples, if the shards differ far more than by chance.
func (a *Advice) AddShards(h *Heterogeneity) {
	const beyondChance = 10
	a.Shards = h
	for i := range a.Assumptions {
		if assumption := &a.Assumptions[i]; assumption.Name == "A3" && h.Random > 0 && h.Zeta2 > beyondChance*h.Random {
			assumption.Standing = Fails
			assumption.Note = fmt.Sprintf("zeta^2 is %.0f times that of random shards, so rounds of more than one step have a bias "+
				"that the bounds leave out", float64(h.Zeta2/h.Random))
		}
	}
}
