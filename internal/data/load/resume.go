package load

import (
	"encoding/json"
	"errors"
	"fmt"

	"localsgd/internal/data/scale"
	"localsgd/internal/data/schema"
	"localsgd/internal/sys/fault"
)

// encoding is how a run's records became its rows. A checkpoint holds it, so that the run is
// finished as it began, whatever the defaults are by then.
type encoding struct {
	Schema schema.Schema `json:"schema"`
	// Shift is applied before the values are rounded, and Transform after.
	Shift     *scale.Transform `json:"shift,omitempty"`
	Transform scale.Transform  `json:"transform"`
	Warnings  []string         `json:"warnings,omitempty"`
}

// Encoding is what a checkpoint must hold of the data, for [Options.Resumed].
func (d *Data) Encoding() ([]byte, error) {
	return json.Marshal(encoding{d.Schema, d.shift, d.afterShift, d.Warnings})
}

// resume takes the schema from the checkpoint, if there is one.
func (l *loader) resume() error {
	if len(l.Resumed) == 0 {
		return nil
	}
	e := &encoding{}
	err := json.Unmarshal(l.Resumed, e)
	if err == nil {
		err = e.Schema.Validate()
	}
	if n := e.Schema.Features; err == nil && (!e.Transform.Fits(n) || e.Shift != nil && !e.Shift.Fits(n)) {
		err = errors.New("its scaling does not fit its features")
	}
	if err != nil {
		return fault.Input("the checkpoint is corrupt (%w); restore it from a copy, or start again with --force in place of --resume", err)
	}
	l.resumed, l.Known, l.warnings = e, &e.Schema, e.Warnings
	return nil
}

// explain says of a fault in the data that the run's schema found it. e may be nil.
func (e *encoding) explain(err error) error {
	if e == nil {
		return err
	}
	return fmt.Errorf("cannot resume: %w", err)
}
