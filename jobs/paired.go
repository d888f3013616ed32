package jobs

import (
	"fmt"
	"slices"
	"strings"
)

// pairing is one of [[runs]]: settings that go together.
type pairing struct {
	// name stands for them in the report, and may be empty.
	name     string
	settings []axis
}

func (s *spec) addPairing(d *document, table field) error {
	var p pairing
	err := eachField(d, table, func(f field) error {
		value, err := f.spell(f.value)
		if _, isList := f.value.([]any); isList {
			return f.errorf(`is a list; give one value, such as "1,2,4" if the flag takes commas, or move the key to [grid]`)
		}
		if f.key == "name" {
			p.name = strings.TrimSpace(value)
		} else {
			p.settings = append(p.settings, axis{f, []string{value}})
		}
		return err
	})
	s.pairings = append(s.pairings, p)
	return err
}

// numberedTable names one of a list of tables, counting from 1.
func numberedTable(dotted string, index int) string { return fmt.Sprintf("%s[%d]", dotted, index+1) }

// pairedKeys has the first mention of each key of [[runs]].
func (s *spec) pairedKeys() (keys []axis) {
	for _, p := range s.pairings {
		for _, a := range p.settings {
			if !slices.ContainsFunc(keys, func(other axis) bool { return other.key == a.key }) {
				keys = append(keys, a)
			}
		}
	}
	return keys
}
