package cli

import (
	"strings"
	"testing"

	"localsgd/fit"
	"localsgd/internal/run/settings"
)

func TestTrainsHelpHasEachFlagOnceUnderItsGroup(t *testing.T) {
	var out strings.Builder
	if code := Main([]string{"train", "--help"}, &out, &out); code != 0 {
		t.Fatal(out.String())
	}
	sections := map[string]string{}
	for _, group := range settings.Groups {
		_, after, _ := strings.Cut(out.String(), "\n"+group.Title+":")
		sections[group.Key], _, _ = strings.Cut(after, "\n\n")
	}
	for _, s := range settings.All {
		line := "\n      --" + s.Name + " "
		if !strings.Contains(sections[s.Tag("group")], line) || strings.Count(out.String(), line) != 1 {
			t.Errorf("--%s is not once in the help, under the group %q", s.Name, s.Tag("group"))
		}
		if s.Tag("group") == "sgd" && !s.Is(settings.OfSGD) {
			t.Errorf("--%s does not select Local SGD, as its heading says", s.Name)
		}
	}
}

func TestProgressNamesStepsOnlyWhereThereAreSome(t *testing.T) {
	for want, at := range map[string]fit.Progress{
		"round 2, objective 0.5": {Rounds: 2, Objective: 0.5},
		"round 2, step 1,024":    {Rounds: 2, Steps: 1024},
	} {
		if got := describeProgress(at); got != want {
			t.Errorf("%q, want %q", got, want)
		}
	}
}
