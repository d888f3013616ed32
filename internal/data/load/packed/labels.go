package packed

import (
	"fmt"

	"localsgd/internal/data/schema"
)

// LabelNames numbers text labels from 1, so that a header can hold one.
type LabelNames struct {
	List    []string
	numbers map[string]uint16
}

// Set stores a label in a header.
func (n *LabelNames) Set(h *Header, label schema.Label) error {
	h.Label = label.Number
	if label.Text == "" {
		return nil
	}
	if n.numbers[label.Text] == 0 {
		if len(n.List) == schema.MaxClasses {
			return fmt.Errorf("there are more than %d different labels, the limit; are they identifiers?", schema.MaxClasses)
		}
		if n.numbers == nil {
			n.numbers = map[string]uint16{}
		}
		n.List = append(n.List, label.Text)
		n.numbers[label.Text] = uint16(len(n.List))
	}
	h.Name = n.numbers[label.Text]
	return nil
}

// Label is the inverse of [LabelNames.Set].
func (n *LabelNames) Label(h *Header) schema.Label {
	if h.Name > 0 {
		return schema.Label{Text: n.List[h.Name-1]}
	}
	return schema.Label{Number: h.Label}
}
