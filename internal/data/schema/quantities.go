package schema

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/cespare/xxhash/v2"

	"localsgd/internal/data/source/cell"
)

// checkUnits refuses quantities such as "12 kg", which would make poor categories.
func checkUnits(c *Column, categories []category) error {
	units := map[string]int{}
	for _, category := range categories {
		number := strings.TrimLeft(category.spelling, "+-")
		unit := strings.TrimLeft(number, "0123456789.,")
		if unit == number || unit == "" || strings.ContainsAny(unit, "0123456789") {
			continue
		}
		unit = strings.TrimSpace(unit)
		units[unit]++
		if units[unit] > max(fewValues, len(categories)/2) {
			return fmt.Errorf("the column %q holds numbers with a unit, such as %q; remove the unit from the cells, make them "+
				"categories with --categorical, or leave the column out with --ignore",
				c.Name, category.spelling)
		}
	}
	return nil
}

// checkMark refuses quantities that count as words only because their decimal mark is not the file's.
func (t *ColumnProfile) checkMark(c *Column) error {
	if bytes.IndexByte(t.Spellings.Text, '.') < 0 && bytes.IndexByte(t.Spellings.Text, ',') < 0 {
		return nil
	}
	var example []byte
	found := 0
	for text := range t.Spellings.all() {
		if !bytes.ContainsAny(text, ".,") || t.Spellings.Counts.get(xxhash.Sum64(text))&wordBit == 0 {
			continue
		}
		if _, err := cell.Number(text, 0); err == nil {
			if found++; example == nil || bytes.Compare(text, example) < 0 {
				example = text
			}
		}
	}
	if found <= max(fewValues, t.Spellings.Counts.Len/2) {
		return nil
	}
	return fmt.Errorf("the column %q holds numbers such as %q, whose decimal mark is not that of the file's other numbers; "+
		"store them as the others are, or make them categories with --categorical", c.Name, example)
}
