package inference

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/data/schema"
	"localsgd/kernels/rows"
)

// design is what the rows say of the features, whatever the labels. The intercept counts as the last feature.
type design struct {
	categoricals []categorical
	slopes       []slopes
	// independence has the features in the order in which they are preferred.
	independence *cholesky
	// dependent marks the features that are combinations of preferred ones.
	dependent []bool
}

// categorical is a column whose features [first, end) are its levels.
type categorical struct {
	name                  string
	first, end, reference int
	// incomplete says that some rows have none of the levels, and so form one more.
	incomplete bool
}

// examine finds the reference levels and the collinear features. The Hessian would not serve,
// since rows that the model is sure of drop out of it.
func (a *analysis) examine() (d design) {
	// Sums of many like terms round one way, and values of 32 bits were rounded before they were centred.
	tolerance, leastShare := max(1e-12, min(1e-10, 1e-16*a.rows)), 1e-9
	if a.Shards[0].Layout().Precision == rows.Float32 {
		tolerance, leastShare = 1e-9, 1e-6
	}
	gram, intercept := a.gramMatrix, a.width-1
	d.categoricals = a.listCategoricals(leastShare, a.mean)
	var order, references []int
	if a.Intercept {
		order = append(order, intercept)
	}
	for _, c := range d.categoricals {
		references = append(references, c.reference)
	}
	d.slopes = a.listSlopes(d.categoricals)
	for _, s := range d.slopes {
		references = append(references, s.reference)
	}
	slices.Sort(references)
	for feature := range intercept {
		if _, found := slices.BinarySearch(references, feature); !found {
			order = append(order, feature)
		}
	}
	d.independence = factorise(a.width, append(order, references...), tolerance, func(i, j int) float64 { return gram[i*a.width+j] })
	d.dependent = make([]bool, a.width)
	for row, feature := range d.independence.unknowns {
		d.dependent[feature] = d.independence.Dropped[row]
	}
	return d
}

// listCategoricals takes for a reference the first level in sort order that any row has, as R and statsmodels do.
func (a *analysis) listCategoricals(leastShare float64, share func(feature int) float64) (list []categorical) {
	if a.Schema.Table == nil {
		return nil
	}
	for first, column := range a.Schema.Table.Spans() {
		list = append(list, listCycles(column, first+1, leastShare, share)...)
		if column.Role != schema.RoleText {
			continue
		}
		c, covered := categorical{name: column.Name, first: first, end: first + column.Width(), reference: -1}, 0.0
		for feature := c.first; feature < c.end; feature++ {
			covered += share(feature)
			level, names := feature-c.first, column.Categories
			sooner := c.reference < 0 || level < len(names) && schema.CompareCategories(names[level], names[c.reference-c.first]) < 0
			if sooner && share(feature) > leastShare {
				c.reference = feature
			}
		}
		if c.incomplete = 1-covered > leastShare; c.reference >= 0 {
			list = append(list, c)
		}
	}
	return list
}

// listCycles has the hours, weekdays and months of a date, whose features start at first. Where some rows have
// none of a cycle's levels, those rows are the reference already.
func listCycles(column *schema.Column, first int, leastShare float64, share func(feature int) float64) (list []categorical) {
	for cycle, levels := range column.Calendar.Levels() {
		c, covered := categorical{name: column.CycleName(schema.Cycle(cycle)), first: first, end: first + len(levels)}, 0.0
		for feature := c.end - 1; feature >= c.first; feature-- {
			if covered += share(feature); share(feature) > leastShare {
				c.reference = feature
			}
		}
		if first = c.end; 1-covered <= leastShare {
			list = append(list, c)
		}
	}
	return list
}

// mean is a feature's, in the user's units.
func (a *analysis) mean(feature int) float64 {
	return a.gramMatrix[feature*a.width+a.width-1]/a.factor(feature) + a.Transform.Centre(feature)
}

func (a *analysis) factor(feature int) float64 {
	if a.Transform.Factor == nil {
		return 1
	}
	return a.Transform.Factor[feature]
}

// freeUnknowns leaves out those that change nothing which the objective sees. Softmax sees only the
// differences between classes, and a penalty sees every weight.
func (a *analysis) freeUnknowns() (free []int) {
	outputs := a.Loss.Outputs()
	for output := range outputs {
		for _, feature := range a.independence.unknowns {
			penalised := a.L2 > 0 && feature < a.width-1
			if penalised || !a.dependent[feature] && (outputs == 1 || output > 0) {
				free = append(free, output*a.width+feature)
			}
		}
	}
	return free
}

// identify moves an unpenalised model's weight from the unknowns that are not free to those
// that are. No prediction for a training row changes.
func (a *analysis) identify(model []float64) []float64 {
	if a.L2 > 0 {
		return model
	}
	c, outputs := a.independence, a.Loss.Outputs()
	for row, feature := range c.unknowns {
		if !c.Dropped[row] {
			continue
		}
		weights := model[feature*outputs:][:outputs]
		for i, share := range c.Combination(row) {
			if share != 0 {
				floats.AddScaled(model[c.unknowns[i]*outputs:][:outputs], share*c.Scale[i]/c.Scale[row], weights)
			}
		}
		clear(weights)
	}
	for classes := range slices.Chunk(model, outputs) {
		if outputs > 1 {
			floats.AddConst(-classes[0], classes)
		}
	}
	return model
}

// partners lists the features, other than the intercept, that a dependent one is a combination of.
func (a *analysis) partners(feature int) (partners []int) {
	const negligible = 1e-4
	c := a.independence
	for i, share := range c.Combination(slices.Index(c.unknowns, feature)) {
		if math.Abs(share) > negligible && c.unknowns[i] < a.width-1 {
			partners = append(partners, c.unknowns[i])
		}
	}
	return partners
}
