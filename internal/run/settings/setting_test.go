package settings

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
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

// The compiler does not read tags, so this stands in for it.
func TestDeclarationsAreWellFormed(t *testing.T) {
	keys := strings.Fields("flag group help arg default count number words syntax synthetic nosynthetic unless was is newton sgd")
	traits := []Trait{Incidental, File, SyntheticOnly, OfSGD, OfNewton, NewtonOnly, Theory, BenchSets, Generated}
	for _, s := range All {
		if !strings.EqualFold(strings.ReplaceAll(s.Name, "-", ""), s.field.Name) || s.Help == "" || !strings.Contains(s.Help, s.Tag("arg")) {
			t.Errorf("%s: its flag is %q, its help %q and its arg %q", s.field.Name, s.Name, s.Help, s.Tag("arg"))
		}
		for _, pair := range regexp.MustCompile(`(\S+?):"[^"]*"`).FindAllStringSubmatch(string(s.field.Tag), -1) {
			if !slices.Contains(keys, pair[1]) {
				t.Errorf("--%s has the unknown key %s", s.Name, pair[1])
			}
		}
		for trait := range strings.FieldsSeq(s.Tag("is")) {
			if !slices.Contains(traits, Trait(trait)) {
				t.Errorf("--%s has the unknown trait %s", s.Name, trait)
			}
		}
		if name := s.Tag("number"); name != "" && !strings.Contains(name, "..") && ranges[name].about == "" {
			t.Errorf("--%s has the unknown range %s", s.Name, name)
		}
		_, _ = s.before(), s.declaredValue("synthetic") // which panic if they do not parse
		if kind := s.field.Type.Kind(); kind == reflect.Int || kind == reflect.Int64 || kind == reflect.Float64 {
			if _, err := s.Parse("0"); err == nil && (s.Default != "0" || s.Tag("synthetic") != "") {
				t.Errorf("--%s 0 would be taken for its default; make the field a pointer or a Value", s.Name)
			}
		}
	}
}

// These are the keys and spellings that the first release stored.
var firstIdentity = solver.Identity{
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
		want := maps.Clone(firstIdentity)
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

func TestAKeyThatAStoredRunLacksHadItsOldDefault(t *testing.T) {
	stored := resolve(t, config.Config{}).Identity()
	delete(stored, "--l2")
	if changes := resolve(t, config.Config{}).Identity().Differences(Complete(stored)); changes != "" {
		t.Errorf("with the default: %s", changes)
	}
	const want = `--l2 was "0.0001" and is now "0.5"`
	if changes := resolve(t, config.Config{L2: "0.5"}).Identity().Differences(Complete(stored)); changes != want {
		t.Errorf("with another value: %q", changes)
	}
	younger := Setting{Default: "auto", field: reflect.StructField{Tag: `was:"sgd"`}}
	if younger.before() != "sgd" {
		t.Errorf("a setting with another old value was %q", younger.before())
	}
}

func TestGivenTellsADefaultFromTheSameValueSpeltOut(t *testing.T) {
	v := resolve(t, config.Config{Batch: 1, Step: "auto"})
	if !v.Given("batch") || !v.Given("step") || v.Given("momentum") || v.Given("seed") || *v.Seed != 1 {
		t.Errorf("given: %v; seed %d", v.given, *v.Seed)
	}
}
