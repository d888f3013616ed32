package columnar

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"localsgd/internal/data/source/raw"
)

// Column is a column as a file lists it.
type Column struct {
	Name string
	// Unread columns, such as lists, have only missing cells.
	Unread bool
	// Categorical says that a data frame held it as categories.
	Categorical bool
	Type
}

// Table is what a file holds.
type Table struct {
	Columns raw.Columns
	Rows    int64
	// Notes tell the user of the columns that are not read as they are stored.
	Notes []string
}

// unnamedIndex names the row numbers of a frame, which as CSV are a column without a name.
var unnamedIndex = regexp.MustCompile(`^__index_level_\d+__$`)

// Arrange names the table's columns, and returns the place of each among the file's. A
// frame's index, which pandas' metadata lists, comes first as it does in CSV, so it is never the label by default.
func (t *Table) Arrange(columns []Column, pandas string, hints raw.Hints) (order []int, err error) {
	var frame struct {
		Index []any `json:"index_columns"` // a name, or a description of a range
	}
	if pandas != "" && !hints.NoMetadata {
		if err := json.NewDecoder(strings.NewReader(pandas)).Decode(&frame); err != nil && strings.Contains(pandas, "index_columns") {
			return nil, fmt.Errorf("pandas' metadata in it is damaged (%w); write the file again", err)
		}
	}
	var index []int
	for k, c := range columns {
		isIndex := slices.Contains(frame.Index, any(c.Name))
		switch {
		case unnamedIndex.MatchString(c.Name) || isIndex && c.Name == "__null_dask_index__":
			t.Notes = append(t.Notes, fmt.Sprintf("the column %q is pandas' index, and is left out", c.Name))
			continue
		case c.Unread:
			t.Notes = append(t.Notes, UnreadNote(c.Name))
		}
		if isIndex {
			index = append(index, k)
		} else {
			order = append(order, k)
		}
	}
	order = append(index, order...)
	var names [][]byte
	for place, k := range order {
		names = append(names, []byte(columns[k].Name))
		if columns[k].Categorical && !hints.NoMetadata {
			t.Columns.Categorical = append(t.Columns.Categorical, place)
		}
	}
	if !slices.ContainsFunc(order, func(k int) bool { return !columns[k].Unread }) {
		return nil, errors.New("it has no column of numbers, text or dates; spread lists and vectors over plain columns")
	}
	return order, t.Columns.AddNames(names)
}

// IsCategorical reports a field, which may be nil, of the type that pandas, polars and R give their categories.
func IsCategorical(f *arrow.Field) bool { return f != nil && f.Type.ID() == arrow.DICTIONARY }

// UnreadNote tells the user of a column whose cells count as missing.
func UnreadNote(name string) string {
	return fmt.Sprintf("the column %q holds lists, maps or another type that cannot be read, and counts as missing; "+
		"spread it over plain columns to use it", name)
}

// Leaves visits a schema's fields, and in place of a struct its own, named as in address.town.
// The path leads to the field from the top.
func Leaves(fields []arrow.Field, prefix string, path []int, visit func(name string, path []int, f *arrow.Field)) {
	for k := range fields {
		f, path := &fields[k], append(slices.Clip(path), k)
		if parts, ok := f.Type.(*arrow.StructType); ok && !isSparkVector(parts) {
			Leaves(parts.Fields(), prefix+f.Name+".", path, visit)
		} else {
			visit(prefix+f.Name, path, f)
		}
	}
}

func isSparkVector(t *arrow.StructType) bool {
	return t.NumFields() == 4 && IsSparkVector(t.Field(0).Name, t.Field(1).Name, t.Field(2).Name)
}

// IsSparkVector goes by the first three of a struct's four fields, two of which would otherwise pass for features.
func IsSparkVector(names ...string) bool {
	return slices.Equal(names, []string{"type", "size", "indices"})
}

// TakeUnit gives a column of whole numbers the unit that only Arrow's schema records, if there is one.
func (t *Table) TakeUnit(c *Column, f *arrow.Field, hints raw.Hints) (err error) {
	withUnit := Type{}
	if duration, ok := f.Type.(*arrow.DurationType); ok {
		withUnit = Type{Meaning: Duration, Unit: duration.Unit.Multiplier()}
	} else if name, _ := f.Metadata.GetValue("ARROW:extension:name"); name == "pandas.period" {
		var period struct{ Freq string }
		text, _ := f.Metadata.GetValue("ARROW:extension:metadata")
		_ = json.Unmarshal([]byte(text), &period) // then the frequency is not known
		if withUnit = (Type{Meaning: Period, start: periodStart(period.Freq)}); withUnit.start == nil {
			err = fmt.Errorf("the column %q holds periods of the frequency %q, which cannot be read; save it after .dt.to_timestamp()",
				c.Name, period.Freq)
		}
	} else {
		return nil
	}
	if hints.NoMetadata {
		t.Notes = append(t.Notes, fmt.Sprintf("the column %q is read as the whole numbers that are stored, as the release that began "+
			"this model or run did; they must have the unit that they had in training", c.Name))
		return nil
	}
	c.Type = withUnit
	return err
}

// periodStart returns what gives the start of a period from pandas' ordinal, or nil for an unknown frequency.
func periodStart(frequency string) func(int64) time.Time {
	// An anchor, as in Q-MAR or W-SUN, is the last month of the year or the last day of the week.
	base, anchor, _ := strings.Cut(strings.TrimLeft(frequency, "0123456789"), "-")
	lastMonth := slices.Index(strings.Fields("JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC"), anchor) + 1
	lastDay := slices.Index(strings.Fields("SUN MON TUE WED THU FRI SAT"), anchor)
	months := func(each, shift int) func(int64) time.Time {
		return func(n int64) time.Time {
			return time.Date(1970, time.Month(1+shift+each*int(n)), 1, 0, 0, 0, 0, time.UTC)
		}
	}
	ticks := map[string]time.Duration{
		"D": Day, "h": time.Hour, "H": time.Hour, "min": time.Minute, "T": time.Minute, "s": time.Second, "S": time.Second,
		"ms": time.Millisecond, "L": time.Millisecond, "us": time.Microsecond, "U": time.Microsecond, "ns": 1, "N": 1,
	}
	switch {
	case base == "M":
		return months(1, 0)
	case base == "Q" && lastMonth > 0:
		return months(3, lastMonth-12)
	case (base == "Y" || base == "A") && lastMonth > 0:
		return months(12, lastMonth-12)
	case base == "W" && lastDay >= 0:
		const mondayOfWeek0 = -10 // 22 December 1969
		return func(n int64) time.Time { return after(7*n+mondayOfWeek0+int64(lastDay), Day) }
	case ticks[base] > 0:
		return func(n int64) time.Time { return after(n, ticks[base]) }
	}
	return nil
}
