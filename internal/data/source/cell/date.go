package cell

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"localsgd/internal/data/source/decimal"
)

// DateOrder says how to read 01/02/2024. It is empty if that is not known.
type DateOrder string

// The orders.
const (
	DayFirst   DateOrder = "day-first"
	MonthFirst DateOrder = "month-first"
)

// Moment is a date or time in days since 1970 UTC, read day first and month first.
// Most spellings read the same both ways.
type Moment struct {
	Days  [2]float64
	valid [2]bool
}

// OK reports whether the text is a date or time in either order.
func (m Moment) OK() bool { return m.valid[0] || m.valid[1] }

// In returns the reading for an order; without one, the readings must not conflict.
func (m Moment) In(order DateOrder) (days float64, ok bool) {
	switch {
	case order == MonthFirst, order == "" && !m.valid[0]:
		return m.Days[1], m.valid[1]
	case order == DayFirst, !m.valid[1]:
		return m.Days[0], m.valid[0]
	}
	return m.Days[0], m.Days[0] == m.Days[1]
}

// OrderVotes counts the dates that can only be read day first, and only month first.
type OrderVotes [2]int64

// Add counts a date that is in so many rows.
func (v *OrderVotes) Add(m Moment, rows int64) {
	for i := range v {
		if m.valid[i] && !m.valid[1-i] {
			v[i] += rows
		}
	}
}

// Winner is the order that most dates show, if any does.
func (v *OrderVotes) Winner() DateOrder {
	switch {
	case v[0] > v[1]:
		return DayFirst
	case v[1] > 0:
		return MonthFirst
	}
	return ""
}

const secondsADay = 24 * 60 * 60

// ReadMoment reads a date, a time of day, or both.
func ReadMoment(text []byte) (m Moment) {
	const longest = 64
	if len(text) > longest {
		return m
	}
	if days, ok := readISO(text); ok {
		return Moment{[2]float64{days, days}, [2]bool{true, true}}
	}
	return readAnyMoment(text)
}

// readISO is a quick way to the same days for 2024-03-21, with or without a time such as T14:30:05Z.
func readISO(text []byte) (days float64, ok bool) {
	const layout = "0000-00-00 00:00:00Z"
	if len(text) != len(time.DateOnly) && len(text) != len(time.DateTime) && len(text) != len(layout) {
		return 0, false
	}
	var parts [7]int
	part := 0
	for i, c := range text {
		switch {
		case layout[i] == '0' && c-'0' < 10:
			parts[part] = 10*parts[part] + int(c-'0')
		case layout[i] != '0' && c == layout[i], layout[i] == ' ' && c == 'T':
			part++
		default:
			return 0, false
		}
	}
	t := time.Date(parts[0], time.Month(parts[1]), parts[2], 0, 0, 0, 0, time.UTC)
	_, month, day := t.Date()
	ok = parts[0] > 0 && int(month) == parts[1] && day == parts[2] && parts[3] < 24 && parts[4] < 60 && parts[5] < 60
	return float64(t.Unix()/secondsADay) + float64(3600*parts[3]+60*parts[4]+parts[5])/secondsADay, ok
}

func readAnyMoment(text []byte) (m Moment) {
	date, clock := string(text), 0.0
	if colon := strings.IndexByte(date, ':'); colon >= 0 {
		start := len(strings.TrimRight(date[:colon], "0123456789"))
		var ok bool
		clock, ok = readClock(date[start:])
		if !ok {
			return m
		}
		if start == 0 {
			return Moment{[2]float64{clock, clock}, [2]bool{true, true}}
		}
		date = strings.TrimRight(date[:start], "Tt")
	}
	for i, monthFirst := range [...]bool{false, true} {
		year, month, day := readDate(date, monthFirst)
		t := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
		m.Days[i], m.valid[i] = float64(t.Unix()/secondsADay)+clock, year > 0 && int(t.Month()) == month && t.Day() == day
	}
	return m
}

var clockSpelling = strings.NewReplacer(" ", "", "\u202f", "", "\u00a0", "", "UTC", "Z", "GMT", "Z", ",", ".")

