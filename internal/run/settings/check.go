package settings

import (
	"slices"

	"localsgd/internal/objective/loss"
	"localsgd/internal/sys/fault"
)

// ErrNegativeTime refuses either of train's two durations.
var ErrNegativeTime = fault.Input("--checkpoint-every and --timeout cannot be negative")

// checkCombination refuses settings that contradict each other.
func (v *Values) checkCombination() error {
	for _, name := range loss.Names() {
		if flag := loss.ParameterOf(name); flag != "" && v.Given(flag) && v.Loss != name {
			return fault.Input("--%s needs --loss %s", flag, name)
		}
	}
	for _, rule := range []struct {
		broken bool
		advice string
	}{
		{len(v.data) == 0 && v.Synthetic == "", "train needs a data file, as in: localsgd train data.svm"},
		{v.Steps > 0 && v.Epochs > 0, "--steps and --epochs both set the length; give one"},
		{
			v.Schedule == "oneshot" && v.Method != Newton && v.Steps == 0 && v.Epochs == 0,
			"--schedule oneshot needs a length: give --steps or --epochs",
		},
		{v.MaxSync > 0 && v.Schedule != "auto", "--max-sync chooses the schedule; leave out --schedule"},
		{v.Schedule == "theory" && v.asksMomentum(), "--schedule theory is for plain Local SGD; leave out --momentum"},
		{v.Holdout > 0 && len(v.Test) > 0, "--holdout and --test both give the test rows; give one"},
		{
			v.Exposure != "" && !v.logLink() && (v.Init == "" || v.Loss != "auto"),
			"--exposure needs --loss poisson, gamma or tweedie; under another loss, --offset adds a column to the score",
		},
		{v.MarkMissing && v.NoMarkMissing, "--mark-missing and --no-mark-missing contradict each other; give one"},
		{v.Anchor > 0 && v.Init == "", "--anchor needs --init, the model to stay near"},
		{v.Resume && v.Out == "", "--resume needs --out, the directory of the run to continue"},
	} {
		if rule.broken {
			return fault.Input("%s", rule.advice)
		}
	}
	if *v.CheckpointEvery < 0 {
		return ErrNegativeTime
	}
	return nil
}

func (v *Values) asksMomentum() bool { return v.Momentum == "ramp" || Number(v.Momentum) > 0 }

// SyntheticLoss is the loss of the synthetic problem.
func (v *Values) SyntheticLoss() string {
	if v.Synthetic == "logistic" {
		return "logistic"
	}
	return "squared"
}

// checkSynthetic refuses settings that belong to the other sort of problem. A value
// that only says what is true of a synthetic problem anyway is let through.
func (v *Values) checkSynthetic() error {
	if v.Synthetic == "" {
		for _, s := range All {
			if s.Is(SyntheticOnly) && v.Given(s.Name) {
				return fault.Input("--%s describes a synthetic problem; give --synthetic in place of the data, or leave it out", s.Name)
			}
		}
		return nil
	}
	if len(v.data) > 0 {
		return fault.Input("--synthetic stands in for data, and %s was given too; leave out one", v.data[0])
	}
	refuse := func(flag, reason string) error {
		return fault.Input("--%s does not go with --synthetic %s: %s", flag, v.Synthetic, reason)
	}
	for _, s := range All {
		reason := s.NoSynthetic
		if s.Is(ReadsData) {
			reason = "it reads no file"
		}
		if reason != "" && v.Given(s.Name) && !slices.Contains(s.Unless, v.Text(s.Name)) {
			return refuse(s.Name, reason)
		}
	}
	switch {
	case v.Loss != "auto" && v.Loss != v.SyntheticLoss():
		return refuse("loss", "its loss is "+v.SyntheticLoss())
	case v.L2 == PerRow:
		return refuse("l2 "+PerRow, "it has no number of rows")
	case v.Synthetic == "logistic" && v.Given("noise"):
		return refuse("noise", "a smaller --optimum makes its labels noisier")
	case v.Steps == 0 && v.Rounds == 0:
		return fault.Input("--synthetic draws samples for ever; give --steps or --rounds")
	}
	return nil
}
