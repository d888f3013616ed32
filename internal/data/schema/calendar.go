package schema

import (
	"math"
	"math/bits"
	"slices"
	"strconv"
	"time"
)

// What is computed here of a stored column is part of the model format, and package onnx restates it.

// Trend bounds the time that a date's first feature holds, so that a slope is not carried far beyond its evidence.
type Trend struct {
	From  float64 `json:"from"`
	Until float64 `json:"until"`
	// Period is set if the training data is too short to tell a slope from its cycle of so many days.
	// A time outside the bounds then counts as the same part of the cycle inside them.
	Period float64 `json:"period,omitempty"`
}

// Hold gives the feature for a time. The trend may be nil.
func (t *Trend) Hold(at float64) float64 {
	if t == nil || at >= t.From && at <= t.Until {
		return at
	}
	if t.Period > 0 {
		at -= t.Period * math.Floor((at-(t.From+t.Until)/2)/t.Period+0.5)
	}
	return min(max(at, t.From), t.Until)
}

// carried is how far a trend goes on beyond its data, as a share of the data's span.
const carried = 0.25

func trendOver(first, last float64) *Trend {
	return &Trend{From: first - carried*(last-first), Until: last + carried*(last-first)}
}

// Cycle is a part of the calendar.
type Cycle int

// The cycles. Hours count from midnight UTC, weekdays from Monday and months from January, all from 0.
const (
	Hour Cycle = iota
	Weekday
	Month
	cycles
)

var periods = [cycles]float64{1, 7, 365.25}

func (c Cycle) String() string { return [...]string{"hour", "weekday", "month"}[c] }

// Size is the number of its levels.
func (c Cycle) Size() int { return [...]int{24, 7, 12}[c] }

func (c Cycle) levelName(level int) string {
	switch c {
	case Weekday:
		return time.Weekday((level + 1) % 7).String()
	case Month:
		return time.Month(level + 1).String()
	case Hour, cycles:
	}
	return strconv.Itoa(level)
}

// Calendar lists the levels that have a feature, which is 1 for a time in that level.
type Calendar struct {
	Hours    []int `json:"hours,omitempty"`
	Weekdays []int `json:"weekdays,omitempty"`
	Months   []int `json:"months,omitempty"`
	// Waves is the number of the year's harmonics that have a sine and a cosine of the month. They follow the levels.
	Waves int `json:"waves,omitempty"`
}

// Wave is the value in a month of the feature with some place among those of the waves.
func Wave(place, month int) float64 {
	const h = 0.8660254037844386 // the sines are listed so that they are the same on any processor
	sines := [12]float64{0, 0.5, h, 1, h, 0.5, 0, -0.5, -h, -1, -h, -0.5}
	return sines[((place/2+1)*month+3*(place%2))%12]
}

// Levels has them by [Cycle], in the order of the features.
func (c *Calendar) Levels() [cycles][]int { return [...][]int{c.Hours, c.Weekdays, c.Months} }

func (c *Calendar) size() int { return len(c.Hours) + len(c.Weekdays) + len(c.Months) + 2*c.Waves }

func (c *Calendar) valid() bool {
	for cycle, levels := range c.Levels() {
		for i, level := range levels {
			if level < 0 || level >= Cycle(cycle).Size() || i > 0 && level <= levels[i-1] {
				return false
			}
		}
	}
	return c.Waves >= 0 && 2*c.Waves < Month.Size()
}

// HourSlack is in hours, and makes up for the rounding of a full hour as a fraction of a day.
const HourSlack = 1e-7

const secondsADay = 24 * 60 * 60

// levelsOf places a time, in days since 1970, in each cycle and in its month.
func levelsOf(days float64) (levels [cycles]int, dayOfMonth int) {
	t := time.Unix(3600*int64(math.Floor(float64(24*days)+HourSlack)), 0).UTC()
	_, month, day := t.Date()
	return [...]int{t.Hour(), (int(t.Weekday()) + 6) % 7, int(month) - 1}, day
}

