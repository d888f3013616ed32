package raw

import (
	"encoding/json"
	"strconv"

	"localsgd/internal/data/source/decimal"
)

// Label is a class's name or a number. Numbers are compared by value, so that
// 1, +1 and 1.0 are one label.
type Label struct {
	Text   string // empty for a number
	Number float64
}

func (l Label) String() string {
	if l.Text != "" {
		return l.Text
	}
	return strconv.FormatFloat(l.Number, 'f', -1, 64)
}

// Compact is like String, but never needs hundreds of digits.
func (l Label) Compact() string {
	if l.Text != "" {
		return l.Text
	}
	return strconv.FormatFloat(l.Number, 'g', -1, 64)
}

// MarshalJSON writes a JSON number or string.
func (l Label) MarshalJSON() ([]byte, error) {
	if l.Text != "" {
		return json.Marshal(l.Text)
	}
	return json.Marshal(l.Number)
}

// UnmarshalJSON reads a JSON number or string.
func (l *Label) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &l.Text)
	}
	return json.Unmarshal(data, &l.Number)
}

// Quoted is the label as messages show it.
func (l Label) Quoted() string {
	if l.Text != "" {
		return decimal.Quote([]byte(l.Text))
	}
	return l.String()
}
