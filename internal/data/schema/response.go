package schema

import (
	"fmt"
	"math"

	"localsgd/internal/data/source/cell"
)

// Range is the set of numbers that a loss takes as labels. The empty Range is all of them.
type Range string

// The ranges.
const (
	NonNegative Range = "non-negative"
	Positive    Range = "positive"
	Fraction    Range = "fraction"
)

// Holds reports whether a label is in the range.
func (r Range) Holds(label float64) bool {
	switch r {
	case NonNegative:
		return label >= 0
	case Positive:
		return label > 0
	case Fraction:
		return label >= 0 && label <= 1
	}
	return true
}

// Refusal explains a label that is not in the range.
func (r Range) Refusal(label Label) error {
	advice := map[Range]string{
		NonNegative: "is negative, and this loss takes counts or amounts of 0 or more; mend it, or use --loss squared",
		Positive:    "is not above 0, as the gamma loss needs; mend it, or use --loss tweedie, which takes zeros",
		Fraction: "is not between 0 and 1, as a fraction for the logistic loss must be; mend it, divide percentages by 100, or use " +
			"--loss squared",
	}
	return fmt.Errorf("the label %s %s", label.Compact(), advice[r])
}

// Link is the function of a regression's mean that the score stands for. The empty Link is the mean itself.
type Link string

// The links.
const (
	LogLink   Link = "log"
	LogitLink Link = "logit"
)

// Mean is the prediction for a score.
func (l Link) Mean(score float64) float64 {
	switch l {
	case LogLink:
		return math.Exp(score)
	case LogitLink:
		return 1 / (1 + math.Exp(-score))
	}
	return score
}

// Response is how a regression's labels relate to its scores.
type Response struct {
	Link  Link  `json:"link,omitempty"`
	Range Range `json:"label_range,omitempty"`
}

// maxLogOffset is the logarithm of [maxMagnitude], rounded up.
const maxLogOffset = 70

// CheckOffset refuses an offset that training cannot use.
func (r Response) CheckOffset(offset float64) error {
	switch size := math.Abs(offset); {
	case r.Link == LogLink && size > maxLogOffset:
		return fmt.Errorf("the offset %.6g multiplies the mean by e^%.6g, which is past the limit; an offset is a logarithm, and "+
			"--exposure takes the amount itself", offset, offset)
	case size > maxMagnitude:
		return fmt.Errorf("the offset %v is past the limit of %v; if it stands for a missing value, remove the row", offset, maxMagnitude)
	}
	return nil
}

// Offset returns the first column that adds to the rows' scores, or nil. The table may be nil.
func (s *Table) Offset() *Column {
	if s == nil {
		return nil
	}
	return s.Find(RoleOffset, RoleExposure)
}

func (c *Column) isOffset() bool { return c.Role == RoleOffset || c.Role == RoleExposure }

// readOffset returns what a cell adds to its row's score. No value could stand in for a missing one.
func (c *Column) readOffset(text []byte, mark byte) (float64, error) {
	value, err := cell.Number(text, mark)
	switch {
	case err != nil:
		return 0, fmt.Errorf("the row's %s %w; mend the cell, or remove the row", c.Role, err)
	case c.Role == RoleOffset:
		return value, nil
	case value <= 0:
		return 0, fmt.Errorf("the row's exposure %v is not above 0; mend the cell, or remove the row", value)
	}
	return math.Log(value), nil
}
