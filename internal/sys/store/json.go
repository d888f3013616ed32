package store

import (
	"encoding/json"
	"io"

	"localsgd/internal/sys/fault"
)

// WriteJSON writes a value indented, as all stored JSON files are.
func WriteJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// JSONFormat is a kind of JSON file that holds its version in the field "format".
type JSONFormat struct {
	// Latest is the version that is written. All from 1 to it are read.
	Latest int
	// Subject begins the message about a later version, as in "the run has".
	Subject string
	// Corrupt and Foreign are the messages about a damaged file, with %s for its path and
	// %w for the cause, and about another program's, with %s for its path.
	Corrupt, Foreign string
}

// Decode fills value from a file's text. whole then says whether it has all that such a file must.
func (f JSONFormat) Decode(path string, text []byte, value any, whole func() bool) error {
	// The version comes first, since a later one may have changed any other field's type.
	var version struct{ Format int }
	if json.Unmarshal(text, &version) == nil && version.Format > f.Latest {
		return fault.Input("%s: %s format %d, and this localsgd reads up to %d; use a later version", path, f.Subject, version.Format,
			f.Latest)
	}
	if err := json.Unmarshal(text, value); err != nil {
		return fault.Input(f.Corrupt, path, err)
	}
	if version.Format < 1 || !whole() {
		return fault.Input(f.Foreign, path)
	}
	return nil
}
