// Package metrics judges a model by its scores on labelled rows that are spread over the
// ranks. Rows count by their weights, every figure is exact, and no rank holds all the rows.
//
// Fill a [Tally] and call [Measure] for all the figures, or call [Rank] for the AUC alone.
package metrics

import "math"

// MaxClasses is the most classes that get a confusion matrix and an AUC, since these
// take a number for each pair of classes, and for each class of each row.
const MaxClasses = 32

// Figures measure a model on held-out rows. One that does not apply is nil. During
// training only Loss, and Accuracy or RMSE, are measured.
type Figures struct {
	// Loss leaves out the penalty. BaselineLoss is that of the best constant for these rows.
	Loss         float64  `json:"loss"`
	BaselineLoss *float64 `json:"baseline_loss,omitempty"`

	Accuracy *float64 `json:"accuracy,omitempty"`
	// With more than two classes, AUC and PRAUC are means of each class against the rest.
	AUC   *float64 `json:"auc,omitempty"`
	PRAUC *float64 `json:"pr_auc,omitempty"`

	RMSE *float64 `json:"rmse,omitempty"`
	MAE  *float64 `json:"mae,omitempty"`
	R2   *float64 `json:"r2,omitempty"`
	// Coverage is the share of the labels that are at most their predictions, under the quantile loss. It should be near the Quantile.
	Coverage *float64 `json:"coverage,omitempty"`
	Quantile float64  `json:"quantile,omitempty"`
	// Deviance is the mean deviance, of a loss that is a likelihood's.
	Deviance *float64 `json:"deviance,omitempty"`

	// For two classes, these are the positive one's mean probability and its share.
	MeanPrediction *float64 `json:"mean_prediction,omitempty"`
	MeanLabel      *float64 `json:"mean_label,omitempty"`

	// Rows counts those that weigh more than 0.
	Rows int64 `json:"rows,omitempty"`
	// Classes names those of the confusion matrix. Of two, the second is positive.
	Classes []string `json:"classes,omitempty"`
	// Confusion sums the rows' weights, by true class and then by predicted class.
	Confusion [][]float64 `json:"confusion,omitempty"`
	// Calibration has the rows in up to ten bins of rising prediction. With more than two
	// classes, that is the likeliest class's probability, and the label is 1 if that class is right.
	Calibration []Bin `json:"calibration,omitempty"`

	Curves `json:"-"`
}

// Name gives the confusion matrix its classes.
func (f *Figures) Name(classes []string) {
	if f.Confusion != nil {
		f.Classes = classes
	}
}

// Bin is the rows of a range of predictions.
type Bin struct {
	Rows           int64   `json:"rows"`
	Weight         float64 `json:"weight"`
	MeanPrediction float64 `json:"mean_prediction"`
	MeanLabel      float64 `json:"mean_label"`
	// StdError is that of the difference between the two means.
	StdError float64 `json:"std_error"`
}

// Curves are the points of plots, which are too many for a summary.
type Curves struct {
	// Cuts are set for two classes. Their thresholds are probabilities, if the model gives any.
	Cuts []Cut
	// Sample is some hundreds of a regression's rows, evenly spaced.
	Sample []Outcome
}

// Outcome is a row's prediction and its label.
type Outcome struct{ Prediction, Label float64 }

// known is nil for a figure that is not defined on the rows.
func known(figure float64) *float64 {
	if math.IsNaN(figure) || math.IsInf(figure, 0) {
		return nil
	}
	return &figure
}
