package run

import (
	"fmt"
	"slices"

	"localsgd/internal/data/scale"
	"localsgd/internal/objective/loss"

	"localsgd/internal/data/schema"
	"localsgd/internal/report/format"
	"localsgd/internal/run/settings"
	"localsgd/internal/scoring/modelfile"
	"localsgd/internal/sys/memory"
	"localsgd/internal/theory"
	"localsgd/internal/theory/synthetic"
)

// checkSyntheticMemory checks the room for some workers, shared among some ranks.
func (j *Job) checkSyntheticMemory(workers, ranks int) error {
	const runVectors = 8
	footprint := memory.Footprint{
		WorkerVectors: synthetic.WorkerVectors, RankVectors: runVectors + synthetic.PopulationVectors, WorkerBytes: 1 << 10,
	}
	need := footprint.Need(float64(j.Config.Dim), 1, 0, workers, ranks)
	need.What = fmt.Sprintf("a model of --dim %d", j.Config.Dim)
	return j.checkMemory(need, ranks)
}

func (j *Job) syntheticTask() (*Task, error) {
	c := j.Config
	if err := j.checkSyntheticMemory(c.Workers, j.comm.Size()); err != nil {
		return nil, err
	}
	kind, name, l2 := synthetic.Kind(c.Synthetic), c.SyntheticLoss(), settings.Number(c.L2)
	population := synthetic.New(synthetic.Spec{
		Kind: kind, Variances: synthetic.PowerLaw(c.Dim, *c.Spectrum), Truth: slices.Repeat([]float64{*c.Optimum}, c.Dim),
		Noise: *c.Noise, L2: l2,
	})
	var start []float64
	if *c.Optimum == 0 {
		// A start that is given is not one that the model is expected to beat.
		start = population.Optimum
	}

	meta := modelfile.Meta{
		Loss: name, L2: l2, Scale: scale.None, Schema: schema.Schema{Task: loss.TaskOf(name), Features: c.Dim, FirstIndex: 1},
	}
	about := fmt.Sprintf("synthetic %s: %s, spectrum %g, optimum %g", kind, format.Counted(c.Dim, "feature"), *c.Spectrum, *c.Optimum)
	if kind == synthetic.Logistic {
		meta.Labels = []schema.Label{{Number: -1}, {Number: 1}}
	} else {
		about += fmt.Sprintf(", noise %g", *c.Noise)
	}
	return &Task{
		Problem: synthetic.NewProblem(j.comm, population, synthetic.Team{Workers: c.Workers, Batch: c.Batch, Seed: uint64(*c.Seed)}),
		About:   about, size: c.Dim, fileBytes: 8 * c.Dim, Kernel: "synthetic", Meta: meta, population: population, start: start,
		constants: func() (*theory.Constants, error) { return theory.Of(population), nil },
	}, nil
}
