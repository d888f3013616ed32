package sweepdir

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"localsgd/internal/run/settings"
)

// Goal is what a curve is tuned for. The step that ends lowest is seldom the one that first reaches a target.
type Goal int

// The goals.
const (
	LeastError Goal = iota
	FewestRounds
	goals
)

// Tuned lists the keys of which each curve takes its best value. Without tune that is a step in [grid].
func (m *Manifest) Tuned() []string {
	if m.Tune == nil && slices.Contains(m.Grid, "step") && !slices.Contains(m.Paired, "step") {
		return []string{"step"}
	}
	return m.Tune
}

// figure is lower for a better setting, and infinite for one that cannot be judged.
func (g Goal) figure(s *Setting) float64 {
	value := s.Mean(Rounds.ToTarget)
	if g == LeastError {
		if value = s.Mean((*Run).Suboptimality); math.IsNaN(value) {
			value = s.Mean(func(r *Run) float64 { return *r.Summary.Objective })
		}
	}
	if math.IsNaN(value) {
		return math.Inf(1)
	}
	return value
}

// best breaks ties by the error, so a curve that never reaches the target is shown where it came nearest.
func (g Goal) best(curve []*Setting) *Setting {
	return slices.MinFunc(curve, func(a, b *Setting) int {
		return cmp.Or(cmp.Compare(g.figure(a), g.figure(b)), cmp.Compare(LeastError.figure(a), LeastError.figure(b)))
	})
}

func (r *Results) tune() {
	tuned, places := r.Tuned(), map[string]int{}
	others := slices.DeleteFunc(slices.Clone(r.Grid), func(key string) bool { return slices.Contains(tuned, key) })
	for _, s := range r.Settings {
		id := Identity(s.Values, others)
		if s.Outside {
			id += s.Name
		}
		if _, known := places[id]; !known {
			places[id], r.Curves = len(r.Curves), append(r.Curves, nil)
		}
		r.Curves[places[id]] = append(r.Curves[places[id]], s)
	}
	for _, curve := range r.Curves {
		for goal := range goals {
			best := goal.best(curve)
			best.Best[goal] = true
			// A single step is a choice and no grid, unless tune says so.
			best.Edge[goal] = (len(curve) > 1 || r.Tune != nil) && slices.ContainsFunc(tuned, func(key string) bool {
				return len(goal.edges(curve, key)) > 0 && !math.IsInf(goal.figure(best), 1)
			})
		}
	}
}

// Beyond lists the values of a key that a curve should try next.
func Beyond(curve []*Setting, key string) (values []string) {
	for goal := range goals {
		values = append(values, goal.edges(curve, key)...)
	}
	slices.Sort(values)
	return slices.DeleteFunc(slices.Compact(values), func(value string) bool { return value == "" })
}

// edges has the next value on each side at which the curve is better than at any other value of
// the key, or an empty one if the flag takes none. Where all diverged, it goes down.
func (g Goal) edges(curve []*Setting, key string) (next []string) {
	var tried []float64
	var hasZero, hasOneShot bool
	for _, s := range curve {
		if value := settings.Number(s.Values[key]); value > 0 {
			tried = append(tried, value)
		}
		hasZero, hasOneShot = hasZero || s.Values[key] == "0", hasOneShot || s.Values[key] == "oneshot"
	}
	slices.Sort(tried)
	if tried = slices.Compact(tried); len(tried) == 0 {
		return nil
	}
	best := g.best(curve)
	at, lost := settings.Number(best.Values[key]), math.IsInf(g.figure(best), 1)
	switch {
	case lost && g == LeastError:
		at, hasOneShot = tried[0], true
	case lost, slices.ContainsFunc(curve, func(s *Setting) bool { return s.Values[key] != best.Values[key] && g.figure(s) == g.figure(best) }):
		return nil
	}
	add := func(outwards []float64, up bool) {
		// Where a flag's range ends at 1, as that of a count or a share does, there is nothing beyond.
		if value := spell(key, continued(outwards, up), at); value != "" || at != 1 {
			next = append(next, value)
		}
	}
	if at == tried[len(tried)-1] && !hasOneShot {
		add(tried, true)
	}
	if slices.Reverse(tried); at == tried[len(tried)-1] && !hasZero {
		add(tried, false)
	}
	return next
}

// continued repeats the pattern of a list that has one in each decade, such as 1, 2, 5, 10, and
// otherwise its last ratio.
func continued(list []float64, up bool) float64 {
	decade, ratio, last := 10.0, 2.0, list[len(list)-1]
	if !up {
		decade, ratio = 1/decade, 1/ratio
	}
	if i := slices.IndexFunc(list, func(value float64) bool { return math.Abs(value*decade/last-1) < 1e-9 }); i >= 0 {
		return list[i+1] * decade
	}
	if len(list) > 1 {
		ratio = last / list[len(list)-2]
	}
	return last * ratio
}

// spell is empty if the flag takes no value near a number but the one that it has.
func spell(key string, value, has float64) string {
	flag, _ := settings.Find(key)
	for _, text := range []string{strconv.FormatFloat(value, 'g', 4, 64), strconv.FormatFloat(math.Round(value), 'f', 0, 64)} {
		if value >= 1000 {
			text = strconv.FormatFloat(math.Round(value), 'f', 0, 64)
		}
		if number := settings.Number(text); flag.Parse != nil && number > 0 && number != has {
			if spelt, err := flag.Parse(text); err == nil {
				return spelt
			}
		}
	}
	return ""
}
