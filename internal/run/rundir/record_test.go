package rundir

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"reflect"
	"strings"
	"testing"

	"localsgd/internal/solver"
	"localsgd/internal/sys/fault"
)

func claim(t *testing.T, path string) *Dir {
	t.Helper()
	dir, err := Claim(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(dir.Release)
	dir.Output.Force = true
	return dir
}

func TestWhatIsSavedIsReadBack(t *testing.T) {
	dir := claim(t, t.TempDir())
	summary := &Summary{Status: solver.Diverged, Method: "newton", GapBound: new(1e-5), BytesSent: new(int64(0)), Workers: 4,
		Steps: 1 << 52, StepSize: 0.1, Requested: solver.Identity{"--step": "0.1"}}
	trace := []solver.Point{
		{Evaluation: solver.Evaluation{Objective: math.Ln2}},
		{Round: 3, Steps: 1 << 52, Seconds: 1e-7, Sampled: true, LocalSteps: 9, StepSize: 0.1, Drift: 1e300, GapBound: new(3e-9),
			Evaluation: solver.Evaluation{
				Objective: 1.0 / 3, ExcessRisk: new(0.0), Test: &solver.Scores{Loss: 0.25, Accuracy: new(1.0)},
			}},
	}
	if err := dir.Save(summary, trace, nil); err != nil {
		t.Fatal(err)
	}
	if got, err := ReadSummary(dir.Path); err != nil || !reflect.DeepEqual(got, summary) {
		t.Errorf("summary %+v, %v", got, err)
	}
	if got, err := ReadTrace(dir.Path); err != nil || !reflect.DeepEqual(got, trace) {
		t.Errorf("trace %+v, %v", got, err)
	}
}

func TestASaveThatFailsLeavesTheEarlierRun(t *testing.T) {
	dir := claim(t, t.TempDir())
	if err := dir.Save(&Summary{Status: solver.Completed}, make([]solver.Point, 1), nil); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("/dev/full", dir.File("full.csv")); err != nil {
		t.Fatal(err)
	}
	err := dir.Save(&Summary{Status: solver.Diverged}, make([]solver.Point, 2), nil, File{Name: "full.csv", Write: (&Summary{}).Write})
	if err == nil || !strings.Contains(err.Error(), "no space left") {
		t.Errorf("got %v", err)
	}
	summary, err := ReadSummary(dir.Path)
	if trace, _ := ReadTrace(dir.Path); err != nil || summary.Status != solver.Completed || len(trace) != 1 {
		t.Errorf("left %+v and %v: %v", summary, trace, err)
	}
}

func TestADirectoryHasOneOwnerAtATime(t *testing.T) {
	path := t.TempDir()
	first := claim(t, path)
	if _, err := Claim(path); fault.Code(err) != fault.BadInput {
		t.Errorf("a second claim gave %v", err)
	}
	first.Release()
	claim(t, path)
}

func TestUnnamedDirectoriesDifferAndVanishIfUnused(t *testing.T) {
	t.Chdir(t.TempDir())
	a, b := claim(t, ""), claim(t, "")
	if a.Path == b.Path {
		t.Errorf("both are %s", a.Path)
	}
	a.Release()
	if _, err := os.Stat(a.Path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s: %v", a.Path, err)
	}
}

func TestBadSummariesAreRefused(t *testing.T) {
	dir := claim(t, t.TempDir())
	for text, want := range map[string]string{
		`{"format": 2, "status": ["changed"]}`: "later version",
		`{"format": 1, "status": "comp`:        "corrupt",
		`{"name": "another program's"}`:        "not the summary",
	} {
		if err := os.WriteFile(dir.File(SummaryFile), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
		if _, err := ReadSummary(dir.Path); fault.Code(err) != fault.BadInput || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}
