package run

import (
	"strconv"

	"localsgd/fit/config"
	"localsgd/internal/data/schema"
	"localsgd/internal/data/source/cell"
	"localsgd/internal/data/source/raw"
)

// ColumnChoice is what some settings say about how the data is to be read.
func ColumnChoice(c *config.Config) schema.Choice {
	choice := schema.Choice{
		Label: c.Label, Weight: c.Weight, Offset: c.Offset, Exposure: c.Exposure, Ignore: c.Ignore,
		Categorical: c.Categorical, Numeric: c.Numeric, Text: c.Text, Log: c.Log, Cross: c.Cross, Smooth: c.Smooth,
		HashBits: c.Hash, MinCount: c.MinCount, Missing: c.Missing, MarkMissing: c.MarkMissing,
		NoMarkMissing: c.NoMarkMissing, CompleteRows: c.StdErrors && c.DataRules == 0 && !c.MarkMissing && !c.NoMarkMissing,
		Group: c.Group, Time: c.Time, Case: schema.Case(c.Case),
		Dates: map[string]cell.DateOrder{"dmy": cell.DayFirst, "mdy": cell.MonthFirst}[c.Dates],
		Rules: schema.RulesOf(c.DataRules),
	}
	if first, err := strconv.Atoi(string(c.FirstIndex)); err == nil {
		choice.FirstIndex = &first
	}
	return choice
}

// dialect holds only the flags that were given, so that --init's model can supply the others.
func (j *Job) dialect() raw.Dialect {
	given := func(flag string) string {
		if !j.Config.Given(flag) {
			return ""
		}
		return j.Config.Text(flag)
	}
	separator, _ := raw.ParseSeparator(given("separator")) // Resolve has checked it
	return raw.Dialect{Encoding: given("encoding"), Separator: separator, Header: given("header")}
}
