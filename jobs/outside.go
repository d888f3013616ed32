package jobs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/store"
	"localsgd/jobs/sweepdir"
)

// addOutside reads one of [[outside]].
func (s *spec) addOutside(d *document, table field) error {
	var o sweepdir.Outside
	err := eachField(d, table, func(f field) error {
		value, isText := f.value.(string)
		switch {
		case f.key != "name" && f.key != "trace":
			return f.errorf("is not a key of [[outside]], which has name and trace; give settings as columns of the trace")
		case !isText:
			return f.errorf("must be text in quotes")
		case f.key == "name":
			o.Name = strings.TrimSpace(value)
		default:
			o.Trace = value
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case o.Name == "" || o.Trace == "":
		return table.errorf("needs a name, and a trace: the path of a CSV file")
	case slices.ContainsFunc(s.outside, func(other sweepdir.Outside) bool { return other.Name == o.Name }):
		return table.errorf("repeats the name %s; put all of one method's runs in one file", quote(o.Name))
	}
	s.outside = append(s.outside, o)
	return nil
}

// copyOutside brings the sweep's copies of the traces up to date. One whose original is not there, as
// on a machine to which only the results were copied, stays as it is.
func (m *manifest) copyOutside(dir string) error {
	for _, o := range m.Outside {
		text, err := os.ReadFile(m.resolve(o.Trace))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return fault.Input("%w", err)
		}
		err = store.WriteFile(filepath.Join(dir, o.Copy()), func(w io.Writer) error {
			_, err := w.Write(text)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
