package penalty

// Set gives each weight of a vector its penalty.
type Set struct {
	// kinds starts with the penalty of a weight that has no bound, and then follows the bounds.
	kinds []Penalty
	// which has each weight's place in kinds. It is nil if there are no bounds.
	which []int32
}

// NewSet returns nil if the objective is smooth. For each weight, which has 0, or 1 plus its place among the bounds.
func NewSet(s Strengths, bounds []Bound, which []int32) *Set {
	free := New(s)
	if free == nil && len(bounds) == 0 {
		return nil
	} else if free == nil {
		free = none{}
	}
	set, made := &Set{kinds: []Penalty{free}, which: which}, map[Bound]Penalty{}
	for _, bound := range bounds {
		if bound.Feature = 0; made[bound] == nil {
			made[bound] = newBounded(free, bound)
		}
		set.kinds = append(set.kinds, made[bound])
	}
	return set
}

// For is the same set for another vector of the same weights.
func (s *Set) For(which []int32) *Set { return &Set{s.kinds, which} }

// Unbounded is the penalty of a weight that has no bound.
func (s *Set) Unbounded() Penalty { return s.kinds[0] }

// HasBounds reports whether any weight of the model has one.
func (s *Set) HasBounds() bool { return s != nil && len(s.kinds) > 1 }

// At is the penalty of a weight.
func (s *Set) At(i int) Penalty {
	if s.which == nil {
		return s.kinds[0]
	}
	return s.kinds[s.which[i]]
}

// Sum is the penalty of some weights, which are within their bounds.
func (s *Set) Sum(weights []float64) (sum float64) {
	free := s.kinds[0]
	for _, w := range weights {
		sum += free.Value(w)
	}
	return sum
}

// Confine moves all the weights to within their bounds.
func (s *Set) Confine(weights []float64) {
	for i := 0; s.HasBounds() && i < len(weights); i++ {
		if kind := s.which[i]; kind > 0 {
			weights[i] = s.kinds[kind].Nearest(weights[i])
		}
	}
}
