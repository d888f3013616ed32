package jobs_test

import (
	"encoding/csv"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// smallGrid's steps are far too small: the best is 0.1, and 1 diverges.
const smallGrid = `train = ["train.svm", "--l2", "0.1", "--steps", "256", "--schedule", "8", "--workers", "2", "--link", "1ms,1gbit"]
tune = ["step"]
target = 0.3
grid.step = [0.0001, 0.001]
`

func number(text string) float64 {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return math.NaN()
	}
	return value
}

func (d *workdir) traces(dir string) (rows []map[string]string) {
	d.Helper()
	table, err := csv.NewReader(strings.NewReader(d.read(dir + "/traces.csv"))).ReadAll()
	if err != nil {
		d.Fatal(err)
	}
	for _, cells := range table[1:] {
		rows = append(rows, map[string]string{})
		for i, name := range table[0] {
			rows[len(rows)-1][name] = cells[i]
		}
	}
	return rows
}

// checkTuned demands of smallGrid's results that the grid grew until it held the best step within it.
func (d *workdir) checkTuned(out string) {
	d.Helper()
	var steps, best []string
	for _, r := range d.results(out) {
		if steps = append(steps, r["step"]); r["best_at_end"] == "true" {
			best = append(best, r["step"])
		}
		if r["at_edge"] != "false" {
			d.Errorf("at the edge: %v", r)
		}
	}
	if !slices.Equal(steps, []string{"0.0001", "0.001", "0.01", "0.1", "1"}) || !slices.Equal(best, []string{"0.1"}) {
		d.Errorf("tried %v, and took %v", steps, best)
	}
}

func TestTuneExtendsTheGridUntilTheBestLiesWithin(t *testing.T) {
	d := newWorkdir(t)
	d.write("s.toml", smallGrid)
	said := d.localsgd(0, "sweep", "s.toml", "--out", "out", "--max-ranks", "1")
	d.expect(said, "tune adds 1 run", "F - F* = 0.3 was reached soonest", "by step = 0.1")
	d.checkTuned("out")
	if again := d.localsgd(0, "sweep", "s.toml", "--out", "out", "--max-ranks", "1"); strings.Contains(again, "[1/") ||
		strings.Contains(again, "has lost") || strings.Contains(again, "tune adds") {
		t.Errorf("the repeated command did not find the grid as it left it:\n%s", again)
	}
	d.checkTuned("out")

	// The costs are those of the first row of traces.csv that is at or below the target.
	traces, reached := d.traces("out"), 0
	for _, r := range d.results("out") {
		first := slices.IndexFunc(traces, func(at map[string]string) bool {
			return at["run"] == r["run"] && number(at["objective"])-number(r["optimal_objective"]) <= 0.3
		})
		if first < 0 || r["status"] != "completed" {
			if r["rounds_to_target"] != "" {
				t.Errorf("reached a target that its trace does not: %v", r)
			}
			continue
		}
		at, rounds := traces[first], number(r["rounds_to_target"])
		if reached++; rounds != number(at["round"]) || number(r["gradients_to_target"]) != rounds*8*2 || r["bytes_to_target"] != at["bytes"] ||
			number(r["modelled_seconds_to_target"]) < rounds*1e-3 || !(number(at["suboptimality"]) <= 0.3) {
			t.Errorf("%v\ndoes not agree with %v", r, at)
		}
	}
	if reached == 0 {
		t.Error("no run reached the target")
	}
}

func TestSlurmSweepExtendsItsGrid(t *testing.T) {
	d := loginNode(t)
	d.write("s.toml", smallGrid+"slurm.ntasks = 1\n")
	d.submit("s.toml", "out")
	d.write("s.toml", "what was submitted counts")
	d.await("the last extension", 200*time.Millisecond, func() bool {
		return d.has("out/results.csv") && strings.Contains(d.read("out/results.csv"), "step-1_")
	})
	d.checkTuned("out")
	_, collector, _ := strings.Cut(d.read("out/sweep.json"), `"collector": "`)
	collector, _, _ = strings.Cut(collector, `"`)
	d.expect(d.finish(collector), "JobState=COMPLETED")
	d.expect(d.read("out/sweep.json"), `"collector": "`+collector+`"`)
	d.shellcheck("out")
}

