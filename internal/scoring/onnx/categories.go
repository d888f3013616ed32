package onnx

import (
	"iter"
	"maps"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"localsgd/internal/data/schema"
	"localsgd/internal/data/source/cell"
)

// categories numbers the cells of a text column: 0 is an unknown one, and its categories count
// from 1. Those that only its crosses know follow them, and the last number is a missing cell.
type categories struct {
	names []string
	// byKey finds a name's number by its [cell.Key].
	byKey map[string]int
	// missing and number are values of the graph.
	missing, number string
}

func (v *categories) add(name string) {
	v.names = append(v.names, name)
	if key := cell.Key(name); v.byKey[key] == 0 || key == name {
		v.byKey[key] = len(v.names)
	}
}

// patterns match each category's spellings in any letter case, unless the column keeps that. No text matches two of them.
func (v *categories) patterns(c column, codes [][]float64, truths bool) (patterns []string) {
	spellings, keepsCase := speller{}, c.Case == schema.CaseKeep
	for i, name := range v.names {
		pattern := nothing
		if v.byKey[cell.Key(name)] == i+1 && !keepsCase {
			pattern = spellings.pattern(name)
		}
		for _, code := range slices.Sorted(slices.Values(codes[i])) {
			pattern += "|" + numberPattern(code)
			if word := map[float64]string{0: "false", 1: "true"}[code]; truths && word != "" && (v.byKey[word] == 0 || keepsCase) {
				pattern += "|" + spellings.pattern(word)
			}
		}
		patterns = append(patterns, pattern)
	}
	return patterns
}

// lookUpNames finds a category by its name or its key, as schema's vocabulary first does.
func (e *exporter) lookUpNames(c column, v *categories) string {
	numbers := map[string]int{}
	if c.Case != schema.CaseKeep {
		maps.Copy(numbers, v.byKey)
	}
	for i, name := range slices.Backward(v.names) {
		numbers[name] = i + 1
	}
	spellings, found := slices.Sorted(maps.Keys(numbers)), []int{}
	for _, spelling := range spellings {
		found = append(found, numbers[spelling])
	}
	return e.lookUp(c.input(), textsAttribute("keys_strings", spellings), found)
}

// orMatch finds by patterns the cells whose number is still 0.
func (e *exporter) orMatch(number, text string, patterns []string) string {
	rest := e.op("Where", e.op("Equal", number, e.integer(0)), text, e.constant(texts([]string{""})))
	return e.op("Add", number, e.whichMatch(rest, patterns))
}

// pairs yields the place of each category of a cross, with its two parts. One whose parts hold
// the separator themselves can be cut in several ways.
func pairs(cross column) iter.Seq2[int, [2]string] {
	return func(yield func(int, [2]string) bool) {
		for place, name := range cross.Categories {
			pieces := strings.Split(name, schema.PairSeparator)
			for cut := 1; cut < len(pieces); cut++ {
				if !yield(place, [2]string{strings.Join(pieces[:cut], schema.PairSeparator),
					strings.Join(pieces[cut:], schema.PairSeparator)}) {
					return
				}
			}
		}
	}
}

// partsOf lists the categories of column i that the crosses know.
func partsOf(crosses []column, i int) (names []string) {
	for _, cross := range crosses {
		for _, parts := range pairs(cross) {
			for side, part := range parts {
				if cross.Of[side] == i {
					names = append(names, part)
				}
			}
		}
	}
	return names
}

