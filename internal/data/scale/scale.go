// Package scale measures the features of the training rows, and chooses the units in which the
// penalty applies to them. A model is trained in those units and saved in the user's.
package scale

import (
	"math"

	"localsgd/internal/data/load/packed"
	"localsgd/internal/data/schema"
)

// Scaling says how columns are rescaled.
type Scaling = schema.Scaling

// The scalings.
const (
	// Auto leaves comparable columns alone, and otherwise acts as Robust.
	Auto     Scaling = "auto"
	None     Scaling = "none"
	MaxAbs   Scaling = "maxabs"
	Standard Scaling = "standard"
	// Spread standardises the columns that most rows have, and divides the
	// others by their typical non-zero, so that a rare indicator stays a 1.
	Spread Scaling = "spread"
	// Robust is Spread, except that a few outliers do not set a column's centre and spread.
	Robust Scaling = "robust"
)

// Options says how columns are to be rescaled. All ranks call its methods together.
type Options struct {
	Scaling Scaling
	// Intercept says that the model has one, which is what makes centring harmless.
	Intercept bool
	// Centre asks for centring even where no column is rescaled.
	Centre bool
	// Packed says that the rows are wide indicators or counts, which take half the room or less unless they are centred.
	Packed bool
	Rules  schema.Rules
	// Kept, if not nil, gives the factors that an earlier model's features keep.
	Kept func(feature int) (factor float64, known bool)
	// Note hears what the user should be told.
	Note func(format string, args ...any)
}

// resolve settles Auto. It records Robust only if that differs from Spread.
func (o *Options) resolve(stats *Stats) Scaling {
	if o.Scaling != Auto && o.Scaling != "" {
		return o.Scaling
	}
	if stats.alike == nil {
		stats.alike = new(stats.comparable() && (o.Rules.NoSpreadTests || !stats.lowVariance()))
	}
	switch {
	case *stats.alike:
		return None
	case len(stats.bulks) > 0:
		return Robust
	default:
		return Spread
	}
}

// centres reports whether columns are to be centred. With a free intercept that
// leaves the objective as it is, and often halves the steps.
func (o *Options) centres(scaling Scaling) bool {
	return o.Intercept && (o.Centre || scaling == Standard || scaling == Spread || scaling == Robust)
}

// Shift finds the columns, such as timestamps, whose spread is lost
// beside their mean. If there are any the input must be read again, with the
// returned transform applied before the values are rounded.
func (o *Options) Shift(stats *Stats) *Transform {
	const farOff = 1 << 10
	if !o.centres(None) && !o.centres(o.resolve(stats)) { // the first spares a pass over the columns
		return nil
	}
	var shift *Transform
	for column := range stats.sum {
		mean, deviation := math.Abs(stats.mean(column)), stats.deviation(column)
		// A column of ones is constant, and no reason to read twice.
		if mean > farOff*deviation && (mean > farOff || deviation > constantSpread*mean) {
			if shift == nil {
				shift = &Transform{}
			}
			shift.addCentre(stats.feature(column), RoundSum(stats.mean(column)))
		}
	}
	return shift
}

// RoundSum rounds away the last bits of a sum, which depend on the number of ranks.
func RoundSum(x float64) float64 {
	fraction, exponent := math.Frexp(x)
	return math.Ldexp(float64(float32(fraction)), exponent)
}

// Choose returns the transform that the measured rows still need.
// Sparse data stays sparse: only columns that most rows have are centred.
func (o *Options) Choose(stats *Stats, sparse bool) (t Transform) {
	scaling := o.resolve(stats)
	t.Scaling = scaling
	o.setFactors(&t, stats)
	switch {
	case scaling == None:
	case o.Kept != nil:
		o.Note("the columns keep the scales of the model of --init, and the anchor applies in those")
	case o.Scaling != scaling:
		o.Note("the columns differ widely in spread, or are too large or small for the penalty, so each is divided by its spread; " +
			"--l2 applies to the rescaled weights, and the saved model is in the original units (--scale none turns this off)")
	default:
		o.Note("the columns are rescaled (%s); --l2 applies to the rescaled weights, and the saved model is in the original units", scaling)
	}
	if o.Packed && scaling == None && !stats.anyFarFromZero() {
		return t
	}
	for column := range stats.sum {
		if o.centres(scaling) && (!sparse || stats.common(column)) {
			t.addCentre(stats.feature(column), RoundSum(stats.centre(column)))
		}
	}
	return t
}

// anyFarFromZero reports whether most of some common quantity's square is its mean's, as with ages in years.
func (stats *Stats) anyFarFromZero() bool {
	const far = 2
	for column := range stats.sum {
		if stats.common(column) && !stats.indicator(column) && math.Abs(stats.mean(column)) > far*stats.deviation(column) {
			return true
		}
	}
	return false
}

func (o *Options) setFactors(t *Transform, stats *Stats) {
	if t.Scaling == None {
		return
	}
	stats.setFactors(t, func(column int) float64 {
		if factor, kept := o.kept(stats.feature(column)); kept {
			return factor
		}
		if divisor := stats.divisor(column, t.Scaling, o.centres(t.Scaling)); divisor > 0 {
			return 1 / RoundSum(divisor)
		}
		return 1
	})
}

func (o *Options) kept(feature int) (factor float64, known bool) {
	if o.Kept == nil {
		return 1, false
	}
	return o.Kept(feature)
}

// Restore completes a transform that was read from a checkpoint, which lacks the factors of wide data.
func (o Options) Restore(t Transform, staged *packed.Stage, stats *Stats) Transform {
	if stats.wide && t.Factor == nil {
		o.Scaling = t.Scaling
		o.FindOutliers(staged, stats)
		o.setFactors(&t, stats)
	}
	return t
}

func (stats *Stats) divisor(column int, scaling Scaling, centred bool) float64 {
	typical, largest := stats.magnitudes(column)
	deviation := stats.deviation(column)
	bulk, hasOutliers := stats.bulks[column]
	switch {
	case stats.isCurve(column):
		return 1
	case scaling == MaxAbs || stats.constant(column):
		return largest
	case scaling == Standard:
		return deviation
	case stats.isWord(column):
		return 1
	case hasOutliers && centred:
		return bulk.divisor()
	case hasOutliers:
		return min(math.Hypot(bulk.centre, bulk.divisor()), typical*math.Sqrt(stats.rows/stats.present[column]))
	case stats.common(column) && centred:
		return deviation
	default:
		return typical * math.Sqrt(stats.rows/stats.present[column])
	}
}
