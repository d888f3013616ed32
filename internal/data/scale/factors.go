package scale

import (
	"localsgd/collective"
	"localsgd/internal/data/load/packed"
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

// Prepare must come before [Transform.ApplySparse] is given some rows. It fetches their factors if the
// data is wide, in place of those of the rows before. All ranks call it together.
func (t *Transform) Prepare(comm collective.Comm, eachRow func(visit func(packed.Row))) {
	f := t.wide
	if f == nil || f.complete {
		return
	}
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
	numbers := &Numbers{whole: t.Factor}
	if t.wide != nil {
		numbers = t.wide.Numbers
	}
	for i, factor := range numbers.Of(comm, weights.Features) {
		visit(weights.At(i), factor)
	}
}
