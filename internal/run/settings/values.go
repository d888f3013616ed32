package settings

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"strconv"
	"strings"

	"localsgd/fit/config"
	"localsgd/internal/solver"
	"localsgd/internal/sys/fault"
)

// Values is a Config that has been checked, with its defaults filled in. A run may
// replace an automatic value in the Config; the methods still tell what was asked for.
type Values struct {
	config.Config
	texts map[string]string
	given map[string]bool

	methodChosen bool
}

// Resolve checks a Config and fills in its defaults. data names the training data, and is
// empty if there is none. It opens no file.
func Resolve(c config.Config, data []string) (*Values, error) {
	v := &Values{Config: c, texts: map[string]string{}, given: map[string]bool{}}
	for _, s := range All {
		field := s.in(&c)
		if field.IsZero() || field.Kind() == reflect.Slice && field.Len() == 0 {
			v.useDefault(s, c.Synthetic != "")
			continue
		}
		text := fmt.Sprint(reflect.Indirect(field))
		if s.Parse != nil {
			canonical, err := s.Parse(text)
			if err != nil {
				return nil, fault.Input("--%s cannot be %q: %w", s.Name, text, err)
			}
			text = canonical
			s.Store(&v.Config, text)
		}
		v.texts[s.Name], v.given[s.Name] = text, true
	}
	if err := cmp.Or(v.checkSynthetic(data), v.checkCombination(data), v.chooseMethod(), v.checkCrossValidation(), v.checkExperiments(), v.settleStdErrors()); err != nil {
		return nil, err
	}
	if v.Synthetic == "logistic" { // whose noise is in its labels
		v.Noise, v.texts["noise"] = new(0.0), ""
	}
	return v, nil
}

func (v *Values) useDefault(s Setting, synthetic bool) {
	text := s.Default
	if synthetic {
		text = cmp.Or(s.declaredValue("synthetic"), text)
	}
	if text != "" {
		s.Store(&v.Config, text)
	}
	v.texts[s.Name] = text
}

// Given reports whether a flag's field was set, even to its default.
func (v *Values) Given(flag string) bool { return v.given[flag] }

// Text is a flag's value as it was given, or its default.
func (v *Values) Text(flag string) string { return v.texts[flag] }

// Keep gives a flag that was left out the value that it has in a stored, complete identity.
func (v *Values) Keep(flag string, stored solver.Identity) {
	for _, s := range All {
		if s.Name != flag || v.Given(flag) {
			continue
		}
		if text, err := s.Parse(stored["--"+flag]); err == nil { // otherwise the identities differ, which says so
			v.texts[flag] = text
			s.Store(&v.Config, text)
		}
	}
}

// Files lists the files that the settings name.
func (v *Values) Files() (files []string) {
	for _, s := range All {
		if !s.Is(File) || !v.Given(s.Name) {
			continue
		}
		if list, ok := s.Field(&v.Config).(*[]string); ok {
			files = append(files, *list...)
		} else {
			files = append(files, v.Text(s.Name))
		}
	}
	return files
}

// Identity names the settings that decide the model. Checkpoints and summaries store it,
// so its keys and spellings never change.
func (v *Values) Identity() solver.Identity {
	identity := solver.Identity{}
	for _, s := range All {
		if !s.Is(Incidental) {
			identity["--"+s.Name] = v.Text(s.Name)
		}
	}
	identity["--workers"] = strconv.Itoa(v.Workers)
	return identity
}

// Complete adds to a stored identity the settings that are younger than it, each with
// the value that runs had before it existed.
func Complete(stored solver.Identity) solver.Identity {
	identity := solver.Identity{}
	for _, s := range All {
		if !s.Is(Incidental) {
			identity["--"+s.Name] = s.before()
		}
	}
	maps.Copy(identity, stored)
	return identity
}

// Summary gives each setting as summary.json holds it, by its flag's name with
// underscores for hyphens.
func (v *Values) Summary() map[string]any {
	summary := map[string]any{}
	for _, s := range All {
		summary[strings.ReplaceAll(s.Name, "-", "_")] = v.jsonValue(s)
	}
	return summary
}

func (v *Values) jsonValue(s Setting) any {
	switch field := s.Field(&v.Config).(type) {
	case *[]string:
		return append([]string{}, *field...)
	case *bool:
		return *field
	}
	text := v.Text(s.Name)
	if text == "" {
		return nil
	}
	if number, err := strconv.ParseFloat(text, 64); err == nil && s.Parse != nil {
		return number
	}
	return text
}
