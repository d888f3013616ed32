package scale

import (
	"localsgd/collective"
	"localsgd/internal/data/load/packed"
	"localsgd/internal/data/schema"
	"localsgd/internal/sys/scatter"
	"localsgd/internal/sys/subset"
)

// wideFactors are those factors of wide data that are not 1.
type wideFactors struct {
	*Numbers
	features int
	// here has the features whose factors this rank can apply, and values their factors.
	here   *subset.Set
	values []float64
	// complete says that here has them all.
	complete bool
}

// setFactors gives a transform a factor for each column.
func (stats *Stats) setFactors(t *Transform, factor func(column int) float64) {
	numbers := stats.numbers(1, factor)
	if !stats.wide {
		t.Factor = numbers.whole
		return
	}
	count := float64(len(numbers.atHomes.Features))
	if stats.combine(collective.Sum, &count); count == 0 {
		return
	}
	t.wide = &wideFactors{Numbers: numbers, features: stats.allFeatures, complete: stats.ranks == 1 || count <= float64(WideFeatures)}
	if t.wide.complete {
		all := numbers.atHomes.Gathered(stats.comm)
		t.wide.here, t.wide.values = subset.Of(all.Features), all.Values
	}
}

// Fetches reports whether [Transform.Prepare] has anything to do.
func (t *Transform) Fetches() bool { return t.wide != nil && !t.wide.complete }

// Prepare must come before [Transform.ApplySparse] is given some rows. It fetches their factors if the
// data is wide, in place of those of the rows before. All ranks call it together.
func (t *Transform) Prepare(comm collective.Comm, eachRow func(visit func(packed.Row))) {
	if !t.Fetches() {
		return
	}
	f := t.wide
	f.here = subset.New(f.features)
	f.here.Add(t.Centred...)
	eachRow(func(r packed.Row) { addFeatures(f.here, r) })
	f.here.Number()
	f.values = f.Of(comm, f.here.Members())
}

func (f *wideFactors) apply(index []uint32, values []float64) {
	for k, feature := range index {
		if f.here.Has(feature) {
			values[k] *= f.values[f.here.Place(feature)]
		}
	}
}

// Split gives the part of a transform that can be applied to rows as they are read, and the part that must be prepared for them.
func (t Transform) Split() (early, late *Transform) {
	late, t.wide = &Transform{wide: t.wide}, nil
	return &t, late
}

// Rescales reports whether some factor may not be 1.
func (t *Transform) Rescales() bool { return t.Factor != nil || t.wide != nil }

// eachFactor visits the weights of each of this rank's features with its factor. All ranks call it together.
func (t *Transform) eachFactor(comm collective.Comm, weights scatter.Table, visit func(weights []float64, factor float64)) {
	if !t.Rescales() {
		return
	}
	for i, factor := range t.numbers().Of(comm, weights.Features) {
		visit(weights.At(i), factor)
	}
}

// Scales lists the factors for a model to keep, or is nil if there are none. Where they are too many for its description,
// it lists those of the centred columns: the common ones, which alone are divided by a spread. All ranks call it together.
func (o *Options) Scales(comm collective.Comm, t *Transform, features int) *schema.Scales {
	const most = 1 << 14
	if t.Scaling == None {
		return nil
	}
	scales := &schema.Scales{Partial: t.wide != nil && !t.wide.complete}
	for feature := 0; feature < features && !scales.Partial; feature++ {
		factor, kept := o.kept(feature) // wide data has none for a feature that its rows lack
		if !kept {
			factor = t.factorHere(uint32(feature))
		}
		if factor != 1 {
			scales.Features, scales.Factors = append(scales.Features, uint32(feature)), append(scales.Factors, factor)
		}
		scales.Partial = len(scales.Features) > max(most, len(t.Centred))
	}
	if scales.Partial {
		scales.Features, scales.Factors = append([]uint32{}, t.Centred...), t.numbers().Of(comm, t.Centred)
	}
	return scales
}

func (t *Transform) factorHere(feature uint32) float64 {
	switch {
	case t.Factor != nil:
		return t.Factor[feature]
	case t.wide != nil && t.wide.here.Has(feature):
		return t.wide.values[t.wide.here.Place(feature)]
	}
	return 1
}

func (t *Transform) numbers() *Numbers {
	if t.wide != nil {
		return t.wide.Numbers
	}
	return &Numbers{whole: t.Factor, absent: 1}
}
