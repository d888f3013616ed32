// Package modelfile holds a trained model: its file, its predictions and its exports.
// It is pure Go, since the public package model is built on it.
package modelfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"localsgd/internal/data/npz"
	"localsgd/internal/data/schema"
	"localsgd/internal/sys/subset"
)

// Model is a linear model in the user's own units.
type Model struct {
	Meta
	// Weights are laid out as in package kernels: feature by feature, the intercepts last.
	Weights []float64
	// Listed, if not nil, has the features that Weights holds. The others' weights are 0.
	Listed *subset.Set
	// Mean is nil in a model of a release before 0.3.0.
	Mean *Mean
	// Source is set for a model that can only be written, since other ranks hold it. Weights then has the intercepts alone.
	Source *Source
}

// Meta is all that is needed to read new data the same way, and to interpret the scores.
type Meta struct {
	Format int    `json:"format"`
	Loss   string `json:"loss"`
	// HuberDelta is set for the Huber loss alone.
	HuberDelta float64 `json:"huber_delta,omitempty"`
	// TweediePower is set for the Tweedie loss alone.
	TweediePower float64 `json:"tweedie_power,omitempty"`
	// Quantile is set for the quantile loss alone.
	Quantile float64 `json:"quantile,omitempty"`
	L2       float64 `json:"l2"`
	L1       float64 `json:"l1,omitempty"`
	// Monotone and Bounds are the values of those flags, which the weights keep to.
	Monotone []string `json:"monotone,omitempty"`
	Bounds   []string `json:"bounds,omitempty"`
	// StdErrors is nil unless they were asked for and found.
	StdErrors *StdErrors `json:"std_errors,omitempty"`
	// Intercept is false if the intercepts were held at zero.
	Intercept bool `json:"fit_intercept"`
	// Scale says how the columns were rescaled when the penalty was applied.
	Scale schema.Scaling `json:"scale"`
	// Scales is nil if they were not, and in a model of format 1 or 2.
	Scales *schema.Scales `json:"scales,omitempty"`
	// TermSpread is the root of the summed variances of a score's terms, as a power of two. If it far
	// exceeds the scores then terms cancel, and the rounding of an input matters.
	TermSpread float64 `json:"term_spread,omitempty"`
	schema.Schema
}

// ConstraintFlags spells Monotone and Bounds as on a command line.
func (m *Meta) ConstraintFlags() string {
	var words []string
	for _, text := range m.Monotone {
		words = append(words, "--monotone", text)
	}
	for _, text := range m.Bounds {
		words = append(words, "--bounds", text)
	}
	return strings.Join(words, " ")
}

// CheckLoss refuses a model whose loss needs another task than the model's. Scoring needs
// only the task, so this package has no list of the losses.
func (m *Meta) CheckLoss(path string, needs schema.Task) error {
	if needs != m.Task {
		return corrupt(path, fmt.Errorf("%s: %w", npz.MetaName, m.misfit()))
	}
	return nil
}

func (m *Meta) misfit() error {
	return fmt.Errorf("the loss %q does not fit a %q task with %d labels", m.Loss, m.Task, len(m.Labels))
}

func (m *Meta) validate() error {
	classes := len(m.Labels)
	fits := map[schema.Task]bool{schema.Regression: classes == 0, schema.Binary: classes == 2, schema.Multiclass: classes >= 2}
	switch {
	case m.Format < 1:
		return errors.New("it has no format")
	case m.Loss == "" || !fits[m.Task]:
		return m.misfit()
	case m.Scales != nil && !m.Scales.Valid():
		return errors.New("its scales are not positive numbers, one for each feature listed")
	case m.Link != "" && (m.Task != schema.Regression || m.Link != schema.LogLink && m.Link != schema.LogitLink):
		return fmt.Errorf("a %q task has no link %q", m.Task, m.Link)
	case m.Loss == "quantile" && !(m.Quantile > 0 && m.Quantile < 1):
		return fmt.Errorf("the quantile %v is out of range", m.Quantile)
	case m.Loss == "tweedie" && !(m.TweediePower >= 1 && m.TweediePower <= 2):
		return fmt.Errorf("the Tweedie power %v is out of range", m.TweediePower)
	}
	return m.Validate()
}

// FirstUnused reports whether the first feature has no weight, as when no training row had it.
func (m *Model) FirstUnused() bool {
	return m.Place(0) < 0 || !slices.ContainsFunc(m.Weights[:m.Outputs()], func(weight float64) bool { return weight != 0 })
}
