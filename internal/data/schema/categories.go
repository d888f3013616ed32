package schema

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"localsgd/internal/data/source/cell"
	"localsgd/internal/data/source/decimal"
)

// Case says whether spellings that differ in letter case are one category.
type Case string

// The values of --case. A [Column] has CaseAuto only if it keeps some spellings apart, and "" for CaseIgnore.
const (
	// CaseAuto keeps spellings apart that are each common. Any other joins one of them.
	CaseAuto   Case = "auto"
	CaseKeep   Case = "keep"
	CaseIgnore Case = "ignore"
)

// category is one spelling, or all those that count as one under the commonest.
type category struct {
	key, spelling string
	count         int64
}

// categorised is what a column's spellings come to.
type categorised struct {
	// categories are in the order of their keys, and those of one key in the order of their counts.
	categories []category
	// letterCase is the column's.
	letterCase Case
	// merged and apart are examples of two spellings that count as one, and of two that differ only in case and do not.
	merged, apart string
	// oddCase says that some that stay apart are written as hEd is, where case must mean something.
	oddCase bool
}

// categories sorts out the spellings. With byValue, 7.0 is 7.
func (t *ColumnProfile) categories(letterCase Case, byValue bool) (found categorised) {
	all := make([]category, 0, t.Spellings.Counts.Len)
	for text, count := range t.Spellings.all() {
		if cell.CheckText(text) == nil {
			spelling := string(text)
			if all = append(all, category{cell.Key(spelling), spelling, count}); byValue && len(withoutPointZero(text)) < len(text) {
				all[len(all)-1].key = string(withoutPointZero(text))
			}
		}
	}
	all = sortedByKey(all)
	found.categories = all[:0]
	for start, end := 0, 0; start < len(all); start = end {
		for end < len(all) && all[end].key == all[start].key {
			end++
		}
		if end == start+1 {
			found.categories = append(found.categories, all[start])
		} else {
			found.addTwins(all[start:end], letterCase)
		}
	}
	if letterCase == CaseKeep || found.apart != "" {
		found.letterCase = letterCase
	}
	return found
}

// sortedByKey compares the keys' first bytes as a number, which most often spares a visit to their text.
func sortedByKey(all []category) []category {
	type handle struct {
		start uint64
		place int
	}
	handles := make([]handle, len(all))
	for i := range all {
		var start [8]byte
		copy(start[:], all[i].key)
		handles[i] = handle{binary.BigEndian.Uint64(start[:]), i}
	}
	slices.SortFunc(handles, func(a, b handle) int {
		if a.start != b.start {
			return cmp.Compare(a.start, b.start)
		}
		if order := strings.Compare(all[a.place].key, all[b.place].key); order != 0 {
			return order
		}
		return commonerFirst(all[a.place], all[b.place])
	})
	sorted := make([]category, len(all))
	for i, h := range handles {
		sorted[i] = all[h.place]
	}
	return sorted
}

func commonerFirst(a, b category) int {
	return cmp.Or(cmp.Compare(b.count, a.count), strings.Compare(a.spelling, b.spelling))
}

// addTwins adds the spellings of one key, the commonest first.
func (f *categorised) addTwins(twins []category, letterCase Case) {
	key := twins[0].key
	folds := letterCase == CaseIgnore || letterCase == CaseAuto && IsYesOrNo(key) || strings.ToUpper(key) == key
	// Spacing and Unicode form never tell two apart.
	var forms []category
	places := map[string]int{}
	for _, twin := range twins {
		form := ""
		if !folds {
			form = cell.Clean([]byte(twin.spelling))
		}
		if place, seen := places[form]; seen {
			f.join(&forms[place], twin)
		} else {
			places[form], forms = len(forms), append(forms, twin)
		}
	}
	slices.SortFunc(forms, commonerFirst)
	kept := 1
	for kept < len(forms) && (letterCase == CaseKeep || isCommon(forms[kept].count, forms[0].count)) {
		kept++
	}
	for _, rare := range forms[kept:] {
		f.join(&forms[0], rare)
	}
	if kept > 1 {
		f.apart = cmp.Or(f.apart, example(forms[0], forms[1]))
		f.oddCase = f.oddCase || slices.ContainsFunc(forms[:kept], func(c category) bool { return hasOddCase(c.spelling) })
	}
	f.categories = append(f.categories, forms[:kept]...)
}

func (f *categorised) join(to *category, other category) {
	to.count += other.count
	if f.merged == "" {
		f.merged = example(*to, other)
	}
}

func example(a, b category) string {
	return fmt.Sprintf("%q and %q", min(a.spelling, b.spelling), max(a.spelling, b.spelling))
}

// isCommon reports whether a spelling is too frequent to be a slip for its commonest twin.
func isCommon(count, commonest int64) bool {
	const fewest, share = 5, 20
	return count >= fewest && share*count >= commonest || count > 1 && 2*count >= commonest
}

// hasOddCase reports text that starts with a small letter, and has a capital.
func hasOddCase(text string) bool {
	first := strings.IndexFunc(text, unicode.IsLetter)
	return first >= 0 && strings.IndexFunc(text, unicode.IsUpper) > first
}

// namesOf lists the categories with at least a count.
func namesOf(categories []category, least int64) (names []string) {
	for _, c := range categories {
		switch {
		case c.count < least:
		case c.spelling == c.key:
			names = append(names, c.spelling)
		default:
			names = append(names, cell.Clean([]byte(c.spelling)))
		}
	}
	return names
}

// CompareCategories orders two that are numbers by value, and puts those before the rest, which are in code-point order.
func CompareCategories(a, b string) int {
	return cmp.Or(cmp.Compare(sortValue(a), sortValue(b)), strings.Compare(a, b))
}

func sortValue(name string) float64 {
	if number, err := decimal.Parse([]byte(name)); err == nil {
		return number
	}
	return math.Inf(1)
}

// sortCodes puts the names that are numbers first, by value, and leaves the rest in their order.
func sortCodes(names []string) {
	type code struct {
		value float64
		place int
		name  string
	}
	codes := make([]code, len(names))
	for i, name := range names {
		codes[i] = code{sortValue(name), i, name}
	}
	slices.SortFunc(codes, func(a, b code) int { return cmp.Or(cmp.Compare(a.value, b.value), a.place-b.place) })
	for i, c := range codes {
		names[i] = c.name
	}
}