// addCategories adds the term of a text column.
func (e *exporter) addCategories(c column, missingWords cell.Missing, crossed []string) *categories {
	table := e.model.Table
	v, codes, isCode := &categories{byKey: map[string]int{}}, table.Codes(c.Column), map[float64]bool{}
	for i, name := range c.Categories {
		v.add(name)
		for _, code := range codes[i] {
			isCode[code] = true
		}
	}
	for _, name := range crossed {
		if code, err := strconv.ParseFloat(name, 64); v.byKey[cell.Key(name)] == 0 && (err != nil || !isCode[code]) {
			v.add(name)
			codes = append(codes, nil)
		}
	}
	v.missing, v.number = e.matches(c.input(), missingPattern(missingWords)), e.integer(0)
	if len(v.names) > 0 {
		// Most cells are spelt as in training, and are found by a hash. Only the rest are matched.
		v.number = e.lookUpNames(c, v)
		if c.Case != "" {
			var inTheirCase []string
			for _, name := range v.names {
				inTheirCase = append(inTheirCase, casedPattern(name))
			}
			v.number = e.orMatch(v.number, c.input(), inTheirCase)
		}
		v.number = e.orMatch(v.number, c.input(), v.patterns(c, codes, table.IsRevised()))
	}
	v.number = e.op("Where", v.missing, e.integer(len(v.names)+1), v.number)
	e.addRows(c, v.number, len(v.names), e.weightsIf(c.Marked, c.mark()))
	return v
}

// addRows adds the weights of the category with each number. Those that have no feature
// get the weights of the rare ones, and the number after the last gets those of a missing cell.
func (e *exporter) addRows(c column, number string, last int, missing []float64) {
	var rows []float64
	for n := range last + 1 {
		if n >= 1 && n <= len(c.Categories) {
			rows = append(rows, e.weights(c.first+n-1)...)
		} else {
			rows = append(rows, e.weightsIf(c.Pooled, c.first+len(c.Categories))...)
		}
	}
	e.addRowOf(doubles(append(rows, missing...), last+2, len(missing)), number)
}

// addRowOf adds the row of a table of weights that each number picks.
func (e *exporter) addRowOf(table tensor, number string) {
	e.terms = append(e.terms, e.op("Gather", e.constant(table), e.op("Reshape", number, e.constant(int64s([]int{-1}, 1)))))
}

// addCross adds the term of the pairs of two columns' categories.
func (e *exporter) addCross(c column, a, b *categories) {
	stride, seen := len(b.names)+2, map[int]bool{}
	keys, numbers := []int{0}, []int{0} // a LabelEncoder needs a key, and all pairs may be rare
	for place, parts := range pairs(c) {
		i, j := a.byKey[cell.Key(parts[0])], b.byKey[cell.Key(parts[1])]
		if key := i*stride + j; i > 0 && j > 0 && !seen[key] {
			keys, numbers, seen[key] = append(keys, key), append(numbers, place+1), true
		}
	}
	number := e.lookUp(e.op("Add", e.op("Mul", a.number, e.integer(stride)), b.number), intsAttribute("keys_int64s", keys), numbers)
	number = e.op("Where", e.op("Or", a.missing, b.missing), e.integer(len(c.Categories)+1), number)
	e.addRows(c, number, len(c.Categories), e.weightsIf(false, 0))
}

// blockSize is about the most instructions that RE2 compiles one test to. Past some
// 15,000, its default memory holds no DFA, and it matches slowly and logs each call.
const blockSize = 10_000

// instructions estimates them: one a byte, but one for a class such as [aA].
func instructions(pattern string) int { return len(pattern) - 3*strings.Count(pattern, "[") }

// whichMatch is the place, from 1, of the one pattern that a cell matches, or 0.
//
// ONNX cannot fold case without a locale, nor trim or normalise text; it can only say whether
// text matches a pattern. So one test asks whether the cell is in a block of patterns, and
// one for each bit of its place in the block asks whether it is among those with that bit.
func (e *exporter) whichMatch(text string, patterns []string) string {
	var tests []string
	var worth []float64
	ask := func(among []string, value int) {
		tests, worth = append(tests, e.matches(text, anyOf(among))), append(worth, float64(value))
	}
	for start, end := 0, 0; start < len(patterns); start = end {
		for size := 0; end < len(patterns) && size < blockSize; end++ {
			size += instructions(patterns[end])
		}
		block := patterns[start:end]
		ask(block, start+1)
		for bit := range bits.Len(uint(len(block) - 1)) {
			var among []string
			for place, pattern := range block {
				if place>>bit&1 == 1 {
					among = append(among, pattern)
				}
			}
			ask(among, 1<<bit)
		}
	}
	answers := e.cast(e.join(tests...), float64Type)
	return e.cast(e.op("MatMul", answers, e.constant(doubles(worth, len(worth), 1))), int64Type)
}
