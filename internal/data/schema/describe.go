package schema

import (
	"fmt"
	"strconv"
	"strings"
)

// Describe tells the user how the columns are used.
func (s *Table) Describe() (notes []string) {
	add := func(words string, detail func(c *Column) (string, bool)) {
		var names []string
		for _, c := range s.Spans() {
			if text, listed := detail(c); listed {
				names = append(names, strconv.Quote(c.Name)+text)
			}
		}
		if len(names) > 0 {
			notes = append(notes, fmt.Sprintf(words, List(names)))
		}
	}
	count := func(n int) string { return " (" + strconv.Itoa(n) + ")" }
	add("the label is the column %s", func(c *Column) (string, bool) { return "", c.Role == RoleLabel })
	add("the rows' weights are the column %s", func(c *Column) (string, bool) { return "", c.Role == RoleWeight })
	add("the offset is the column %s", func(c *Column) (string, bool) { return "", c.Role == RoleOffset })
	add("the exposure is the column %s, whose logarithm is added to the score", func(c *Column) (string, bool) {
		return "",
			c.Role == RoleExposure
	})
	add("columns left out: %s", func(c *Column) (string, bool) { return "", c.Role == RoleIgnored && !c.Identifier })
	add("text columns, with a feature for each category: %s", func(c *Column) (string, bool) {
		return count(c.own()), c.Role == RoleText && c.HashBits == 0
	})
	add("hashed columns, with a feature for each bucket in use (--hash sets the bits): %s", func(c *Column) (string, bool) {
		return fmt.Sprintf(" (%d of 2^%d)", c.own(), c.HashBits), c.Role == RoleText && c.HashBits > 0
	})
	add("columns whose rare categories share one feature (--min-count 1 keeps them apart): %s", func(c *Column) (string, bool) {
		return fmt.Sprintf(" (under %d rows)", c.MinCount), c.Pooled
	})
	add("free text, with a feature for each hashed word and pair of words: %s", func(c *Column) (string, bool) {
		return count(c.own()),
			c.Role == RoleWords
	})
	add("columns read as sign(x) log(1 + |x|): %s", func(c *Column) (string, bool) { return "", c.Log })
	add("dates and times, read as days since 1970: %s", func(c *Column) (string, bool) { return c.describeCalendar(), c.Role == RoleDate })
	add("the days between two dates are features too: %s", func(c *Column) (string, bool) { return "", c.IsInterval() })
	add("crosses with a slope for each category (--categorical makes pairs of categories): %s", func(c *Column) (string, bool) {
		return count(c.Width()), c.Role == RoleSlopes
	})
	add("crosses that are products of two numbers (--categorical makes pairs of categories): %s", func(c *Column) (string, bool) {
		return "", c.Role == RoleProduct
	})
	add("columns with missing cells: %s", func(c *Column) (string, bool) {
		return count(int(c.Missing)), c.Missing > 0 && !c.Marked && !c.IsInterval()
	})
	add("columns with missing cells, and a feature that marks them: %s", func(c *Column) (string, bool) {
		return count(int(c.Missing)), c.Marked
	})
	return notes
}

func (c *Column) describeCalendar() string {
	var parts []string
	for cycle, levels := range c.Calendar.Levels() {
		if len(levels) > 0 || Cycle(cycle) == Month && c.Calendar.Waves > 0 {
			parts = append(parts, Cycle(cycle).String())
		}
	}
	if parts == nil {
		return ""
	}
	return " (and by " + strings.Join(parts, ", ") + ")"
}

// List joins the first few names.
func List(names []string) string {
	const shown = 20
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

func quoteAll(names []string) string { return List(quoteEach(names)) }

func quoteEach(names []string) []string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	return quoted
}

// ShellWord quotes text so that it can be pasted into a shell.
func ShellWord(text string) string {
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
