package load

import (
	"fmt"

	"localsgd/internal/data/schema"
	"localsgd/internal/data/source"
	"localsgd/internal/data/source/cell"
	"localsgd/internal/data/source/raw"
)

// rowCounts holds what a pass over the input has seen.
type rowCounts struct {
	Rows, Nonzeros int64
	// Beyond counts the values that were dropped for lying past the last feature.
	Beyond int64
	// Of a table: the rows left out for having no label, and the cells that were
	// missing or held a new category.
	Blank, Missing, Unseen int64
	// BlankWords counts the blank labels that are spelled as a class might be, and Incomplete the rows left out for a missing cell.
	BlankWords, Incomplete int64
	Skipped                raw.Skipped
	// End is one more than the highest index, which is found at Widest.
	End        uint32
	Widest     position
	HasIndex0  bool
	Text       occurrence
	Numeric    occurrence
	Weighted   occurrence
	Unweighted occurrence
	OutOfRange occurrence
	// MissingLabel is the first in sort order of the words, such as NA, that made a label missing.
	MissingLabel string
	// Labels has a bit for each file that a label is in. It stops growing once it is past MaxClasses.
	Labels map[schema.Label]uint64
	// smallLabels repeats those bits for the labels from -1 up.
	smallLabels [16]uint64
}

// labelledFiles is the number of files that Labels tells apart.
const labelledFiles = 64

func (c *rowCounts) addBlank(row *schema.Row) {
	c.Blank++
	c.addMissingLabel(row.MissingLabel)
	if cell.IsOneOf([]byte(row.MissingLabel), "NA", "N/A", "null") {
		c.BlankWords++
	}
}

func (c *rowCounts) addMissingLabel(word string) {
	if word != "" && (c.MissingLabel == "" || word < c.MissingLabel) {
		c.MissingLabel = word
	}
}

// missingAdvice ends a message about missing labels.
func (c *rowCounts) missingAdvice() string {
	if c.MissingLabel == "" {
		return ""
	}
	return fmt.Sprintf("; if %q is a class, --missing '' keeps it, since only empty cells are then missing", c.MissingLabel)
}

// occurrence counts the rows of one kind, and remembers the first.
type occurrence struct {
	Count int64
	First position
	Label schema.Label
}

func (s *occurrence) add(row *schema.Row, line int64) {
	s.Count++
	if s.Count == 1 {
		s.First.Line, s.Label = line, row.Label
	}
}

func (c *rowCounts) occurrences() [5]*occurrence {
	return [...]*occurrence{&c.Text, &c.Numeric, &c.Weighted, &c.Unweighted, &c.OutOfRange}
}

func (c *rowCounts) addRow(row *schema.Row, line int64) {
	c.Rows++
	c.Nonzeros += int64(len(row.Index))
	c.Missing, c.Unseen = c.Missing+int64(row.Missing), c.Unseen+int64(row.Unseen)
	if row.End > c.End {
		c.End, c.Widest.Line = row.End, line
	}
	c.HasIndex0 = c.HasIndex0 || row.End > 0 && row.Lowest == 0
	if row.Label.Text != "" {
		c.Text.add(row, line)
	} else {
		c.Numeric.add(row, line)
	}
	if row.HasWeight {
		c.Weighted.add(row, line)
	} else {
		c.Unweighted.add(row, line)
	}
}

func (c *rowCounts) addLabel(label schema.Label, files uint64) {
	// Most labels are a few small whole numbers, which need not be looked up for every row.
	if k := int(label.Number) + 1; label.Text == "" && uint(k) < uint(len(c.smallLabels)) && float64(k-1) == label.Number {
		if c.smallLabels[k]&files == files {
			return
		}
		c.smallLabels[k] |= files
	}
	if len(c.Labels) <= schema.MaxClasses && c.Labels[label]&files != files {
		if c.Labels == nil {
			c.Labels = map[schema.Label]uint64{}
		}
		if label.Number == 0 {
			label.Number = 0 // not -0
		}
		c.Labels[label] |= files
	}
}

// place says which piece the counted lines belong to.
func (c *rowCounts) place(at source.Span) {
	c.Widest.Span, c.Skipped = at, at.Skipped
	for _, s := range c.occurrences() {
		s.First.Span = at
	}
}

func (c *rowCounts) merge(other rowCounts) {
	c.Rows, c.Nonzeros, c.Beyond = c.Rows+other.Rows, c.Nonzeros+other.Nonzeros, c.Beyond+other.Beyond
	c.Blank, c.Missing, c.Unseen = c.Blank+other.Blank, c.Missing+other.Missing, c.Unseen+other.Unseen
	c.BlankWords, c.Incomplete = c.BlankWords+other.BlankWords, c.Incomplete+other.Incomplete
	c.Skipped.Add(other.Skipped)
	if other.End > c.End || other.End == c.End && other.Widest.before(c.Widest) {
		c.End, c.Widest = other.End, other.Widest
	}
	c.HasIndex0 = c.HasIndex0 || other.HasIndex0
	for i, theirs := range other.occurrences() {
		ours := c.occurrences()[i]
		if theirs.Count > 0 && (ours.Count == 0 || theirs.First.before(ours.First)) {
			ours.First, ours.Label = theirs.First, theirs.Label
		}
		ours.Count += theirs.Count
	}
	c.addMissingLabel(other.MissingLabel)
	for label, files := range other.Labels {
		c.addLabel(label, files)
	}
}

// noteCounts tells the user what a pass has filled in or left out.
func (l *reader) noteCounts(in *input, seen *rowCounts) {
	for _, cause := range []struct {
		tell  func(format string, args ...any)
		count int64
		words string
	}{
		{l.caution, seen.Beyond, "value(s) belong to features that the training data lacks, and are ignored"},
		{l.note, seen.Skipped.Empty, "line(s) hold no data, and are skipped"},
		{l.caution, seen.Skipped.Comments, "line(s) start with # and lack the table's cells, and are skipped as comments"},
		{l.note, seen.Skipped.Headers, "line(s) repeat the header, and are skipped"},
		{l.caution, seen.Blank, "row(s) have no label, and are left out" + seen.missingAdvice()},
		{l.caution, seen.Incomplete, "row(s) have a missing cell, and are left out, as standard errors need; --mark-missing keeps them"},
		{l.note, seen.Missing,
			"cell(s) are missing; a number or date counts as its column's mean in the training data, and text as no category"},
		{l.caution, seen.Unseen, "cell(s) hold a category that the training data lacks, and count as no category"},
	} {
		if cause.count > 0 {
			cause.tell("%s: %d %s", in.Name(), cause.count, cause.words)
		}
	}
}
