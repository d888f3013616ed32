package jobs_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPairedSettingsAreCrossedWithTheGrid(t *testing.T) {
	d := newWorkdir(t)
	const spec = "train = 'train.svm --workers 2'\ngrid.l2 = [0.1, 1]\n" +
		"[[runs]]\nname = 'plain'\nschedule = 4\nepochs = 1\n[[runs]]\nmethod = 'newton'\n"
	sweep := func(code int, spec string) string {
		t.Helper()
		d.write("s.toml", spec)
		return d.localsgd(code, "sweep", "s.toml", "--out", "out", "--max-ranks", "1")
	}
	for text, want := range map[string]string{
		spec + "l2 = 2":                    "s.toml:2: grid.l2 is also given in [[runs]]",
		spec + "shedule = 2":               "s.toml:9: 'runs[2].shedule' is not one of the flags",
		spec + "workers = 2":               "is also given in train",
		spec + "seed = 2":                  "cannot differ between [[runs]]",
		spec + "[[runs]]\nmethod='newton'": "the same point as",
	} {
		d.expect(sweep(2, text), want)
	}
	d.expect(sweep(0, spec), "4 done, of 4", "optimum 2 of 2: objective", "plain (N = 4, epochs = 1)", "F - F*")
	var got []string
	for _, r := range d.results("out") {
		got = append(got, r["l2"]+" "+r["schedule"]+" "+r["method"])
	}
	if want := "0.1 4 sgd, 1 4 sgd, 0.1  newton, 1  newton"; strings.Join(got, ", ") != want {
		t.Errorf("got %q, not %s", got, want)
	}
	if said := sweep(0, spec+"[[runs]]\nschedule = 8\nepochs = 1"); !strings.Contains(said, "[2/2]") ||
		strings.Contains(said, "optimum 1 of") {
		t.Errorf("more was run than the two new points:\n%s", said)
	}
}

func TestEachSeedsHeldOutRowsMakeAnObjective(t *testing.T) {
	d := newWorkdir(t)
	for spec, want := range map[string]int{
		"train = 'train.svm --epochs 1'":               1,
		"train = 'train.svm --epochs 1 --holdout 0.2'": 2,
		"train = 'train.svm --epochs 1 --l2 0'":        0,
		"train = 'train.svm'":                          0,
		"train = '--synthetic additive --steps 9'":     0,
	} {
		d.write("s.toml", spec+"\nrepeats = 2")
		if said := d.localsgd(0, "sweep", "s.toml", "--out", "out", "--dry-run"); strings.Count(said, "--method=newton") != want {
			t.Errorf("%s: want %d optima in\n%s", spec, want, said)
		}
	}
}

func TestFormat2IsReportedAndContinued(t *testing.T) {
	d := newWorkdir(t)
	if err := os.CopyFS(d.dir, os.DirFS("testdata/v2/defaults")); err != nil {
		t.Fatal(err)
	}
	d.expect(d.localsgd(0, "report", "sweep"), "F - F*", "plain (N = 4, epochs = 1)")
	d.expect(d.localsgd(0, "sweep", "s.toml", "--out", "sweep"), "skipping 2 runs")
	if logs, _ := filepath.Glob(d.path("sweep/optima/*/log.txt")); logs != nil { // the sample has none
		t.Errorf("the optimum was found again: %v", logs)
	}
}

func TestTheComparisonOfMethodsIsAValidSweep(t *testing.T) {
	d := newWorkdir(t)
	d.write("skew.svm", d.read("train.svm"))
	d.expect(d.localsgd(0, "sweep", d.copyIn("examples/methods-by-skew.toml"), "--out", "out", "--max-ranks", "1", "--dry-run"),
		"--method=scaffold", "/optima/")
}

// It runs on other data, with a part of its grid.
func TestYuanAndMasComparisonDrawsFourMethods(t *testing.T) {
	d := newWorkdir(t)
	d.write("a9a", d.read("train.svm"))
	spec := d.copyIn("examples/fedac-a9a.toml")
	d.expect(d.localsgd(0, "sweep", spec, "--out", "planned", "--slurm", "--dry-run"), "sbatch")
	smaller := strings.NewReplacer("[16, 256, 1024, 8192]", "[16]", "[1, 16, 64, 256]", "[1, 16]", `"4096"`, `"64"`,
		"[0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2]", "[0.01, 0.1]", "target = 1e-3", "")
	d.write("small.toml", smaller.Replace(d.read(spec)))
	d.localsgd(0, "sweep", "small.toml", "--out", "out", "--max-ranks", "1")
	d.expect(d.read("out/plots/error-against-n.csv"), "Local SGD", "Mini-batch SGD", "Accelerated mini-batch", "FedAc")
}
