package run

import (
	"fmt"
	"hash/crc32"
	"slices"

	"localsgd/internal/data/load"
	"localsgd/internal/data/scale"
	"localsgd/internal/data/schema"
	"localsgd/internal/objective/loss"
	"localsgd/internal/scoring/modelfile"
	"localsgd/internal/solver"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/pages"
	"localsgd/internal/sys/scatter"
)

// This file reads the model of --init. A rank keeps only the features whose home it is, and
// all ranks call its methods together.

func (j *Job) isHome(feature uint32) bool {
	return scatter.Home(feature, j.comm.Size()) == j.comm.Rank()
}

func tableOf(m *modelfile.Model) scatter.Table {
	return scatter.Table{Width: m.Outputs(), Features: m.Held(), Values: m.Weights[:len(m.Weights)-m.Outputs()]}
}

// loadInitial reads --init, whose loss is the default and whose schema the data must follow.
func (j *Job) loadInitial() (initial *modelfile.Model, checksum string, err error) {
	c := j.Config
	initial, err = loadPart(c.Init, j.isHome)
	if err := cluster.Agree(j.comm, err); err != nil {
		return nil, "", err
	}
	if c.Loss == "auto" {
		c.Loss = initial.Loss
	} else if c.Loss == loss.CrossEntropy && initial.Task != schema.Regression {
		c.Loss = loss.Default(initial.Task)
	}
	if err := j.continueResponse(initial); err != nil {
		return nil, "", err
	}
	checksum = j.checksumOf(initial)
	if c.NoIntercept {
		clear(initial.Intercepts())
	}
	return initial, checksum, nil
}

// keepUnits has an anchor apply in the units of the model that it holds on to, unless --scale asks for others.
func (j *Job) keepUnits(options *load.Options, initial *modelfile.Model) {
	c := j.Config
	if c.Anchor > 0 && c.DataRules == 0 && (options.Scale == scale.Auto || options.Scale == initial.Scale) {
		options.Scale, options.Scales = initial.Scale, initial.Scales
	}
}

// checksumOf is that of all the weights, feature by feature, and then the intercepts. Checkpoints store it.
func (j *Job) checksumOf(m *modelfile.Model) string {
	const stretch = 1 << 18
	sum, outputs := crc32.NewIEEE(), m.Outputs()
	_ = tableOf(m).Stream(j.comm, func(read scatter.Reader) error {
		buffer := make([]float64, min(m.Features, stretch/outputs)*outputs)
		for first := 0; first < m.Features; first += stretch / outputs {
			weights := buffer[:min(len(buffer), (m.Features-first)*outputs)]
			read(weights, first, scatter.AllNumbers)
			sum.Write(pages.Bytes(weights))
		}
		sum.Write(pages.Bytes(m.Intercepts()))
		return nil
	})
	return fmt.Sprintf("%08x", cluster.FromRoot(j.comm, sum.Sum32()))
}

// startFrom gives the model of --init in the data's features and units.
func (j *Job) startFrom(initial *modelfile.Model, data *load.Data) *solver.Weights {
	c, start := j.Config, &solver.Weights{Table: j.widen(initial, &data.Schema), Intercepts: slices.Clone(initial.Intercepts())}
	data.Transform.FromUser(j.comm, start.Table, start.Intercepts)
	if l2 := j.l2(data); initial.L2 != l2 && c.CrossValidation() == nil && c.Anchor == 0 { // an anchor takes the penalty's place
		data.Notes = append(data.Notes,
			fmt.Sprintf("%s was trained with --l2 %g, and this run has %g; give --l2 %[2]g to keep its penalty", c.Init, initial.L2, l2))
	}
	if c.Anchor > 0 && initial.Scales == nil && initial.Scale != scale.None {
		data.Notes = append(data.Notes, c.Init+" is from an earlier release, and holds no scales; the anchor applies in those of this data")
	}
	return start
}

// widen gives a model's weights for a schema that grew from its own. They give the same scores.
func (j *Job) widen(m *modelfile.Model, grown *schema.Schema) scatter.Table {
	if m.Table == nil { // new features follow the old
		return tableOf(m)
	}
	widened := scatter.Table{Width: m.Outputs()}
	var origins []uint32
	for feature, origin := range m.Origins(grown) {
		if origin >= 0 && j.isHome(uint32(feature)) {
			widened.Features, origins = append(widened.Features, uint32(feature)), append(origins, uint32(origin))
		}
	}
	widened.Values = tableOf(m).Fetch(j.comm, origins, 0)
	return widened
}

// wholeStart is the first model or nil, for work in which every rank holds all the weights.
func (j *Job) wholeStart(task *Task) []float64 {
	if start := task.Dataset.Start; start != nil {
		return start.Whole(j.comm, task.Meta.Features)
	}
	return task.start
}
