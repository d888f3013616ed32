package schema

import "slices"

// Ticks is the number in a day of the units in which a column of numbers counts time: seconds since 1970 or their
// thousandths, millionths or billionths, or else [SerialDays].
type Ticks float64

// SerialDays are what a spreadsheet shows of dates whose cells have lost their format. They count from the end of 1899.
const SerialDays Ticks = 1

// Origin is the number that stands for the start of 1970.
func (t Ticks) Origin() float64 {
	if t == SerialDays {
		return 25569
	}
	return 0
}

// Range has the numbers that are known for times in this unit, which lie from 1985 to 2103.
func (t Ticks) Range() (first, last float64) {
	const firstSecond, lastSecond = 5e8, 4.2e9
	perSecond := float64(t) / secondsADay
	return t.Origin() + firstSecond*perSecond, t.Origin() + lastSecond*perSecond
}

// days counts from 1970.
func (t Ticks) days(number float64) float64 { return (number - t.Origin()) / float64(t) }

// ticksOf is the unit in whose range a number lies, or 0.
func ticksOf(number float64) Ticks {
	for _, t := range [...]Ticks{secondsADay, secondsADay * 1e3, secondsADay * 1e6, secondsADay * 1e9, SerialDays} {
		if first, last := t.Range(); number >= first && number <= last {
			return t
		}
	}
	return 0
}

// ticks is the unit if the column holds times in one, and otherwise 0. Many quantities lie
// in the range of serial days, so those need a name that speaks of a date, and not just of time.
func (t *ColumnProfile) ticks(name string) Ticks {
	ticks := ticksOf(t.Lowest)
	if t.UnixTimes.Count == 0 || t.Dates > 0 || ticks != ticksOf(t.Highest) || ticks == SerialDays && !namesDate(name) {
		return 0
	}
	return ticks
}

var isDateWord = wordSet("date datetime timestamp")

// namesDate is true of order_date and created_at, and not of sales_to_date.
func namesDate(name string) bool {
	words := wordsOf(name)
	return (slices.ContainsFunc(words, isDateWord) || len(words) > 1 && words[len(words)-1] == "at") && !slices.Contains(words, "to")
}

// mayBeSerialDays reports whole numbers that all lie where the dates of 2000 to 2039 would, which few quantities do.
func (t *ColumnProfile) mayBeSerialDays() bool {
	const year2000, year2040 = 36526, 51136
	return t.whole() && t.Numbers > fewRows && t.Lowest >= year2000 && t.Highest < year2040 && t.Lowest < t.Highest
}
