package load

import (
	"slices"

	"localsgd/collective"
	"localsgd/internal/data/load/packed"
	"localsgd/internal/data/schema"
	"localsgd/internal/sys/fault"
)

// Where the labels can well be read in two ways, these refuse to guess.

// checkBlankWords refuses a word such as NA that is about as common among text labels as the classes are.
func (c *rowCounts) checkBlankWords(in *input) error {
	const fewest, share = 5, 10
	table := in.Stated().Table
	if table == nil || in.known || in.Rules().NoDoubts || table.MissingWords != nil || c.Text.Count == 0 || c.BlankWords < fewest {
		return nil
	}
	classes := table.Find(schema.RoleLabel).Categories
	if !slices.ContainsFunc(classes, func(name string) bool { return !schema.IsYesOrNo(name) }) ||
		share*c.BlankWords < c.Rows && 2*c.BlankWords*int64(len(classes)) < c.Rows {
		return nil
	}
	return fault.Input("%s: %d rows have the label %q; give --missing '' if it is a class, or --missing %s if they have no label",
		in.Name(), c.BlankWords, c.MissingLabel, schema.ShellWord(c.MissingLabel))
}

// checkQuantities refuses whole numbers that may as well be classes. The labels are sorted. All ranks call it together.
func (l *loader) checkQuantities(staged *stage, labels []schema.Label) error {
	const fewClasses, letters, rowsAClass = 10, 26, 5
	n, table := len(labels), staged.Stated().Table
	if l.Columns.Rules.NoDoubts || n < 3 || n > schema.MaxClasses || staged.Rows <= max(fewRows, rowsAClass*int64(n)) ||
		slices.ContainsFunc(labels, isFraction) || table != nil && table.Find(schema.RoleLabel).NamesQuantity() {
		return nil
	}
	// More than a few must leave no number out, and many must not go by another name.
	lowest, highest := labels[0].Number, labels[n-1].Number
	counting := lowest >= -1 && lowest <= 1 && highest-lowest < 1.1*float64(n)
	otherName := table != nil && table.Named && !table.Find(schema.RoleLabel).NamesClasses()
	if n > fewClasses && !counting || n > letters && otherName || tailsOff(staged.countLabels(labels)) {
		return nil
	}
	return fault.Input("%s: the labels are %d whole numbers (%s); give --loss softmax if they are classes, or --loss squared if they are "+
		"quantities%s", staged.Name(), n, schema.ListLabels(labels), staged.LabelAdvice())
}

func (s *stage) countLabels(labels []schema.Label) []float64 {
	places, counts := map[float64]int{}, make([]float64, len(labels))
	for place, label := range labels {
		places[label.Number] = place
	}
	s.Each(func(_ int64, r packed.Row) { counts[places[r.Label]]++ })
	s.Comm.Allreduce(counts, collective.Sum)
	return counts
}

// tailsOff reports whether the rows of the labels rise to one peak and then dwindle, as those of counts and grades do.
func tailsOff(counts []float64) bool {
	const fewest, tailShare, noise = 5, 10, 10
	peak := slices.Index(counts, slices.Max(counts))
	falls := func(from, end, step int) bool {
		for k, least := from, counts[from]; k != end; k += step {
			if least = min(least, counts[k]); counts[k] > 2*least+noise {
				return false
			}
		}
		return true
	}
	return len(counts) >= fewest && tailShare*counts[len(counts)-1] < counts[peak] && falls(peak, len(counts), 1) && falls(peak, -1, -1)
}
