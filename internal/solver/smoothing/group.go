package smoothing

import (
	"slices"

	"localsgd/collective"
	"localsgd/internal/data/load"
	"localsgd/internal/objective"
	"localsgd/internal/sys/cluster"
	"localsgd/kernels/matrix"
	"localsgd/kernels/rows"
)

// A group is some curves that take a Newton step together, while the others keep their weights. All the schema's
// features take part too, or in a wide model just the curves' own lines. Most models have one group.
//
// An unknown is a place in the group's [matrix.Hessian]: output by output, each with its intercept last.
type group struct {
	*matrix.Matrix
	shard *rows.Shard
	// features has the search's number for each of the shard's. The first few are lines, and curve k's begin at starts[k].
	features []int
	lines    int
	curves   []*curve
	starts   []int
	// hessian is the last one, which for a quadratic loss is the only one.
	hessian []float64
}

func (s *search) formGroups() {
	g, size := &group{}, 0
	for k := range s.curves {
		c := &s.curves[k]
		if size += c.Size() * s.outputs; size > widestGroup && g.curves != nil {
			s.groups, g, size = append(s.groups, g), &group{}, c.Size()*s.outputs
		}
		if c.Curve != nil {
			g.curves = append(g.curves, c)
		}
	}
	s.groups = append(s.groups, g)
	for _, g := range s.groups {
		s.fill(g)
	}
}

// fill stores the rows of a group.
func (s *search) fill(g *group) {
	for feature := 0; feature < s.Schema.Features && !s.wide; feature++ {
		g.features = append(g.features, feature)
	}
	for k := 0; k < len(g.curves) && s.wide; k++ {
		g.features = append(g.features, g.curves[k].line)
	}
	g.lines = len(g.features)
	for _, c := range g.curves {
		g.starts = append(g.starts, len(g.features))
		for k := range c.Size() {
			g.features = append(g.features, c.first+k)
		}
	}
	g.shard = s.newShard(s.Rows, len(g.features), func(r *load.SampledRow, index []uint32, values []float64) ([]uint32, []float64) {
		if !s.wide {
			index, values = append(index, r.Index...), append(values, r.Values...)
		}
		for k := 0; k < g.lines && s.wide; k++ {
			if at, found := slices.BinarySearch(r.Index, uint32(g.features[k])); found {
				index, values = append(index, uint32(k)), append(values, r.Values[at])
			}
		}
		for k, c := range g.curves {
			index, values = c.basis.Append(index, values, uint32(g.starts[k]), r.Numbers[c.column])
		}
		return index, values
	})
	g.Matrix = matrix.New(g.shard.Layout(), s.outputs, s.Tier)
}

func (g *group) unknown(feature, output int) int { return output*(g.Features+1) + feature }

// eachWeight visits them by their place in a Hessian, in a vector of package matrix, and among the search's.
func (g *group) eachWeight(visit func(unknown, index, weight int)) {
	for k, feature := range g.features {
		for output := range g.Outputs {
			visit(g.unknown(k, output), g.Index(k, output), feature*g.Outputs+output)
		}
	}
}

func (g *group) allRows() matrix.Block { return matrix.Block{Shard: g.shard, End: g.shard.Len()} }

// gradient is that of the losses, by unknown.
func (s *search) gradient(g *group) []float64 {
	block := g.allRows()
	gradient, factors, vector := make([]float64, g.Unknowns()), make([]float64, s.outputs*block.Width()), make([]float64, g.Len)
	for at, slope := range s.slopes {
		factors[at%s.outputs*block.Width()+at/s.outputs] = slope
		gradient[g.unknown(g.Features, at%s.outputs)] += slope
	}
	g.AddTransposed(vector, block, factors)
	g.eachWeight(func(unknown, index, _ int) { gradient[unknown] = vector[index] })
	return gradient
}

// formHessian sets the upper triangle of that of the losses.
func (s *search) formHessian(g *group) {
	if g.hessian != nil && s.Loss.Quadratic() {
		return
	}
	const rowsAThread = 1024
	threads := max(1, min(s.Threads, len(s.Rows)/rowsAThread))
	g.hessian = objective.SumHessians(collective.Solo(), g.Matrix, threads, func(h *matrix.Hessian, thread int) {
		for i, end := cluster.Share(len(s.Rows), thread, threads); i < end; i++ {
			h.AddRow(g.shard, i, s.curvatures[i], s.probabilities[i*s.outputs:][:s.outputs])
		}
	})
}
