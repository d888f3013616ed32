package run

import (
	"localsgd/fit/config"
	"localsgd/internal/data/schema"
	"localsgd/internal/objective/loss"
	"localsgd/internal/report/format"
	"localsgd/internal/run/settings"
	"localsgd/internal/scoring/modelfile"
	"localsgd/internal/solver/newton/tuning"
	"localsgd/internal/sys/fault"
)

// lossParameter returns where the settings and a model hold a loss's parameter.
func lossParameter(name string, c *config.Config, meta *modelfile.Meta) (given, stored *float64) {
	switch loss.ParameterOf(name) {
	case loss.HuberDelta:
		return &c.HuberDelta, &meta.HuberDelta
	case loss.TweediePower:
		return &c.TweediePower, &meta.TweediePower
	case loss.Quantile:
		return &c.Quantile, &meta.Quantile
	}
	return new(0.0), new(0.0)
}

// response is how the loss that was asked for treats labels that are quantities.
func (j *Job) response() schema.Response {
	given, _ := lossParameter(j.Config.Loss, &j.Config.Config, &modelfile.Meta{})
	return loss.ResponseOf(j.Config.Loss, *given)
}

// continueResponse checks that the loss can continue a model, whose labels must then be in its range.
func (j *Job) continueResponse(initial *modelfile.Model) error {
	c := j.Config
	if flag := loss.ParameterOf(initial.Loss); flag != "" && !c.Given(flag) {
		given, stored := lossParameter(initial.Loss, &c.Config, &initial.Meta)
		*given = *stored
	}
	if loss.TaskFor(c.Loss, initial.Link) != initial.Task || initial.Task == schema.Regression && j.response().Link != initial.Link {
		return fault.Input("%s was trained with the %s loss, so --loss %s cannot continue it; leave out --loss or --init",
			c.Init, initial.Loss, c.Loss)
	}
	if initial.Task == schema.Regression {
		initial.Response = j.response()
	}
	return nil
}

// checkResponse refuses a loss or an offset that the task or the method cannot take. The
// settings alone do not tell, since a model of --init and the labels have their say.
func (j *Job) checkResponse(meta *modelfile.Meta) error {
	offset, sgd := meta.Table.Offset(), j.Config.Method != settings.Newton
	switch kinked := loss.HasKink(meta.Loss); {
	case (meta.Link == schema.LogLink || kinked) && sgd:
		return settings.NeedsNewton("--loss " + meta.Loss)
	case kinked && j.Config.StdErrors:
		return fault.Input("--std-errors needs a loss with a second derivative, and --loss %s has none; leave out one, or try --loss %s",
			meta.Loss, map[schema.Task]string{schema.Regression: loss.Huber, schema.Binary: loss.SquaredHinge}[meta.Task])
	case kinked && j.Config.MayLackPenalty() && meta.Features >= tuning.WidestHessian:
		return fault.Input("--loss %s with no penalty takes at most %s features, and this data has %s; give --l2 or --l1 a value above 0",
			meta.Loss, format.Count(tuning.WidestHessian-1), format.Count(meta.Features))
	case offset == nil:
		return nil
	case sgd:
		return settings.NeedsNewton("--" + string(offset.Role))
	case meta.Task == schema.Multiclass:
		return fault.Input("--%s adds to a row's one score, and softmax has a score for each class; leave it out", offset.Role)
	}
	return nil
}
