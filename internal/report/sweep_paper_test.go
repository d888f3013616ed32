package report

import (
	"encoding/csv"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"localsgd/internal/report/plot"
	"localsgd/internal/run/rundir"
	"localsgd/jobs/sweepdir"
)

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// amend changes a sweep's manifest, and each of its runs.
func amend(t *testing.T, dir string, change func(manifest, run map[string]any)) {
	t.Helper()
	var manifest map[string]any
	if err := json.Unmarshal([]byte(read(t, dir, sweepdir.ManifestFile)), &manifest); err != nil {
		t.Fatal(err)
	}
	for _, run := range manifest["runs"].([]any) {
		change(manifest, run.(map[string]any))
	}
	text, _ := json.Marshal(manifest)
	write(t, filepath.Join(dir, sweepdir.ManifestFile), string(text))
}

func saveIn(t *testing.T, dir string, blocks ...Block) {
	t.Helper()
	p := &Page{}
	if p.Add("", blocks...); p.Save(dir) != nil {
		t.Fatal("the page was not saved")
	}
}

func TestErrorsAreMeasuredFromTheProvenOptimum(t *testing.T) {
	dir := writeSweep(t, 1, func(v values, _ int) *rundir.Summary { return result(v, 1+magnitude(v["schedule"])/4, 1) },
		[]string{"schedule", "1", "2"})
	says(t, reportOn(t, dir, 0).html, "no proven optimum", "% above the best run")

	amend(t, dir, func(_, run map[string]any) { run["optimum"] = "optima/a" })
	prove := func(objective float64, bound *float64) {
		s := result(nil, objective, 1)
		s.GapBound = bound
		writeRun(t, filepath.Join(dir, "optima/a"), s)
	}
	write(t, filepath.Join(dir, "runs/0", rundir.TraceFile),
		"round,steps,seconds,objective,sampled,bytes,modelled_seconds\n1,512,1,2,0,80,7\n2,768,1,0.1,1,99,8\n3,1024,2,1.25,0,160,9\n")
	prove(0.75, new(1e-8))
	page, err := Of(dir, 0)
	if err != nil || page.Save(dir) != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"error-against-n":                        "F - F*,low,high series 1,1,0.5,0.5,0.5 series 1,2,0.75,",
		"objective-against-steps-p-1":            "N = 1,512,1.25,1.25,1.25 N = 1,1024,0.5,",
		"objective-against-bytes-p-1":            "N = 1,80,1.25,1.25,1.25 N = 1,160,0.5,",
		"objective-against-modelled-seconds-p-1": `not measured",F - F*,low,high N = 1,7,1.25,`,
	} {
		says(t, read(t, dir, PlotsDir, name+".csv"), want)
	}
	says(t, read(t, dir, PageFile), "proven to within 7.5e-9", "N = 2 is left out, since it has no bytes")

	// Neither a run that proved nothing nor one that others have passed is an optimum.
	prove(0.75, nil)
	says(t, reportOn(t, dir, 0).html, "no proven optimum")
	prove(1.3, new(1e-8))
	says(t, reportOn(t, dir, 0).html, "no proven optimum")
}

func TestEveryKeyThatVariesIsInEachCurvesTitleOrLegend(t *testing.T) {
	s := reportOn(t, writeSweep(t, 1, func(v values, _ int) *rundir.Summary {
		if v["partition"] == "contiguous" && v["schedule"] == "oneshot" {
			return result(v, 1.03, 1)
		}
		return result(v, 0.33, 1)
	}, []string{"workers", "4"}, []string{"partition", "random", "contiguous"},
		[]string{"schedule", "1", "oneshot"}, []string{"step", "0.1", "1"}), 0)
	for _, partition := range []string{"random", "contiguous"} {
		says(t, s.plots["objective-against-rounds-p-4-partition-"+partition+".svg"], "partition = "+partition, "N = oneshot, step = 0.1")
	}
	says(t, s.terminal, "For 4 workers and partition = contiguous, every N longer than 1 lost quality")
}

func TestUnequalWorkIsNotRankedInSilence(t *testing.T) {
	sweep := func(batches ...string) string {
		return reportOn(t, writeSweep(t, 1, func(v values, _ int) *rundir.Summary {
			work := magnitude(v["schedule"]) * magnitude(v["batch"])
			s := result(v, 1+1/work, 1)
			if s.Rounds = 100; len(batches) > 1 {
				s.Gradients = int64(400 * work)
			}
			return s
		}, []string{"workers", "4"}, []string{"schedule", "1", "64"}, append([]string{"batch"}, batches...)), 0).terminal
	}
	unequal := sweep("1", "64")
	says(t, unequal, "unequal work: N = 64, batch = 64 took 4096 times the gradients of N = 1, batch = 1",
		"every result took 100 rounds", "1,638,400")
	if strings.Contains(unequal, "longer than") || strings.Contains(sweep("1"), "unequal") {
		t.Error("the page speaks of lengths that were not tried, or calls equal work unequal")
	}
}

func TestOfTwoEqualResultsTheOneWithLessWorkIsChosen(t *testing.T) {
	s := reportOn(t, writeSweep(t, 1, func(v values, _ int) *rundir.Summary {
		s := result(v, 1+1e-4/magnitude(v["batch"]), 1)
		s.Gradients, s.Oversubscribed = int64(400*magnitude(v["batch"])), true
		return s
	}, []string{"batch", "1", "64"}), 0)
	says(t, s.terminal, "fewest rounds is batch = 1:")
}

