package schema

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// Conformer fits rows to a schema.
type Conformer struct {
	schema     *Schema
	firstIndex uint32
	classes    map[Label]int
	// twoNumbers says that the classes are no more than that.
	twoNumbers bool
}

// Conformer returns the conformer for this decoder's rows. It may be shared between goroutines.
func (d *Decoder) Conformer(schema *Schema) *Conformer {
	c := &Conformer{schema: schema, classes: map[Label]int{}}
	c.twoNumbers = len(schema.Labels) == 2 && schema.Labels[0].Text == "" && schema.Labels[1].Text == ""
	if d.ownIndices {
		c.firstIndex = uint32(schema.FirstIndex)
	}
	for class, label := range schema.Labels {
		c.classes[label] = class
	}
	return c
}

// Renumber makes a row's features count from 0.
func (c *Conformer) Renumber(row *Row) error {
	if c.firstIndex == 0 || row.End == 0 {
		return nil
	}
	if row.Lowest == 0 {
		return errors.New("there is a feature 0, but the model's training data counted from 1; if this file counts from 0, give " +
			"--first-index 0")
	}
	for k := range row.Index {
		row.Index[k]--
	}
	row.Lowest, row.End = row.Lowest-1, row.End-1
	return nil
}

// Trim drops the features that the schema lacks, and counts them.
func (c *Conformer) Trim(row *Row) int {
	kept, _ := slices.BinarySearch(row.Index, uint32(c.schema.Features))
	dropped := len(row.Index) - kept
	row.Index, row.Values = row.Index[:kept], row.Values[:kept]
	return dropped
}

// ForScoring makes a row what the schema's model scores, and counts the values that it drops.
func (c *Conformer) ForScoring(row *Row) (dropped int, err error) {
	if err := c.Renumber(row); err != nil {
		return 0, err
	}
	return row.Beyond + c.Trim(row), nil
}

// Target is the stored form of a label.
func (c *Conformer) Target(label Label) (float64, error) {
	if c.schema.Task == Regression {
		if label.Text != "" {
			return 0, fmt.Errorf("the label %s is not a number", label.Quoted())
		}
		if !c.schema.Range.Holds(label.Number) {
			return 0, c.schema.Range.Refusal(label)
		}
		return label.Number, nil
	}
	if c.twoNumbers && label.Text == "" { // which is quicker than hashing the label
		class := 0
		if label.Number == c.schema.Labels[1].Number {
			class = 1
		}
		if label.Number == c.schema.Labels[class].Number {
			return c.schema.Target(class), nil
		}
	}
	class, ok := c.classes[label]
	if !ok {
		return 0, fmt.Errorf("the label %s is not one of the model's classes (%s)", label.Quoted(), ListLabels(c.schema.Labels))
	}
	return c.schema.Target(class), nil
}

// maxMagnitude leaves room in float32 for centring, and in float64 for squares.
const maxMagnitude = 1e30

// CheckForTraining refuses what training cannot use.
func (r *Row) CheckForTraining() error {
	if !r.HasLabel {
		return errors.New("the row has no label")
	}
	if r.Weight < 0 {
		return fmt.Errorf("the row's weight %v is negative", r.Weight)
	}
	if size := max(math.Abs(r.Label.Number), r.Weight); size > maxMagnitude {
		return fmt.Errorf("the label or weight %v is past the limit of %v; if it stands for a missing value, remove the row", size,
			maxMagnitude)
	}
	for k, value := range r.Values {
		if math.Abs(value) > maxMagnitude {
			return hugeValue{int(r.Index[k]), value}
		}
	}
	return nil
}

type hugeValue struct {
	feature int
	value   float64
}

func (e hugeValue) Error() string {
	return fmt.Sprintf("feature %d: %v is past the limit of %v; if it stands for a missing value, leave it out", e.feature, e.value,
		maxMagnitude)
}

// NameColumn rewords a fault from [Row.CheckForTraining] that lies in a column of a table.
func (d *Decoder) NameColumn(err error) error {
	huge, ok := errors.AsType[hugeValue](err)
	if !ok || d.stated.Table == nil {
		return err
	}
	for first, c := range d.stated.Table.Spans() {
		if first == huge.feature && c.IsValue() {
			return fmt.Errorf("column %q: %v is past the limit of %v; if it stands for a missing value, name it with --missing", c.Name,
				huge.value, maxMagnitude)
		}
	}
	return err
}
