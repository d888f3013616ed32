package load

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"localsgd/internal/data/schema"
	"localsgd/internal/sys/fault"
)

// fewRows may each have a class of their own, as a made-up example does.
const fewRows = 20

// settleSchema decides how the data is to be read, now and by the model.
func (l *loader) settleSchema(staged *stage) (schema.Schema, error) {
	s, err := l.chooseSchema(staged.input, staged)
	if err != nil {
		return s, err
	}
	return s, l.choosePositive(staged.input, &s)
}

func (l *loader) chooseSchema(in *input, staged *stage) (schema.Schema, error) {
	if l.Known != nil {
		s := *l.Known
		if l.resumed != nil && int(staged.End) > s.Features {
			return s, l.resumed.explain(fault.Input("%s: the run was begun on data with %d features", staged.locate(staged.Widest),
				s.Features))
		}
		if s.Table != nil && int(staged.End) > s.Features {
			return s, fault.Input("%s: the model has the %d features of a table, and cannot take more", staged.locate(staged.Widest),
				s.Features)
		}
		s.Features = max(s.Features, int(staged.End))
		return s, nil
	}
	s := in.Stated()
	s.Task, s.Means = l.Task, in.means
	if m := in.Headers()[0].Matrix; m != nil && s.Means == nil {
		s.Means = m.Means
	}
	if staged.End == 0 {
		return s, fault.Input("%s: no row has a feature; a LIBSVM line looks like 1 3:0.5 7:1, and a table has commas, semicolons, "+
			"tabs, spaces or the --separator between its cells", in.Name())
	}
	s.FirstIndex = in.FirstIndex(staged.HasIndex0)
	if in.OwnIndices() {
		if s.FirstIndex == 0 && l.Columns.FirstIndex == nil {
			l.note("the features count from 0")
		}
		s.Features = int(staged.End) - s.FirstIndex
	}
	if staged.Weighted.Count > 0 {
		s.Weighted = true
		l.note("the rows have weights (label:weight)")
	}
	if s.Table != nil {
		l.notes = append(l.notes, s.Table.Describe()...)
	}
	if err := cmp.Or(l.checkLabelKinds(staged), staged.checkBlankWords(in)); err != nil {
		return s, err
	}
	labels := slices.SortedFunc(maps.Keys(staged.Labels), func(a, b schema.Label) int {
		return cmp.Or(strings.Compare(a.Text, b.Text), cmp.Compare(a.Number, b.Number))
	})
	if s.Task == "" {
		if s.Task = l.guessTask(labels, staged.Rows); s.Task == schema.Regression {
			if err := l.checkQuantities(staged, labels); err != nil {
				return s, err
			}
		}
	}
	if l.Response.Range == schema.Fraction && len(labels) > 2 && slices.ContainsFunc(labels, isFraction) {
		s.Task = schema.Regression
		l.note("the labels are fractions, and the predictions will be too; where they are shares of unequal counts, give those as --weight")
	}
	switch {
	case len(labels) == 1 && l.Task != schema.Regression:
		return s, fault.Input("%s: every row has the label %s, so there is only one class and nothing to learn%s", in.Name(),
			labels[0].Quoted(), in.LabelAdvice())
	case s.Task == schema.Regression:
		s.Response = l.Response
		return s, checkRange(staged, s.Response, labels)
	case staged.Text.Count > fewRows && int64(len(labels)) == staged.Rows && !l.Columns.Rules.UniqueLabels:
		return s, fault.Input("%s: each of the %d rows has a label of its own, such as %s, so there are no classes to learn%s", in.Name(),
			staged.Rows, labels[0].Quoted(), in.LabelAdvice())
	case len(labels) > schema.MaxClasses:
		return s, fault.Input("%s: there are more than %d different labels, the limit for classes; for regression use --loss squared%s",
			in.Name(), schema.MaxClasses, in.LabelAdvice())
	case s.Task == schema.Binary && len(labels) > 2:
		return s, fault.Input(
			"%s: this loss needs two labels, and there are %d (%s); use --loss softmax for classes or --loss squared for numbers",
			in.Name(), len(labels), schema.ListLabels(labels))
	}
	s.Labels = labels
	l.checkSharedLabels(staged, labels)
	return s, nil
}