// addTo adds a time's features, which start at first.
func (c *Calendar) addTo(row *Row, first uint32, days float64) {
	at, _ := levelsOf(days)
	for cycle, levels := range c.Levels() {
		if place, found := slices.BinarySearch(levels, at[cycle]); found {
			row.add(first+uint32(place), 1)
		}
		first += uint32(len(levels))
	}
	for place := range 2 * c.Waves {
		row.add(first+uint32(place), Wave(place, at[Month]))
	}
}

// times sums up a column's dates, in days since 1970.
type times struct {
	Count       int64
	First, Last float64
	// Levels and DaysOfMonth have a bit for each that occurs.
	Levels      [cycles]uint32
	DaysOfMonth uint32
}

func (t *times) add(days float64, rows int64) {
	levels, day := levelsOf(days)
	t.merge(times{rows, days, days, [...]uint32{1 << levels[Hour], 1 << levels[Weekday], 1 << levels[Month]}, 1 << day})
}

func (t *times) merge(other times) {
	if t.Count == 0 || other.Count == 0 {
		if other.Count > 0 {
			*t = other
		}
		return
	}
	t.Count, t.First, t.Last = t.Count+other.Count, min(t.First, other.First), max(t.Last, other.Last)
	t.DaysOfMonth |= other.DaysOfMonth
	for cycle, levels := range other.Levels {
		t.Levels[cycle] |= levels
	}
}

// shows reports whether the times can show a cycle: they must span it, with a few rows for each level.
// Part of a day will do, since many things happen only by day.
func (t *times) shows(cycle Cycle) bool {
	const rowsALevel = 2
	levels := bits.OnesCount32(t.Levels[cycle])
	switch {
	case levels < 2 || t.Count <= fewRows || t.Count < int64(rowsALevel*levels):
		return false
	case cycle == Weekday && t.standForMonths():
		return false
	}
	return cycle == Hour || t.Last-t.First+1 >= 0.9*periods[cycle]
}

func (t *times) standForMonths() bool {
	const monthEnds = 4
	return bits.OnesCount32(t.DaysOfMonth) <= monthEnds
}

// settle gives a column of dates its calendar and the bounds of its trend.
func (t *times) settle(c *Column) {
	var period float64
	for cycle, levels := range [...]*[]int{&c.Calendar.Hours, &c.Calendar.Weekdays, &c.Calendar.Months} {
		if !t.shows(Cycle(cycle)) {
			continue
		}
		period = periods[cycle]
		for level := range Cycle(cycle).Size() {
			if t.Levels[cycle]>>level&1 == 1 {
				*levels = append(*levels, level)
			}
		}
	}
	// The mean of under a hundred rows is off by over a tenth of their spread. Seasons change smoothly, so neighbouring months then share.
	const rowsAMonth, waves = 100, 3
	if months := len(c.Calendar.Months); months > 2*waves && t.Count < int64(rowsAMonth*months) && !t.standForMonths() {
		c.Calendar.Months, c.Calendar.Waves = nil, waves
	}
	// A slope is told from a cycle only by the part of the cycle that is seen twice.
	const leastCycles = 1.125
	switch {
	case t.First > -1 && t.Last < 2: // times of day, which cannot run on
	case t.Last-t.First < leastCycles*period:
		c.Trend = &Trend{From: t.First, Until: t.Last, Period: period}
	default:
		c.Trend = trendOver(t.First, t.Last)
	}
}

// addIntervals adds the days from the first column of dates to each other. Unlike the dates, those need no bounds.
func (s *Table) addIntervals() {
	first := -1
	for i := range s.Columns {
		switch c := &s.Columns[i]; {
		case c.Role != RoleDate || c.Trend == nil:
		case first < 0:
			first = i
		default:
			from := &s.Columns[first]
			s.Crosses = append(s.Crosses, Column{
				Name: c.Name + " - " + from.Name, Role: RoleNumber, Of: []int{first, i},
				Mean: c.Mean - from.Mean, Missing: c.Missing + from.Missing,
			})
		}
	}
}

// IsInterval reports a cross that holds the days from one date to another.
func (c *Column) IsInterval() bool { return c.Of != nil && c.Role == RoleNumber }
