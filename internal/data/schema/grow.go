package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
)

// clone returns a table whose columns can gain categories without changing the original's.
func (s *Table) clone() *Table {
	copied := *s
	copied.vocabularies = nil
	copied.Columns, copied.Crosses = slices.Clone(s.Columns), slices.Clone(s.Crosses)
	for _, c := range copied.Spans() {
		c.Categories, c.Buckets = slices.Clip(c.Categories), slices.Clip(c.Buckets)
	}
	return &copied
}

// canGrow reports whether training on more rows may change how a column is read. The table may be nil.
func (s *Table) canGrow() bool {
	return s != nil && slices.ContainsFunc(s.Columns, func(c Column) bool { return c.canGrow() })
}

func (c *Column) canGrow() bool { return c.hasVocabulary() || c.Trend != nil && c.Trend.Period == 0 }

// extendTrend lets a trend run over the times of a profile too.
func (c *Column) extendTrend(t *ColumnProfile) {
	first, last := t.Lowest, t.Highest
	if all := t.times(c.DateOrder); c.Role == RoleDate && all.Count > 0 {
		first, last = all.First, all.Last
	} else if c.Role == RoleDate || t.Numbers == 0 {
		return
	}
	added := trendOver(first, last)
	c.Trend = &Trend{From: min(c.Trend.From, added.From), Until: max(c.Trend.Until, added.Until)}
}

// growTable gives a known table the categories and words that are new in a profile. They
// follow their column's old ones.
func (d *Decoder) growTable(p *Profile, forEach ForEach) (notes []string) {
	table := d.stated.Table
	added, tooMany := make([]int, table.size()), make([]bool, table.size())
	forEach(table.size(), func(i int) {
		if c := table.at(i); c.hasVocabulary() {
			before := c.own()
			tooMany[i] = !table.grow(c, &p.Columns[i], cmp.Or(d.choice.MinCount, c.MinCount))
			added[i] = c.own() - before
		} else if c.canGrow() {
			c.extendTrend(&p.Columns[i])
		}
	})
	table.countSlopes()
	var grown []string
	for i, n := range added {
		if n > 0 {
			grown = append(grown, strconv.Quote(table.at(i).Name)+" ("+strconv.Itoa(n)+")")
		}
		if tooMany[i] {
			notes = append(notes, d.caution(fmt.Sprintf("the column %q now has more than %d different values, and gains no categories; "+
				"a new model would hash it", table.at(i).Name, MaxCategories)))
		}
	}
	if grown != nil {
		notes = append(notes, "the model gains features for new categories or words: "+List(grown))
	}
	d.encoder = newEncoder(d, newData, forEach)
	return notes
}

// grow adds what has at least a count. It reports false if the profile has lost the names that it needs.
func (s *Table) grow(c *Column, t *ColumnProfile, least int64) bool {
	known := s.newVocabulary(c)
	if c.HashBits > 0 {
		counts := t.Spellings.Buckets
		if c.Role == RoleText {
			counts = t.Spellings.buckets()
		}
		buckets, _ := bucketsOf(&counts, least)
		c.Buckets = append(c.Buckets,
			slices.DeleteFunc(buckets, func(bucket uint32) bool { return known.places.get(uint64(bucket)) > 0 })...)
		return true
	}
	if t.Spellings.sampled() {
		return false
	}
	categories := t.categories(cmp.Or(c.Case, CaseIgnore), c.Codes && s.IsRevised()).categories
	c.Categories = append(c.Categories, slices.DeleteFunc(namesOf(categories, least), func(name string) bool {
		number, err := strconv.ParseFloat(name, 64)
		return known.find([]byte(name)) > 0 || err == nil && known.respelled([]byte(name), number) > 0
	})...)
	return true
}

// Origins gives, for each feature of a schema that grew from this one, the feature here that
// scored the same rows, or -1. A new category was scored as a rare one, if those are pooled.
func (s *Schema) Origins(grown *Schema) []int {
	origins := make([]int, 0, grown.Features)
	keep := func(first, end int) {
		for feature := first; feature < end; feature++ {
			origins = append(origins, feature)
		}
	}
	if s.Table == nil {
		keep(0, s.Features)
		return append(origins, slices.Repeat([]int{-1}, grown.Features-s.Features)...)
	}
	i := 0
	for first, c := range s.Table.Spans() {
		origin := -1
		if c.Pooled {
			origin = first + c.own()
		}
		keep(first, first+c.own())
		origins = append(origins, slices.Repeat([]int{origin}, grown.Table.at(i).own()-c.own())...)
		keep(first+c.own(), first+c.Width())
		i++
	}
	return origins
}
