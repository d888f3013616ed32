package settings

import (
	"slices"

	"localsgd/internal/data/schema"
	"localsgd/internal/objective/loss"
	"localsgd/internal/sys/fault"
)

// The methods.
const (
	Newton = "newton"
	SGD    = "sgd"
)

// chooseMethod settles auto: Local SGD if any of its settings is given. Newton rounds,
// named outright, take only those of them that mean something there.
func (v *Values) chooseMethod() error {
	method := Newton
	if v.unevenShards() || v.SharesRows() {
		method = SGD
	}
	for _, s := range All {
		if !s.Is(OfSGD) || !v.Given(s.Name) {
			continue
		}
		method = SGD
		if v.Method == Newton && !s.Is(OfNewton) && v.Text(s.Name) != s.Default {
			return fault.Input("--%s belongs to --method sgd; leave out one of --%s and --method newton", s.Name, s.Name)
		}
	}
	if v.Method == Newton && slices.Contains([]string{"oneshot", "theory"}, string(v.Schedule)) {
		return fault.Input("--schedule %s belongs to --method sgd; under --method newton give a number of steps, or leave it out",
			v.Schedule)
	}
	if v.Method == "auto" {
		v.Method, v.texts["method"] = method, method
	}
	v.chooseObjective()
	return v.checkNewtonOnly()
}

// checkNewtonOnly refuses under another method what only Newton rounds can do.
func (v *Values) checkNewtonOnly() error {
	if v.Method == Newton {
		return nil
	}
	if v.logLink() || loss.HasKink(v.Loss) { // whose curvature has no bound, so that no step is safe
		return NeedsNewton("--loss " + v.Loss)
	}
	for _, name := range []string{"l2", "huber-delta"} {
		if v.Text(name) == auto {
			return NeedsNewton("--" + name + " auto")
		}
	}
	for _, name := range Names(NewtonOnly) {
		if v.Given(name) {
			return NeedsNewton("--" + name)
		}
	}
	return nil
}

func (v *Values) logLink() bool {
	return loss.ResponseOf(v.Loss, 0).Link == schema.LogLink
}

// NeedsNewton refuses a setting that Local SGD lacks.
func NeedsNewton(setting string) error {
	return fault.Input("%s needs --method newton; leave out --method sgd and the settings that choose it, such as --step and --epochs",
		setting)
}

// choosePrecision gives --std-errors, and Newton rounds without a penalty, the rows in 64 bits. In 32, a column that
// follows from others differs from them by its rounding, and those rounds would fit that noise with
// weights in the millions, which the data as given does not bear out.
func (v *Values) choosePrecision() {
	if !v.Given("precision") && v.Method == Newton && (v.StdErrors || v.MayLackPenalty()) {
		v.Precision, v.texts["precision"] = 64, "64"
	}
}