func isFraction(label schema.Label) bool { return label.Number != math.Trunc(label.Number) }

// checkRange refuses labels that a regression's loss cannot fit.
func checkRange(s *stage, response schema.Response, labels []schema.Label) error {
	switch {
	case s.OutOfRange.Count > 0:
		return fault.Input("%s: %w", s.locate(s.OutOfRange.First), response.Range.Refusal(s.OutOfRange.Label))
	case response.Link == schema.LogLink && len(labels) == 1 && labels[0].Number == 0:
		return fault.Input("%s: every row has the label 0, so the mean has no logarithm and there is nothing to learn%s", s.Name(),
			s.LabelAdvice())
	}
	return nil
}

// checkLabelKinds refuses a stray word among numbers, unless classes were asked for.
func (l *loader) checkLabelKinds(s *stage) error {
	if s.Text.Count == 0 || l.Classes || l.Task == schema.Multiclass || l.Task == schema.Binary && len(s.Labels) == 2 {
		return nil
	}
	switch {
	case s.Numeric.Count == 0 && l.Task == schema.Regression:
		return fault.Input("%s: the label %s is not a number, which this loss needs; for classes use --loss auto", s.locate(s.Text.First),
			s.Text.Label.Quoted())
	case s.Numeric.Count >= s.Text.Count:
		return fault.Input("%s: the label %s is not a number, as most are; mend it, or use --loss softmax if it is a class",
			s.locate(s.Text.First), s.Text.Label.Quoted())
	case s.Numeric.Count > 0:
		return fault.Input("%s: the label %s is a number, and most are text; mend it, or use --loss softmax if it is a class",
			s.locate(s.Numeric.First), s.Numeric.Label)
	}
	return nil
}

func (l *loader) guessTask(labels []schema.Label, rows int64) schema.Task {
	// More than a few look like classes if they leave no number out, and each has some rows.
	const fewClasses = 100
	n := len(labels)
	counting := n <= schema.MaxClasses && labels[n-1].Number-labels[0].Number < 1.1*float64(n) && rows >= 2*int64(n)
	switch {
	case len(labels) == 2:
		return schema.Binary
	case labels[0].Text != "" || l.Classes:
		return schema.Multiclass
	case (n <= fewClasses || counting) && !slices.ContainsFunc(labels, isFraction):
		l.note("the labels are %d whole numbers, and are fitted as quantities; if they are classes, use --loss softmax", len(labels))
	}
	return schema.Regression
}

// checkSharedLabels warns of a file with several classes that no other file has, as when
// one writes them with a full stop. A file for each class is common, and is let be.
func (l *reader) checkSharedLabels(staged *stage, labels []schema.Label) {
	if len(staged.Files) > labelledFiles {
		return
	}
	for file := len(staged.Files) - 1; file > 0; file-- {
		var own, others []schema.Label
		shared := false
		for _, label := range labels {
			switch files, bit := staged.Labels[label], uint64(1)<<file; {
			case files == bit:
				own = append(own, label)
			case files&bit == 0:
				others = append(others, label)
			default:
				shared = true
			}
		}
		if !shared && len(own) > 1 && len(others) > 1 {
			l.warn("the files share no label: %s has %s, and the rest have %s. All of them are taken for classes; if they are the "+
				"same ones, spell them alike",
				staged.Files[file].Name, schema.ListLabels(own), schema.ListLabels(others))
			return
		}
	}
}

// choosePositive puts the class that the user calls positive second.
func (l *loader) choosePositive(in *input, s *schema.Schema) error {
	if l.Positive == "" {
		return nil
	}
	place, err := s.FindPositive(l.Positive)
	switch {
	case err != nil:
		return fault.Input("%s: %w", in.Name(), err)
	case place == 0 && l.Known != nil:
		return fault.Input("the model of --init has the positive class %s, so --positive %s cannot continue it; leave out one of the two",
			s.Labels[1].Quoted(), l.Positive)
	case place == 0:
		slices.Reverse(s.Labels)
	}
	return nil
}
