package modelfile

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sync"

	"localsgd/internal/data/schema"
	"localsgd/internal/data/source/raw"
)

// Effect is how far one term moves a score from the mean row's. A table's terms are its
// [schema.Table.Terms], and those of other data are its features.
type Effect struct {
	Term int
	Size float64
}

// Explainer splits a score into its terms' effects. They add up to the score, less the mean row's and any
// offset. It may be shared between goroutines.
type Explainer struct {
	model *Model
	terms schema.Terms
	// Name gives a term's.
	Name func(term int) string
	// ofZeros has, for each output, the effects on a row without values, the largest first.
	ofZeros []func() []Effect
}

// NewExplainer refuses a model that holds no mean row.
func (m *Model) NewExplainer() (*Explainer, error) {
	if m.Mean == nil {
		return nil, errors.New("the model is from a release before 0.3.0, or from made-up data, and holds no mean row to " +
			"explain a score from; train it again")
	}
	e := &Explainer{model: m}
	if m.Table != nil {
		e.terms = m.Table.Terms()
		e.Name = func(term int) string { return e.terms[term].Name }
		return e, nil
	}
	e.Name = m.FeatureNamer()
	for output := range m.Outputs() {
		e.ofZeros = append(e.ofZeros, sync.OnceValue(func() (effects []Effect) {
			for i, feature := range m.Mean.Features {
				effects = append(effects, Effect{int(feature), -m.weight(feature, output) * m.Mean.Values[i]})
			}
			return largest(effects, len(effects))
		}))
	}
	return e, nil
}

// Terms lists those that have features, and so may have an effect.
func (e *Explainer) Terms() (terms []int) {
	if e.model.Table == nil {
		for feature := range e.model.Features {
			terms = append(terms, feature)
		}
	}
	for term, t := range e.terms {
		if t.First < t.End {
			terms = append(terms, term)
		}
	}
	return terms
}

// Len is the number of [Explainer.Terms].
func (e *Explainer) Len() int {
	if e.model.Table == nil {
		return e.model.Features
	}
	return len(e.Terms())
}

// Output is the score to explain: the predicted class's, or the only one.
func (m *Model) Output(scores []float64) int {
	if len(scores) == 1 {
		return 0
	}
	return m.Class(scores)
}

// Reasons gives the largest effects on one of a row's scores, in order, and at most so many. None is 0.
// It reuses the memory of effects.
func (e *Explainer) Reasons(effects []Effect, row *raw.Row, output, most int) []Effect {
	if e.model.Table != nil {
		return largest(e.ofColumns(effects[:0], row, output), most)
	}
	return largest(e.ofFeatures(effects[:0], row, output, most), most)
}

func (e *Explainer) ofColumns(effects []Effect, row *raw.Row, output int) []Effect {
	m := e.model
	for term := range e.terms {
		effects = append(effects, Effect{term, -m.Mean.Terms[term*m.Outputs()+output]})
	}
	for k, feature := range row.Index {
		if term := e.terms.Of(feature); term < len(effects) {
			effects[term].Size += row.Values[k] * m.weight(feature, output)
		}
	}
	return effects
}

// ofFeatures gives the effects of a row's values, and the largest of its zeros'. It costs nothing for the other features.
func (e *Explainer) ofFeatures(effects []Effect, row *raw.Row, output, most int) []Effect {
	m := e.model
	for k, feature := range row.Index {
		value := row.Values[k]
		if i, found := slices.BinarySearch(m.Mean.Features, feature); found {
			value -= m.Mean.Values[i]
		}
		effects = append(effects, Effect{int(feature), value * m.weight(feature, output)})
	}
	for _, effect := range e.ofZeros[output]() {
		if len(effects)-len(row.Index) == most {
			break
		}
		if _, has := slices.BinarySearch(row.Index, uint32(effect.Term)); !has {
			effects = append(effects, effect)
		}
	}
	return effects
}

// largest moves the largest effects that are not 0 to the front, in order, and returns them. Of equals, the earlier term comes first.
func largest(effects []Effect, most int) []Effect {
	order := func(a, b Effect) int { return cmp.Or(cmp.Compare(math.Abs(b.Size), math.Abs(a.Size)), a.Term-b.Term) }
	effects = slices.DeleteFunc(effects, func(e Effect) bool { return e.Size == 0 })
	most = min(most, len(effects))
	top := effects[:most]
	slices.SortFunc(top, order)
	for _, effect := range effects[most:] {
		if most > 0 && order(effect, top[most-1]) < 0 {
			place, _ := slices.BinarySearchFunc(top, effect, order)
			copy(top[place+1:], top[place:])
			top[place] = effect
		}
	}
	return top
}
