package crossval

import (
	"encoding/json"
	"errors"
)

// These types are a search as a checkpoint holds it: a stored format.

type storedSearch struct {
	Folds    int          `json:"folds"`
	Metric   Metric       `json:"metric"`
	AlongL1  bool         `json:"along_l1"`
	Classes  bool         `json:"classes"`
	Open     bool         `json:"open"`
	Paths    []storedPath `json:"paths"`
	Last     *storedStep  `json:"last"`
	Followed []int        `json:"followed"`
	Walk     *storedWalk  `json:"walk,omitempty"`
}

type storedPath struct {
	Other  float64   `json:"other"`
	Values []float64 `json:"values"`
	// A fit that is not yet made is null, or is left off the end.
	Fits [][]*storedFit `json:"fits"`
}

type storedStep struct {
	Path int     `json:"path"`
	Fold int     `json:"fold"`
	L1   float64 `json:"l1"`
	L2   float64 `json:"l2"`
}

type storedFit struct {
	Loss      float64   `json:"loss"`
	Value     float64   `json:"value"`
	Weight    float64   `json:"weight"`
	Baseline  float64   `json:"baseline,omitempty"`
	Converged bool      `json:"converged"`
	Decrease  float64   `json:"decrease,omitempty"`
	Nonzeros  int       `json:"nonzeros,omitempty"`
	Followed  []float64 `json:"followed,omitempty"`
}

type storedWalk struct {
	Guess     float64 `json:"guess"`
	Floor     float64 `json:"floor"`
	Ceiling   float64 `json:"ceiling"`
	Rows      float64 `json:"rows"`
	Automatic bool    `json:"automatic"`
	Reach     int     `json:"reach"`
	Leaps     bool    `json:"leaps"`
	Accuracy  float64 `json:"accuracy"`
	Sample    float64 `json:"sample,omitempty"`
}

// MarshalJSON implements [json.Marshaler].
func (s *Search) MarshalJSON() ([]byte, error) {
	stored := storedSearch{Folds: s.Folds, Metric: s.Metric, AlongL1: s.alongL1, Classes: s.classes, Open: s.Open, Followed: s.Followed}
	if last := s.last; last != nil {
		stored.Last = &storedStep{last.Path, last.Fold, last.L1, last.L2}
	}
	if w := s.walk; w != nil {
		stored.Walk = &storedWalk{w.guess, w.floor, w.ceiling, w.rows, w.automatic, w.reach, w.leaps, w.accuracy, w.sample}
	}
	for _, p := range s.paths {
		stored.Paths = append(stored.Paths, storedPath{p.other, p.values, convertFits(p.fits, len(p.values), func(f *Fit) *storedFit {
			return &storedFit{f.Loss, f.Value, f.Weight, f.Baseline, f.Converged, f.Decrease, f.nonzeros, f.followed}
		})})
	}
	return json.Marshal(stored)
}

// UnmarshalJSON implements [json.Unmarshaler].
func (s *Search) UnmarshalJSON(text []byte) error {
	var stored storedSearch
	if err := json.Unmarshal(text, &stored); err != nil {
		return err
	}
	*s = Search{
		Folds: stored.Folds, Metric: stored.Metric, Open: stored.Open, Followed: stored.Followed,
		alongL1: stored.AlongL1, classes: stored.Classes,
	}
	if last := stored.Last; last != nil {
		s.last = &Step{Path: last.Path, Fold: last.Fold, Penalty: Penalty{last.L1, last.L2}}
	}
	if w := stored.Walk; w != nil {
		s.walk = &walk{w.Guess, w.Floor, w.Ceiling, w.Rows, w.Automatic, w.Reach, w.Leaps, w.Accuracy, w.Sample}
	}
	for _, p := range stored.Paths {
		if s.Folds < 0 || len(p.Fits) != s.Folds+one(s.walk == nil || !s.walk.automatic) || len(p.Values) == 0 {
			return errors.New("a path of the cross-validation does not have its folds")
		}
		s.paths = append(s.paths, path{p.Other, p.Values, convertFits(p.Fits, len(p.Values), func(f *storedFit) *Fit {
			return &Fit{f.Loss, f.Value, f.Weight, f.Baseline, f.Converged, f.Decrease, f.Nonzeros, f.Followed}
		})})
	}
	return nil
}

func convertFits[From, To any](folds [][]*From, values int, convert func(*From) *To) [][]*To {
	converted := make([][]*To, len(folds))
	for fold, fits := range folds {
		converted[fold] = make([]*To, values)
		for k, fit := range fits[:min(values, len(fits))] {
			if fit != nil {
				converted[fold][k] = convert(fit)
			}
		}
	}
	return converted
}