func TestAnEdgeThatIsNotExtendedIsMarked(t *testing.T) {
	d := newWorkdir(t)
	d.write("s.toml", strings.Replace(smallGrid, `tune = ["step"]`, "", 1))
	d.expect(d.localsgd(0, "sweep", "s.toml", "--out", "out", "--max-ranks", "1"), "On 1 of 1 curve, marked †", "0.001†")
	if rows := d.results("out"); len(rows) != 2 || rows[1]["at_edge"] != "true" {
		t.Error(rows)
	}
	// Its runs are missing, so the last job of a sweep that was cancelled adds none.
	d.write("s.toml", smallGrid)
	d.localsgd(0, "sweep", "s.toml", "--out", "cancelled", "--dry-run")
	d.env = []string{"PATH=" + t.TempDir()}
	d.expect(d.localsgd(0, "status", "cancelled", "--extend"), "2 pending, of 2")
}

func TestAProblemsKeysAreNeverTuned(t *testing.T) {
	d := newWorkdir(t)
	const grid = "train = 'train.svm --steps 256 --step 0.01 --workers 4 --schedule 8'\ngrid.partition = ['random', 'contiguous']\n"
	for top, want := range map[string]string{
		"tune = 'partition'": "s.toml:1: tune has partition, which poses the problem",
		"tune = 'steps'":     "poses the problem or sets its budget",
		"tune = 'prox'":      "in neither [grid] nor [[runs]]",
	} {
		d.write("s.toml", top+"\n"+grid)
		d.expect(d.localsgd(2, "sweep", "s.toml", "--out", "out"), want)
	}
	d.write("s.toml", "target = 0.1\n"+grid+"grid.l2 = [0]")
	d.expect(d.localsgd(2, "sweep", "s.toml", "--out", "out"), "F* can be proven only under a fixed penalty")
	d.write("s.toml", grid)
	said := d.localsgd(0, "sweep", "s.toml", "--out", "out", "--max-ranks", "1")
	d.expect(said, "With partition = random. The one setting", "With partition = contiguous. The one setting")
}

func TestAPenaltyOfOneOverTheRowsHasAnOptimum(t *testing.T) {
	d := newWorkdir(t)
	d.write("s.toml", "train = 'train.svm --l2 1/rows --steps 64 --step 0.001'\ngrid.schedule = [1, 8]\n")
	d.expect(d.localsgd(0, "sweep", "s.toml", "--out", "out"), "optimum 1 of 1", "best F - F*")
	for _, r := range d.results("out") {
		if gap := number(r["suboptimality"]); !(gap > 0) || gap != number(r["objective"])-number(r["optimal_objective"]) {
			t.Error(r)
		}
	}
}

func TestNewtonRoundsStandBesideATunedMethod(t *testing.T) {
	d := newWorkdir(t)
	d.write("s.toml", strings.Replace(smallGrid, `"--steps", "256", `, "", 1)+"grid.steps = 256\ngrid.method = ['sgd', 'newton']\n")
	d.localsgd(0, "sweep", "s.toml", "--out", "out", "--max-ranks", "1")
	newtons := slices.DeleteFunc(d.results("out"), func(r map[string]string) bool { return r["method"] != "newton" })
	if len(newtons) != 1 || newtons[0]["step"] != "" || newtons[0]["rounds_to_target"] == "" {
		t.Error(newtons)
	}
	d.expect(d.read("out/plots/objective-against-rounds-p-2.csv"), "\nnewton,", "\n\"sgd, step = 0.1\",", "\ntarget,")
}
