package cli

import (
	"slices"
	"strings"
	"testing"

	"localsgd/fit"
	"localsgd/internal/run/settings"
)

func TestTrainsHelpHasEachFlagOnceUnderItsGroup(t *testing.T) {
	var out strings.Builder
	if code := Main([]string{"train", "--help-all"}, &out, &out); code != 0 {
		t.Fatal(out.String())
	}
	for _, group := range settings.Groups {
		_, after, _ := strings.Cut(out.String(), "\n"+group.Title+":")
		section, _, _ := strings.Cut(after, "\n\n")
		for _, s := range group.Settings {
			line := "\n      --" + s.Name + " "
			if once := strings.Contains(section, line) && strings.Count(out.String(), line) == 1; once == s.Is(settings.Hidden) {
				t.Errorf("--%s is not once in the help, under %q", s.Name, group.Title)
			}
		}
	}
	if strings.Contains(out.String(), "data-rules") {
		t.Error("the help shows --data-rules, which only stored sweeps pass")
	}
}

func TestTrainsHelpIsShortAndNamesEveryFlag(t *testing.T) {
	var out strings.Builder
	const twoScreens = 80
	if code := Main([]string{"train", "--help"}, &out, &out); code != 0 || strings.Count(out.String(), "\n") > twoScreens {
		t.Fatal(out.String())
	}
	for _, s := range settings.All {
		if slices.Contains(strings.Fields(out.String()), "--"+s.Name) == s.Is(settings.Hidden) {
			t.Errorf("the help should name --%s unless it is hidden", s.Name)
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
