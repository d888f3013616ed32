package serve

import (
	"cmp"
	"runtime"
	"sync"

	"localsgd/collective"
	"localsgd/internal/data/load"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/scoring/modelfile"
	"localsgd/internal/sys/fault"
)

// loaded is a model, with what is worth keeping from one request to the next.
type loaded struct {
	*modelfile.Model
	explainer func() (*modelfile.Explainer, error)
}

func newLoaded(m *modelfile.Model) *loaded {
	if m.Table != nil {
		m.Table.KeepVocabularies()
	}
	return &loaded{m, sync.OnceValues(m.NewExplainer)}
}

func (m *loaded) describe() *answer {
	a := &answer{Features: m.FeatureNames()}
	if m.Table != nil {
		for _, t := range m.Table.Terms() {
			a.Terms = append(a.Terms, term(t))
		}
	}
	return a
}

func (m *loaded) score(r *request) (*answer, error) {
	return m.eachRow(r, m.Outputs(), func() filler { return m.Score })
}

// explain gives each term's effect, or for each reason its term and its effect. Where there is no further reason, the effect is 0.
func (m *loaded) explain(r *request) (*answer, error) {
	explainer, err := m.explainer()
	if err != nil {
		return nil, fault.Input("%w", err)
	}
	width := m.Features
	if m.Table != nil {
		width = len(m.Table.Terms())
	}
	most := min(cmp.Or(r.Reasons, width), explainer.Len())
	if r.Reasons > 0 {
		width = 2 * most
	}
	return m.eachRow(r, width, func() filler {
		scores := make([]float64, m.Outputs())
		var effects []modelfile.Effect
		return func(numbers []float64, row *raw.Row) {
			m.Score(scores, row)
			effects = explainer.Reasons(effects, row, m.Output(scores), most)
			for k, effect := range effects {
				if r.Reasons > 0 {
					numbers[2*k], numbers[2*k+1] = float64(effect.Term), effect.Size
				} else {
					numbers[effect.Term] = effect.Size
				}
			}
		}
	})
}

// A filler sets a row's numbers, which start as zeros. Each thread has its own.
type filler func(numbers []float64, row *raw.Row)

func (m *loaded) eachRow(r *request, width int, newFiller func() filler) (*answer, error) {
	a := &answer{Width: width}
	stream := load.Stream[[]float64]{
		Paths: []string{r.Path}, Schema: &m.Schema, FirstUnused: m.FirstUnused(),
		Threads: cmp.Or(r.Threads, runtime.GOMAXPROCS(0)),
		NewAdder: func() func(*[]float64, *load.StreamRow) {
			fill := newFiller()
			return func(batch *[]float64, row *load.StreamRow) {
				*batch = append(*batch, make([]float64, width)...)
				fill((*batch)[len(*batch)-width:], &row.Row.Row)
			}
		},
		Take: func(batch *[]float64) error {
			a.numbers = append(a.numbers, *batch...)
			return nil
		},
	}
	notes, err := stream.Run(collective.Solo())
	a.Notes, a.Cautions = notes, stream.Cautions
	return a, err
}
