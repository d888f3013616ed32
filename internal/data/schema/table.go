package schema

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"localsgd/internal/data/source/cell"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/data/spline"
)

// MaxCategories is the most different values that a column may have before it is hashed.
const MaxCategories = 100_000

// Role says what a column is used for.
type Role string

// The roles. The first six make features.
const (
	RoleNumber Role = "number"
	RoleDate   Role = "date"  // days since 1970, and a feature for each level of its calendar
	RoleText   Role = "text"  // a feature for each category
	RoleWords  Role = "words" // free text: a feature for each word and pair of words
	// A cross with a number in it has a slope for each category of its other column, or is the product of two numbers.
	RoleSlopes  Role = "slopes"
	RoleProduct Role = "product"
	RoleLabel   Role = "label"
	RoleWeight  Role = "weight"
	RoleIgnored Role = "ignored"
	// An offset is added to the score, and so is the logarithm of an exposure.
	RoleOffset   Role = "offset"
	RoleExposure Role = "exposure"
)

// Table describes the columns of the training data. It is stored in model files.
type Table struct {
	// Named is false if the data had no header, and the names are made up.
	Named   bool     `json:"named"`
	Columns []Column `json:"columns"`
	// Dialect is what the user said of how the files are written.
	Dialect raw.Dialect `json:"dialect,omitzero"`
	// Crosses are made from two columns: the pairs of their categories, their slopes or product, or the days between their dates.
	// Their features follow those of Columns.
	Crosses []Column `json:"crosses,omitempty"`
	// MissingWords, if there are any, replace the usual spellings of a missing cell.
	MissingWords []string `json:"missing_words,omitempty"`
	// Smoothing is set if the table was trained on with --smooth.
	Smoothing *Smoothing `json:"smoothing,omitempty"`
	// Revision is 0 in the tables of releases up to 0.2.0, which are still read as they were. From 1 on, a new date is in its
	// column's DateOrder whatever the other rows show, a code is found by its value in any format, and Parquet's metadata counts.
	Revision int `json:"revision,omitempty"`

	// vocabularies is nil, or has each column's and cross's.
	vocabularies []*vocabulary
}

// IsRevised reports whether the table is younger than release 0.2.0.
func (s *Table) IsRevised() bool { return s.Revision > 0 }

// Column is one column of the training data. Its features are its value, Calendar and Curve, or its Categories
// or Buckets, then one if it is Pooled, and one if it is Marked.
type Column struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Header is the name as the file has it, if that has other spacing.
	Header string `json:"header,omitempty"`
	// Mean stands in for a missing number or date.
	Mean float64 `json:"mean,omitempty"`
	// Missing counts the cells that the training data lacked.
	Missing int64 `json:"missing,omitempty"`
	// Categories are the values of a text column, or of a label that is text.
	Categories []string       `json:"categories,omitempty"`
	DateOrder  cell.DateOrder `json:"date_order,omitempty"`
	// Identifier says that the column is ignored because its values hardly repeat.
	Identifier bool `json:"identifier,omitempty"`

	// Log says that a number x is read as sign(x) log(1 + |x|). Mean is in those units.
	Log bool `json:"log,omitempty"`
	// DashIsZero says that the numbers are money, where a lone dash means 0.
	DashIsZero bool `json:"dash_is_zero,omitempty"`
	// Codes says that the categories are mostly numbers, so that 501 and 501.0 find 00501.
	Codes bool `json:"codes,omitempty"`
	// With HashBits, the features are the Buckets that the training data used.
	HashBits int      `json:"hash_bits,omitempty"`
	Buckets  []uint32 `json:"buckets,omitempty"`
	// BucketNames has the commonest word or pair of each of the first Buckets of free text, or "".
	BucketNames []string `json:"bucket_names,omitempty"`
	// MinCount is the count below which a category or word got no feature of its own.
	// Pooled says that there were such categories, and that they share one with any new ones.
	MinCount int64 `json:"min_count,omitempty"`
	Pooled   bool  `json:"pooled,omitempty"`
	// Marked says that a feature is 1 where the cell is missing.
	Marked bool `json:"marked,omitempty"`
	// Case is empty if spellings that differ in letter case are one category.
	Case Case `json:"case,omitempty"`
	// Trend, if set, bounds a date, or a number that is a time.
	Trend    *Trend   `json:"trend,omitempty"`
	Calendar Calendar `json:"calendar,omitzero"`
	// Ticks says that a date may be a number in this unit.
	Ticks Ticks `json:"ticks,omitempty"`
	// Of has the places among the table's columns of the two that a cross is made from.
	Of []int `json:"of,omitempty"`
	// Centres are taken off the numbers in a cross. Slopes counts the categories that have one.
	Centres []float64 `json:"centres,omitempty"`
	Slopes  int       `json:"slopes,omitempty"`
	// Curve is set for a column of --smooth, unless that has stayed a line.
	Curve *spline.Curve `json:"curve,omitempty"`
}

// own is the number of features that stand for the column's value, or for one category or bucket.
func (c *Column) own() int {
	switch c.Role {
	case RoleNumber, RoleDate:
		return 1 + c.Calendar.size() + c.Curve.Size()
	case RoleSlopes:
		return c.Slopes
	case RoleProduct:
		return 1
	case RoleText, RoleWords:
		return len(c.Categories) + len(c.Buckets)
	case RoleLabel, RoleWeight, RoleIgnored, RoleOffset, RoleExposure:
	}
	return 0
}