func TestSettingsThatGoTogetherShareALine(t *testing.T) {
	dir := writeSweep(t, 1, func(v values, _ int) *rundir.Summary { return result(v, 1, 1) },
		[]string{"prox", "0", "0.1"}, []string{"partition", "random", "contiguous"})
	amend(t, dir, func(manifest, run map[string]any) {
		manifest["grid"], manifest["paired"] = []string{"prox", "method", "partition"}, []string{"prox", "method"}
		if v := run["values"].(map[string]any); v["prox"] == "0" {
			delete(v, "prox")
			v["method"] = "scaffold"
		} else {
			run["name"] = "FedProx"
		}
	})
	s := reportOn(t, dir, 0)
	for _, name := range []string{"error-against-partition.svg", "objective-against-rounds-p-1-partition-contiguous.svg"} {
		says(t, s.plots[name], "|method = scaffold|FedProx (prox = 0.1)")
	}
}

func TestWhatOnlyNewtonRoundsLackIsSaidOnce(t *testing.T) {
	plot := func(secondName string) string {
		dir := writeSweep(t, 1, func(v values, _ int) *rundir.Summary { return result(v, 1, 1) },
			[]string{"method", "sgd", "scaffold", "newton"})
		amend(t, dir, func(manifest, run map[string]any) {
			manifest["grid"], manifest["paired"] = []string{"method", "step"}, []string{"method", "step"}
			v := run["values"].(map[string]any)
			run["name"] = map[any]string{"sgd": secondName, "scaffold": "SCAFFOLD", "newton": "Newton"}[v["method"]]
			if v["method"] != "newton" {
				v["step"] = "0.3"
			}
			if v["method"] == "sgd" {
				delete(v, "method")
			}
		})
		return reportOn(t, dir, 0).plots["objective-against-rounds-p-1.svg"]
	}
	says(t, plot("Plain"), "|Plain|SCAFFOLD|Newton|All but Newton rounds have step = 0.3.")
	says(t, plot("SCAFFOLD"), "|SCAFFOLD (step = 0.3)|SCAFFOLD (method = scaffold, step = 0.3)")
}

func TestPowersOfTenHaveRaisedExponents(t *testing.T) {
	p := &Page{}
	p.Add("", &plot.Chart{Title: "a", X: plot.Axis{Ticks: []plot.Tick{{Value: 1, Label: "1e-3"}}},
		Y: plot.Axis{Log: true}, Series: []plot.Series{{X: []float64{1, 1}, Y: []float64{1e-6, 3e-5}}}})
	says(t, save(t, p).plots["a.svg"], "|10|−5|", "|2×10|−6|", "|1e-3|")
}

func TestASweepNamedSweepSaysSoOnce(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "sweep")
	if err := os.Rename(writeSweep(t, 1, func(v values, _ int) *rundir.Summary { return result(v, 1, 1) }), dir); err != nil {
		t.Fatal(err)
	}
	if page, err := Of(dir, 0); err != nil || page.Title != "Sweep" {
		t.Errorf("got %+v, %v", page, err)
	}
}

func TestOldPlotsGoAndTheUsersFilesStay(t *testing.T) {
	dir := t.TempDir()
	saveIn(t, dir, &plot.Chart{Title: "old"}, &plot.Chart{Title: "edited"}, &plot.Chart{Title: "kept"})
	write(t, filepath.Join(dir, PlotsDir, "edited.svg"), strings.Replace(read(t, dir, PlotsDir, "edited.svg"), "edited", "mine", 1))
	write(t, filepath.Join(dir, PlotsDir, "notes.csv"), "mine")
	saveIn(t, dir, &plot.Chart{Title: "kept"})
	var names []string
	entries, _ := os.ReadDir(filepath.Join(dir, PlotsDir))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if got := strings.Join(names, " "); got != "edited.csv edited.pdf edited.svg kept.csv kept.pdf kept.svg notes.csv" {
		t.Error(got)
	}
}

func TestAPlotIsAlsoAPDFAndATable(t *testing.T) {
	dir := t.TempDir()
	saveIn(t, dir, &plot.Chart{
		Title: "a", X: plot.Axis{Label: "@x", Words: true, Ticks: []plot.Tick{{Value: 1, Label: "+word"}}}, Y: plot.Axis{Label: "y"},
		Series: []plot.Series{{Label: "=1+1, \"é\"", X: []float64{1}, Y: []float64{-0.125}}},
	})
	rows, err := csv.NewReader(strings.NewReader(read(t, dir, PlotsDir, "a.csv"))).ReadAll()
	if want := []string{"series", "'@x", "y", "low", "high", "'=1+1, \"é\"", "'+word", "-0.125", "", ""}; err != nil ||
		!slices.Equal(slices.Concat(rows...), want) {
		t.Errorf("got %q, %v", rows, err)
	}
	if pdf := read(t, dir, PlotsDir, "a.pdf"); !strings.HasPrefix(pdf, "%PDF-") || !strings.Contains(pdf, "/MediaBox [0 0 340.00 ") {
		t.Errorf("not a PDF of the figure's width: %.200q", pdf)
	}
}
