package settings

import (
	"cmp"
	"fmt"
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
	asked config.Config
	data  []string
	texts map[string]string
	given map[string]bool
}

// Resolve checks a Config and fills in its defaults. data names the training data, and is
// empty if there is none. It opens no file.
func Resolve(c config.Config, data []string) (*Values, error) {
	v := &Values{Config: c, asked: c, data: data, texts: map[string]string{}, given: map[string]bool{}}
	for _, s := range All {
		field := s.in(&c)
		if field.IsZero() || field.Kind() == reflect.Slice && field.Len() == 0 {
			v.useDefault(s, s.Default)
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
	err := cmp.Or(v.checkSynthetic(), v.checkCombination(), v.chooseMethod(), v.checkCrossValidation(), v.checkExperiments(),
		v.checkBaselines(), v.checkStdErrors(), v.checkConstraints())
	if err != nil {
		return nil, err
	}
	v.choosePrecision()
	if v.Synthetic == "logistic" { // whose noise is in its labels
		v.Noise, v.texts["noise"] = new(0.0), ""
	}
	return v, nil
}

// useDefault sets a setting that was not given. A synthetic problem's default, or an earlier release's, comes first.
func (v *Values) useDefault(s Setting, text string) {
	if v.asked.DataRules != 0 {
		text = cmp.Or(s.formerDefault(), text)
	}
	if v.asked.Synthetic != "" {
		text = cmp.Or(s.SyntheticDefault, text)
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

// Summary gives each setting as summary.json holds it, by its flag's name with
// underscores for hyphens.
func (v *Values) Summary() map[string]any {
	summary := map[string]any{}
	for _, s := range All {
		if !s.Is(Hidden) {
			summary[strings.ReplaceAll(s.Name, "-", "_")] = v.jsonValue(s)
		}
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