// Width is the number of features that the column makes.
func (c *Column) Width() int {
	width := c.own()
	if c.Pooled {
		width++
	}
	if c.Marked {
		width++
	}
	return width
}

func (c *Column) isFeature() bool { return c.IsValue() || c.hasVocabulary() }

// IsValue reports whether the column's first feature is its number or date.
func (c *Column) IsValue() bool { return c.Role == RoleNumber || c.Role == RoleDate }

func (c *Column) hasVocabulary() bool { return c.Role == RoleText || c.Role == RoleWords }

// Spans yields the columns and then the crosses, each with the place of its first feature.
func (s *Table) Spans() iter.Seq2[int, *Column] {
	return func(yield func(int, *Column) bool) {
		first := 0
		for i := range s.size() {
			c := s.at(i)
			if !yield(first, c) {
				return
			}
			first += c.Width()
		}
	}
}

// size and at treat the crosses as further columns.
func (s *Table) size() int { return len(s.Columns) + len(s.Crosses) }

func (s *Table) at(i int) *Column {
	if i < len(s.Columns) {
		return &s.Columns[i]
	}
	return &s.Crosses[i-len(s.Columns)]
}

// Features is the number of features that all columns make. A model must have one, so a table
// of an offset alone has one that is always 0.
func (s *Table) Features() (n int) {
	for first, c := range s.Spans() {
		n = first + c.Width()
	}
	if n == 0 && s.Offset() != nil {
		return 1
	}
	return n
}

// FeatureNames gives each feature's column, with its category or bucket if it has one.
func (s *Table) FeatureNames() (names []string) {
	for _, c := range s.Spans() {
		names = s.appendNames(names, c)
	}
	if names == nil && s.Offset() != nil {
		return []string{"(none)"}
	}
	return names
}

// CycleName names a part of a date, such as hour(sent).
func (c *Column) CycleName(cycle Cycle) string { return cycle.String() + "(" + c.Name + ")" }

// Find returns the first column that has one of the roles, or nil.
func (s *Table) Find(roles ...Role) *Column {
	if i := slices.IndexFunc(s.Columns, func(c Column) bool { return slices.Contains(roles, c.Role) }); i >= 0 {
		return &s.Columns[i]
	}
	return nil
}

// NeedsCells names something that keeps a row of bare numbers from standing for a row of
// the table. It returns "" if the features are just the columns' numbers.
func (s *Table) NeedsCells() string {
	for _, c := range s.Spans() {
		switch {
		case c.isOffset() || c.isFeature() && c.Role != RoleNumber:
			return fmt.Sprintf("the %s column %q", c.Role, c.Name)
		case c.Log:
			return fmt.Sprintf("the logarithm of the column %q", c.Name)
		case c.IsInteraction():
			return fmt.Sprintf("the cross %q", c.Name)
		case c.Curve != nil:
			return fmt.Sprintf("the curve of the column %q", c.Name)
		case c.Trend != nil:
			return fmt.Sprintf("the time column %q", c.Name)
		case c.Marked:
			return fmt.Sprintf("a feature for the missing cells of the column %q", c.Name)
		}
	}
	if cell.NewMissing(s.MissingWords).HasNumbers() {
		return "numbers that mean missing"
	}
	return ""
}

// Validate checks a schema that was read from a file.
func (s *Table) Validate(features int) error {
	for i := range s.size() {
		if err := s.validateColumn(s.at(i), i >= len(s.Columns)); err != nil {
			return fmt.Errorf("the column %q %w", s.at(i).Name, err)
		}
	}
	if s.Features() != features {
		return fmt.Errorf("the columns make %d features, not %d", s.Features(), features)
	}
	return nil
}

func (s *Table) validateColumn(c *Column, isCross bool) error {
	partRole := map[Role]Role{RoleText: RoleText, RoleNumber: RoleDate}[c.Role]
	unfit := func(i int) bool { return i < 0 || i >= len(s.Columns) || s.Columns[i].Role != partRole }
	switch {
	case isCross && c.IsInteraction():
		return s.validateInteraction(c)
	case c.Curve != nil && (!c.IsValue() || isCross || !c.Curve.Valid()):
		return errors.New("has a curve that is not valid")
	case !c.isFeature() && !c.isOffset() && c.Role != RoleLabel && c.Role != RoleWeight && c.Role != RoleIgnored:
		return fmt.Errorf("has the unknown role %q", c.Role)
	case c.HashBits < 0 || c.HashBits > MaxHashBits || c.HashBits > 0 && len(c.Categories) > 0 || c.HashBits == 0 &&
		(len(c.Buckets) > 0 || c.Role == RoleWords), len(c.BucketNames) > len(c.Buckets):
		return fmt.Errorf("cannot have %d hash bits with %d categories and %d buckets", c.HashBits, len(c.Categories), len(c.Buckets))
	case c.Log && c.Role != RoleNumber || c.Pooled && c.Role != RoleText || c.Marked && !c.isFeature(),
		c.Role != RoleDate && (c.Calendar.size() > 0 || c.Ticks != 0), c.Trend != nil && !c.IsValue(), !c.Calendar.valid(), c.Ticks < 0,
		c.Case != "" && c.Case != CaseAuto && c.Case != CaseKeep:
		return fmt.Errorf("has settings that do not suit the role %q", c.Role)
	case isCross != (c.Of != nil) || isCross && (len(c.Of) != 2 || slices.ContainsFunc(c.Of, unfit)):
		return fmt.Errorf("cannot be a cross of the columns %v", c.Of)
	}
	return nil
}