// readClock returns days since midnight UTC. A time without a zone is taken as UTC.
func readClock(text string) (float64, bool) {
	text = clockSpelling.Replace(strings.ToUpper(text))
	zone := strings.IndexAny(text, "Z+-")
	if zone < 0 {
		zone, text = len(text), text+"Z"
	}
	layout := "15:04"
	if strings.Count(text[:zone], ":") > 1 {
		layout += ":05"
	}
	if strings.HasSuffix(text[:zone], "M") {
		layout = "3" + layout[2:] + "PM"
	}
	for _, offset := range [...]string{"Z07:00", "Z0700", "Z07"} {
		if t, err := time.Parse(layout+offset, text); err == nil {
			return t.Sub(time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC)).Seconds() / secondsADay, true
		}
	}
	return 0, false
}

// readDate returns numbers that make no date if the text is none.
func readDate(text string, monthFirst bool) (year, month, day int) {
	parts := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" -/.,", r) })
	if len(parts) == 4 && placeAmong(parts[0], weekdays) > 0 {
		parts = parts[1:]
	}
	dotted := strings.Count(text, ".") >= 2
	switch {
	case len(parts) == 2 && len(parts[0]) == 4 && len(parts[1]) == 2 && text[4] == '-': // 2024-03
		return whole(parts[0]), whole(parts[1]), 1
	case len(parts) == 2 && len(parts[1]) == 4: // March 2024
		return whole(parts[1]), placeAmong(parts[0], months), 1
	case len(parts) != 3:
		return 0, 0, 0
	case len(parts[0]) == 4 && whole(parts[0]) > 0:
		return whole(parts[0]), max(whole(parts[1]), placeAmong(parts[1], months)), whole(parts[2])
	case placeAmong(parts[0], months) > 0:
		return fullYear(parts[2]), placeAmong(parts[0], months), ordinal(parts[1])
	case placeAmong(parts[1], months) > 0:
		return fullYear(parts[2]), placeAmong(parts[1], months), ordinal(parts[0])
	case dotted && len(parts[2]) == 2 && len(parts[0])+len(parts[1]) < 4: // a version, such as 1.2.10
		return 0, 0, 0
	case monthFirst && !dotted: // nobody writes the month first with dots
		return fullYear(parts[2]), whole(parts[0]), whole(parts[1])
	}
	return fullYear(parts[2]), whole(parts[1]), whole(parts[0])
}

var (
	months   = strings.Fields("january february march april may june july august september october november december")
	weekdays = strings.Fields("monday tuesday wednesday thursday friday saturday sunday")
)

// placeAmong finds a name or its abbreviation, counting from 1; 0 means none.
func placeAmong(word string, names []string) int {
	for i, name := range names {
		if len(word) >= 3 && len(word) <= len(name) && strings.EqualFold(word, name[:len(word)]) {
			return i + 1
		}
	}
	return 0
}

// whole reads a part of a date, or returns -1.
func whole(text string) int {
	if n, err := strconv.ParseUint(text, 10, 14); err == nil {
		return int(n)
	}
	return -1
}

func ordinal(text string) int { return whole(strings.TrimRight(text, "stndrh")) }

// fullYear reads two digits as POSIX does: 69 is 1969 and 68 is 2068.
func fullYear(text string) int {
	switch year := whole(text); {
	case len(text) == 4:
		return year
	case len(text) != 2 || year < 0:
		return 0
	case year >= 69:
		return 1900 + year
	default:
		return 2000 + year
	}
}

// Days reads a date or time as days since 1970.
func Days(text []byte, order DateOrder) (float64, error) {
	m := ReadMoment(text)
	days, ok := m.In(order)
	switch {
	case ok:
		return days, nil
	case !m.OK():
		return 0, fmt.Errorf("%s is not a date or time, and the column holds those; write it like 2024-12-31 23:59, "+
			"leave it empty, or train with the column in --categorical",
			decimal.Quote(text))
	case order == "":
		return 0, fmt.Errorf("%s could have the day or the month first, and the training data does not show which; "+
			"give --dates dmy or --dates mdy",
			decimal.Quote(text))
	}
	return 0, fmt.Errorf("%s is not %s, as the training data's dates are or as --dates says; write dates like 2024-12-31, "+
		"or give the file's order with --dates",
		decimal.Quote(text), order)
}
