package plot

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"localsgd/internal/report/format"

	"gonum.org/v1/plot"
)

// Axis is one axis of a [Chart].
type Axis struct {
	Label string
	// A Log axis leaves out values of 0 or less.
	Log bool
	// Zero makes a linear axis reach 0.
	Zero bool
	// Min and Max, where not 0, limit the range; what lies outside is cut off.
	Min, Max float64
	// Cover lists values that the range must hold, so that charts can share one.
	Cover []float64
	// Ticks, if given, replace the automatic ones. Labels that would collide are left out.
	Ticks []Tick
	// Words says that the values are only places for the ticks' labels.
	Words bool
}

// Tick is a mark on an axis. An empty label stands for the value.
type Tick struct {
	Value float64
	Label string
}

// TicksAt puts a tick at each value.
func TicksAt[T int | int64 | float64](values ...T) []Tick {
	ticks := make([]Tick, len(values))
	for i, value := range values {
		ticks[i].Value = float64(value)
	}
	return ticks
}

// Shows reports whether a value has a place on the axis.
func (a Axis) Shows(value float64) bool {
	const largest = 1e300 // leaves room for a margin
	return math.Abs(value) < largest && (!a.Log || value > 1/largest)
}

// position and value convert to and from distance along the axis.
func (a Axis) position(value float64) float64 {
	if a.Log {
		return math.Log10(value)
	}
	return value
}

func (a Axis) value(position float64) float64 {
	if a.Log {
		return math.Pow(10, max(-307, min(307, position)))
	}
	return position
}

// span is the range that holds values with a margin.
func (a Axis) span(values []float64) (low, high float64) {
	values = slices.DeleteFunc(values, func(v float64) bool { return !a.Shows(v) })
	if len(values) == 0 {
		values = []float64{1}
	}
	low, high = slices.Min(values), slices.Max(values)
	if a.Min != 0 {
		low, high = max(low, a.Min), max(high, a.Min)
	}
	if a.Max != 0 {
		low, high = min(low, a.Max), min(high, a.Max)
	}
	fromZero := a.Zero && !a.Log && low >= 0
	if fromZero {
		low = 0
	}
	from, to := a.position(low), a.position(high)
	pad := 0.05 * (to - from)
	if pad <= 1e-11*math.Abs(to) {
		pad = 0.3
		if !a.Log && to != 0 {
			pad = 0.05 * math.Abs(to)
		}
	}
	if fromZero {
		return 0, to + pad
	}
	return a.value(from - pad), a.value(to + pad)
}

// apply sets the range, scale and ticks. A label needs the share room(label) of the axis.
func (a Axis) apply(axis *plot.Axis, values []float64, room func(label string) float64) {
	axis.Min, axis.Max = a.span(slices.Concat(values, a.Cover))
	if a.Log {
		axis.Scale = plot.LogScale{}
	}
	if a.Ticks == nil {
		axis.Tick.Label.Handler = powersOfTen{axis.Tick.Label.Handler}
	}
	var ticks []plot.Tick
	for _, tick := range a.Ticks {
		if tick.Label == "" {
			tick.Label = format.Short(tick.Value)
		}
		ticks = append(ticks, plot.Tick{Value: tick.Value, Label: fit(axis.Tick.Label, tick.Label, figureWidth/5)})
	}
	if ticks == nil && a.Log {
		ticks = logTicks(axis.Min, axis.Max)
	} else if ticks == nil {
		ticks = linearTicks(axis.Min, axis.Max)
	}
	ticks = slices.DeleteFunc(ticks, func(t plot.Tick) bool { return t.Value < axis.Min || t.Value > axis.Max })
	// From the far end, where the label that matters most tends to be.
	slices.SortFunc(ticks, func(s, t plot.Tick) int { return cmp.Compare(t.Value, s.Value) })
	free := math.Inf(1)
	for i, tick := range ticks {
		at, half := axis.Norm(tick.Value), room(tick.Label)/2
		if at+half > free {
			ticks[i].Label = ""
		} else if tick.Label != "" {
			free = at - half
		}
	}
	axis.Tick.Marker = plot.ConstantTicks(ticks)
}

// linearTicks are three to seven multiples of 1, 2 or 5 times a power of ten.
func linearTicks(low, high float64) (ticks []plot.Tick) {
	const most = 7
	step := math.Pow(10, math.Floor(math.Log10((high-low)/most)))
	for _, factor := range []float64{2, 2.5, 2} {
		if (high-low)/step > most {
			step *= factor
		}
	}
	for n := math.Ceil(low / step); n*step <= high; n++ {
		label := format.Short(n * step)
		if largest := max(-low, high); step >= 1e-6 && largest >= 1e-3 && largest < 1e5 {
			label = strconv.FormatFloat(n*step, 'f', max(0, -int(math.Floor(math.Log10(step)+1e-9))), 64)
		}
		if n == 0 {
			label = "0"
		}
		ticks = append(ticks, plot.Tick{Value: n * step, Label: label})
	}
	return ticks
}

// logTicks label powers of ten: only some of them on a long axis, and 2 and 5
// times them too on a short one.
func logTicks(low, high float64) (ticks []plot.Tick) {
	decades := math.Log10(high) - math.Log10(low)
	if decades < 1 {
		return linearTicks(low, high)
	}
	every := int(math.Ceil(decades / 8))
	for power := int(math.Floor(math.Log10(low))); power <= int(math.Ceil(math.Log10(high))); power++ {
		for digit := 1; digit <= 9 && (digit == 1 || decades < 6); digit++ {
			tick := plot.Tick{Value: float64(digit) * math.Pow10(power)}
			if digit == 1 && power%every == 0 || decades < 2.3 && (digit == 2 || digit == 5) {
				tick.Label = format.Short(tick.Value)
			}
			if tick.Label != "" && (low <= 5e-4 || high >= 1e6) && power != 0 {
				tick.Label = format.Scientific(tick.Value, 1) // one notation for the whole axis
			}
			ticks = append(ticks, tick)
		}
	}
	return ticks
}
