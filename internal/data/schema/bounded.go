package schema

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// allColumns names every column that a flag can apply to, unless one has that name.
const allColumns = "all"

// BoundedFeatures lists those that --bounds names: the features of some columns, or one by its own name or index.
func (s *Schema) BoundedFeatures(text string) ([]int, error) {
	features, err := s.featuresOf("--bounds", text, func(first int, c *Column) ([]int, error) {
		if c.IsValue() {
			return []int{first}, nil
		}
		return consecutive(first, c.Width()), nil
	})
	if err != nil && s.Table != nil {
		if feature := slices.Index(s.FeatureNames(), text); feature >= 0 {
			return []int{feature}, nil
		}
	}
	return features, err
}

// MonotoneFeatures lists features such that the score rises with some columns if none of their weights is negative.
func (s *Schema) MonotoneFeatures(text string) ([]int, error) {
	return s.featuresOf("--monotone", text, func(first int, c *Column) ([]int, error) {
		for _, cross := range s.Table.Crosses {
			if slices.ContainsFunc(cross.Of, func(i int) bool { return &s.Table.Columns[i] == c }) {
				return nil, fmt.Errorf("--monotone cannot hold for the column %q, which also enters the score through %q; leave out one",
					c.Name, cross.Name)
			}
		}
		switch {
		case !c.IsValue():
			return nil, fmt.Errorf("--monotone needs numbers, and the column %q has categories, which have no order; "+
				"give it to --numeric if they are numbers", c.Name)
		case c.Calendar.size() > 0:
			return nil, fmt.Errorf("--monotone cannot hold for the date %q beside its calendar; give it to --numeric, for plain days", c.Name)
		}
		return []int{first}, nil
	})
}

// featuresOf joins what a function chooses of each column that a flag names. All passes over those that it refuses.
func (s *Schema) featuresOf(flag, text string, of func(first int, c *Column) ([]int, error)) (features []int, err error) {
	if s.Table == nil {
		return s.indexed(flag, text)
	}
	file, firsts := s.Table.asFile(), []int(nil)
	for first := range s.Table.Spans() {
		firsts = append(firsts, first)
	}
	find := finder(file)
	if text == allColumns && find(text) < 0 {
		for first, c := range s.Table.Spans() {
			if c.Width() > 0 {
				own, _ := of(first, c)
				features = append(features, own...)
			}
		}
		return features, nil
	}
	err = eachListed(file, find, flag, []string{text}, func(k int) error {
		c := &s.Table.Columns[k]
		if c.Width() == 0 {
			return fmt.Errorf("%s is for features, and the column %q has the role %q", flag, c.Name, c.Role)
		}
		own, err := of(firsts[k], c)
		features = append(features, own...)
		return err
	})
	return features, err
}

// indexed lists features that have no table, by their indices as the file has them.
func (s *Schema) indexed(flag, text string) (features []int, err error) {
	if text == allColumns {
		return consecutive(0, s.Features), nil
	} else if s.IDs != nil && s.IDs.HashBits > 0 {
		return nil, fmt.Errorf("%s cannot name an index under --hash, where several share a weight; leave out one, or name all", flag)
	}
	for name := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(name), "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.ParseUint(from, 10, 64)
		last, errLast := strconv.ParseUint(to, 10, 64)
		if errFirst != nil || errLast != nil || first > last {
			return nil, fmt.Errorf("%s %q names no feature; the data has no header, so give an index, a range such as 2-5, or all", flag, name)
		}
		found := s.between(first, last)
		if len(found) == 0 {
			return nil, fmt.Errorf("%s %q names no feature; the data has %d, and its indices start at %d", flag, name, s.Features, s.FirstIndex)
		}
		features = append(features, found...)
	}
	return features, nil
}

// between lists the features whose indices lie from first to last.
func (s *Schema) between(first, last uint64) (features []int) {
	if s.IDs == nil {
		low, end := max(first, uint64(s.FirstIndex)), min(last, uint64(s.FirstIndex+s.Features-1))+1
		return consecutive(int(low)-s.FirstIndex, int(end-min(low, end)))
	}
	for feature, id := range s.IDs.List {
		if id >= first && id <= last {
			features = append(features, feature)
		}
	}
	return features
}

func consecutive(first, count int) []int {
	numbers := make([]int, count)
	for i := range numbers {
		numbers[i] = first + i
	}
	return numbers
}
