package load

import (
	"slices"

	"localsgd/internal/data/schema"
	"localsgd/internal/sys/fault"
)

// choosePositive puts the class that the user calls positive second.
func (l *loader) choosePositive(in *input, s *schema.Schema) error {
	if l.Positive == "" {
		return nil
	}
	place, err := s.FindPositive(l.Positive)
	switch {
	case err != nil:
		return fault.Input("%s: %w", in.Name(), err)
	case place == 0 && l.Known != nil:
		return fault.Input("the model of --init has the positive class %s, so --positive %s cannot continue it; leave out one of the two", s.Labels[1].Quoted(), l.Positive)
	case place == 0:
		slices.Reverse(s.Labels)
	}
	return nil
}
