package settings

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	"localsgd/fit/config"
	"localsgd/internal/solver"
)

func resolve(t *testing.T, c config.Config) *Values {
	t.Helper()
	data := []string{"data.svm"}
	if c.Synthetic != "" {
		data = nil
	}
	v, err := Resolve(c, data)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestDeclarationsAreWellFormed(t *testing.T) {
	fields := reflect.TypeFor[config.Config]()
	if len(All) != fields.NumField() {
		t.Errorf("there are %d settings for %d fields", len(All), fields.NumField())
	}
	for name := range formerDefaults {
		if !slices.ContainsFunc(All, func(s Setting) bool { return s.Name == name && s.formerDefault() != "" }) {
			t.Errorf("--%s has a former default, and is no setting", name)
		}
	}
	for _, s := range All {
		if kind := fields.FieldByIndex(s.field).Type.Kind(); kind == reflect.Int || kind == reflect.Int64 || kind == reflect.Float64 {
			if _, err := s.Parse("0"); err == nil && (s.Default != "0" || s.SyntheticDefault != "") {
				t.Errorf("--%s 0 would be taken for its default; make the field a pointer or a Value", s.Name)
			}
		}
	}
}

// These are the keys and spellings that the first release stored.
var firstSpellings = solver.Identity{
	"--holdout": "0", "--loss": "auto", "--huber-delta": "1", "--l2": "0.0001", "--no-intercept": "false", "--class-weight": "none",
	"--scale": "auto", "--synthetic": "", "--dim": "", "--spectrum": "", "--noise": "", "--optimum": "", "--workers": "3",
	"--schedule": "auto", "--step": "auto", "--decay": "constant", "--momentum": "auto", "--batch": "1", "--steps": "", "--epochs": "",
	"--rounds": "", "--tol": "0.01", "--max-sync": "", "--average": "tail", "--partition": "random", "--sampling": "shuffle",
	"--seed": "1", "--precision": "32",
}

func TestTheIdentityKeepsItsSpellings(t *testing.T) {
	for _, c := range []struct {
		config  config.Config
		changes solver.Identity
	}{
		{config.Config{Threads: 2, Label: "y"}, nil},
		{config.Config{L2: "0.0", Seed: new(int64(0)), Momentum: "0"}, solver.Identity{"--l2": "0", "--seed": "0", "--momentum": "0"}},
		{
			config.Config{Step: "0.00001", Steps: 1e7, Schedule: "4,4, 8", Loss: "Squared_Hinge"},
			solver.Identity{"--step": "1e-05", "--steps": "10000000", "--schedule": "4x2,8", "--loss": "squared-hinge"},
		},
		{config.Config{Synthetic: "logistic", Rounds: 5}, solver.Identity{
			"--synthetic": "logistic", "--rounds": "5", "--dim": "20", "--spectrum": "0", "--optimum": "1",
			"--l2": "0", "--no-intercept": "true", "--sampling": "replace", "--precision": "64",
		}},
	} {
		want := maps.Clone(firstSpellings)
		maps.Copy(want, c.changes)
		c.config.Workers, c.config.Method = 3, SGD // which a run of that time resumes under
		got := resolve(t, c.config).Identity()
		for key, value := range want {
			if now, ok := got[key]; !ok || now != value {
				t.Errorf("%+v: %s is %q, not %q", c.config, key, now, value)
			}
		}
	}
}

func TestAStoredRunResumesUnderTheDefaultsThatItBeganWith(t *testing.T) {
	second := maps.Clone(firstSpellings)
	maps.Copy(second, solver.Identity{"--method": Newton, "--data-rules": "2", "--tol": "0.0001"})
	for _, stored := range []solver.Identity{Complete(firstSpellings), Complete(second)} {
		for l2, want := range map[config.Value]string{"": "", "0.5": `--l2 was "0.0001" and is now "0.5"`} {
			v, err := resolve(t, config.Config{Workers: 3, L2: l2}).Resumed(stored)
			if err != nil {
				t.Fatal(err)
			}
			if changes := v.Identity().Differences(stored); changes != want {
				t.Errorf("--l2 %q under rules %s: %q", l2, stored["--data-rules"], changes)
			}
		}
	}
}

func TestGivenTellsADefaultFromTheSameValueSpeltOut(t *testing.T) {
	v := resolve(t, config.Config{Batch: 1, Step: "auto"})
	if !v.Given("batch") || !v.Given("step") || v.Given("momentum") || v.Given("seed") || *v.Seed != 1 {
		t.Errorf("given: %v; seed %d", v.given, *v.Seed)
	}
}
