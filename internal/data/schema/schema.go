// Package schema turns records into features and labels, for training and scoring alike.
// It is pure Go, and knows nothing of files or ranks.
//
// A [Schema] is what a model keeps of its training data. A [Decoder] turns an input's
// records into rows, and a [Conformer] fits those rows to a schema. For a new table the
// decoder starts from the header, and a [Profile] of the rows settles each column's role.
package schema

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"localsgd/internal/data/source/raw"
)

// The limits on a schema.
const (
	MaxFeatures = raw.MaxFeatures
	MaxClasses  = 10_000
)

// Task is the kind of label.
type Task string

// The tasks. The empty Task asks for one to be chosen from the labels.
const (
	Regression Task = "regression"
	Binary     Task = "binary"     // labels are stored as -1 and +1
	Multiclass Task = "multiclass" // labels are stored as 0, 1, ...
)

// Scaling names how the columns were rescaled for training. Package scale has the values.
type Scaling string

// Schema is all that is needed to read new data as the training data was read.
// It is stored in model files.
type Schema struct {
	Task     Task `json:"task"`
	Features int  `json:"features"`
	// FirstIndex is the LIBSVM index of feature 0: either 0 or 1.
	FirstIndex int `json:"first_index"`
	// Labels lists the classes in sort order, unless two were swapped: the second is positive.
	Labels []Label `json:"labels,omitempty"`
	Response
	// Weighted says that LIBSVM lines start with label:weight.
	Weighted bool `json:"label_weights,omitempty"`
	// Table is set if the data was a table.
	Table *Table `json:"table,omitempty"`
	// Means stand in for NaN, and are set if the data was a matrix that had any.
	Means []float64 `json:"means,omitempty"`
	// IDs is set if the data was LIBSVM text whose indices were renumbered.
	IDs *IDs `json:"ids,omitempty"`
}

// Validate checks the features of a schema that was read from a file.
func (s *Schema) Validate() error {
	switch {
	case s.Features < 1 || s.Features > MaxFeatures || len(s.Labels) > MaxClasses || s.FirstIndex < 0 || s.FirstIndex > 1:
		return fmt.Errorf("%d features from index %d and %d labels are out of range", s.Features, s.FirstIndex, len(s.Labels))
	case s.Table != nil && s.IDs != nil:
		return errors.New("it has both a table and ids")
	case s.IDs != nil:
		return s.IDs.Validate(s.Features)
	case s.Table != nil:
		return s.Table.Validate(s.Features)
	}
	return nil
}

// FeatureNames names the features of a table or of ids. It is nil for indices that count.
func (s *Schema) FeatureNames() (names []string) {
	if s.Table != nil {
		return s.Table.FeatureNames()
	}
	if s.IDs == nil {
		return nil
	}
	prefix := ""
	if s.IDs.HashBits > 0 {
		prefix = "#"
	}
	for _, id := range s.IDs.List {
		names = append(names, prefix+strconv.FormatUint(id, 10))
	}
	return names
}

// FeatureMeans gives the means that stand in for NaN in a row of bare numbers, or nil. The schema may be nil.
func (s *Schema) FeatureMeans() []float64 {
	if s == nil {
		return nil
	}
	if s.Table == nil {
		return s.Means
	}
	var means []float64
	for _, c := range s.Table.Columns {
		if c.Role == RoleNumber {
			means = append(means, c.Mean)
		}
	}
	if len(means) != s.Features {
		return nil
	}
	return means
}

// Outputs is the number of scores that a model of this data gives a row.
func (s *Schema) Outputs() int {
	if s.Task == Multiclass {
		return len(s.Labels)
	}
	return 1
}

// Target is the stored form of a class, given by its place in Labels.
func (s *Schema) Target(class int) float64 {
	if s.Task == Binary {
		return float64(2*class - 1)
	}
	return float64(class)
}

// Class is the inverse of [Schema.Target].
func (s *Schema) Class(target float64) int {
	if s.Task == Binary {
		return int(target+1) / 2
	}
	return int(target)
}

// Label is a class's name or a number.
type Label = raw.Label

// ListLabels names a few labels for a message.
func ListLabels(labels []Label) string {
	const shown = 6
	var names []string
	for _, label := range labels[:min(shown, len(labels))] {
		names = append(names, label.Quoted())
	}
	if len(labels) > shown {
		names = append(names, "...")
	}
	return strings.Join(names, ", ")
}
