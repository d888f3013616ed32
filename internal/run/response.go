package run

import (
	"localsgd/internal/data/schema"
	"localsgd/internal/objective"
	"localsgd/internal/run/settings"
	"localsgd/internal/scoring/modelfile"
	"localsgd/internal/sys/fault"
)

// response is how the loss that was asked for treats labels that are quantities.
func (j *Job) response() schema.Response {
	return objective.ResponseOf(j.Config.Loss, objective.Parameters{TweediePower: j.Config.TweediePower})
}

// continueResponse checks that the loss can continue a model, whose labels must then be in its range.
func (j *Job) continueResponse(initial *modelfile.Model) error {
	c := j.Config
	if initial.Loss == objective.Tweedie && !c.Given("tweedie-power") {
		c.TweediePower = initial.TweediePower
	}
	if objective.TaskFor(c.Loss, initial.Link) != initial.Task || initial.Task == schema.Regression && j.response().Link != initial.Link {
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
	switch {
	case meta.Link == schema.LogLink && sgd:
		return settings.NeedsNewton("--loss " + meta.Loss)
	case offset == nil:
		return nil
	case sgd:
		return settings.NeedsNewton("--" + string(offset.Role))
	case meta.Task == schema.Multiclass:
		return fault.Input("--%s adds to a row's one score, and softmax has a score for each class; leave it out", offset.Role)
	}
	return nil
}
