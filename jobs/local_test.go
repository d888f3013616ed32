package jobs_test

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"localsgd/internal/testbed"
)

// sweepHere has two ranks at most, whatever the machine.
func sweepHere(spec string) []string {
	return []string{"sweep", spec, "--out", "out", "--max-ranks", "2", "--launcher", testbed.Launcher()}
}

func TestLocalSweepGivesTheModelsOfTrain(t *testing.T) {
	d := newWorkdir(t)
	d.write("specs/s.toml", `train = ["../train.svm", "--test", "../test.svm", "--epochs", 2, "--schedule", 8, "--seed", 7]
		repeats = 2
		[grid]
		workers = [2, 3]
		step = [0.01, 1e3]`)
	d.expect(d.localsgd(0, sweepHere("specs/s.toml")...), "4 done, 4 diverged, of 8", "more than 2 workers are emulated")
	d.expect(d.read("out/results.csv"),
		"run,workers,step,seed,status,ranks,rounds,steps,gradients,step_size,objective,excess_risk,test_loss,")
	var got []string
	rows := d.results("out")
	for _, r := range rows {
		got = append(got, fmt.Sprint(r["workers"], " ", r["step"], " ", r["seed"], " ", r["status"], " ", r["ranks"], " ", r["emulated"]))
	}
	want := "2 0.01 7 completed 2 false, 2 0.01 8 completed 2 false, 2 1000 7 diverged 2 false, 2 1000 8 diverged 2 false, " +
		"3 0.01 7 completed 1 true, 3 0.01 8 completed 1 true, 3 1000 7 diverged 1 true, 3 1000 8 diverged 1 true"
	if strings.Join(got, ", ") != want {
		t.Fatalf("got  %s\nwant %s", strings.Join(got, ", "), want)
	}
	summary := testbed.Succeed(t, d.dir, 2, strings.Fields("train train.svm --test test.svm --epochs 2 --schedule 8 --seed 8 --step "+
		"0.01 --out by-hand --json")...)
	d.sameModel("by-hand", "out/"+rows[1]["run"])
	d.expect(summary.Stdout, `"objective": `+rows[1]["objective"]+",", `"rmse": `+rows[1]["test_rmse"]+",", `"r2": `+rows[1]["test_r2"]+",")
}

func TestQuantileRunsHaveTheirCoverage(t *testing.T) {
	d := newWorkdir(t)
	d.write("s.toml", `train = ["train.svm", "--test", "test.svm"]
		[[runs]]
		loss = "quantile"
		quantile = 0.8
		[[runs]]
		loss = "squared"`)
	d.localsgd(0, "sweep", "s.toml", "--out", "out")
	rows := d.results("out")
	d.localsgd(0, "predict", "out/"+rows[0]["run"]+"/model.npz", "test.svm", "--out", "predictions.txt")
	number := func(text string) float64 {
		value, err := strconv.ParseFloat(text, 64)
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
	predictions, lines, covered := strings.Fields(d.read("predictions.txt")), strings.Split(d.read("test.svm"), "\n"), 0.0
	for i, prediction := range predictions {
		if number(strings.Fields(lines[i])[0]) <= number(prediction) {
			covered++
		}
	}
	if got, want := number(rows[0]["test_coverage"]), covered/float64(len(predictions)); math.Abs(got-want) > 1e-9 {
		t.Errorf("the coverage is %v, and that of the predictions %v", got, want)
	}
	if got := rows[1]["test_coverage"]; got != "" {
		t.Errorf("the squared loss has a coverage of %s", got)
	}
}

func TestRerunDoesOnlyWhatIsMissing(t *testing.T) {
	d := newWorkdir(t)
	sweep := func(code int, spec string) string {
		t.Helper()
		d.write("s.toml", spec)
		return d.localsgd(code, "sweep", "s.toml", "--out", "out")
	}
	const train = "train = 'train.svm --epochs 1'\n"
	d.write("s.toml", "train = 'train.svm --epochs 9'")
	d.expect(d.localsgd(0, "sweep", "s.toml", "--out", "out", "--dry-run"),
		"train --workers=1 train.svm --epochs 9 --fixed-objective --resume --seed=1 --out ")
	d.expect(sweep(0, train+"grid.step = [0.01, 0.02]"), "[2/2]")
	first := d.read("out/runs/step-0.01_seed-1/summary.json")

	if err := os.RemoveAll(d.path("out/runs/step-0.02_seed-1")); err != nil {
		t.Fatal(err)
	}
	d.expect(d.localsgd(0, "status", "out"), "1 done, 1 pending, of 2")
	d.expect(sweep(0, train+"grid.step = [0.01, 0.02]"), "[1/1] step-0.02_seed-1")
	d.expect(sweep(0, train+"repeats = 2\ngrid.step = [0.03, '1e-2']"), "gained 3 runs", "lost 1 run", "[3/3]", "4 done, of 4")

	// The same settings in other words, and the same data with another date, are no change.
	if err := os.Chtimes(d.path("train.svm"), time.Time{}, time.Unix(1e9, 0)); err != nil {
		t.Fatal(err)
	}
	d.expect(sweep(0, "train = '--epochs=1.0 train.svm --checkpoint-every 1h'\ngrid.step = 0.02"), "skipping 1 run", "1 done, of 1")

	d.expect(sweep(2, "train = 'train.svm --epochs 2 --l2 0'\ngrid.step = 0.01"),
		"--epochs was 1 and is now 2; --l2 was not set and is now 0")
	d.expect(sweep(2, train+"grid = {step = 0.01, batch = 2}"), "grid keys was [step] and is now [batch step]")
	d.expect(sweep(2, "train = 'test.svm --epochs 1'\ngrid.step = 0.01"), "files was [train.svm] and is now [test.svm]")
	d.write("train.svm", strings.Replace(d.read("train.svm"), " 5:", " 4:", 1))
	d.expect(sweep(2, train+"grid.step = 0.01"), "the contents of train.svm have changed")
	d.expect(d.localsgd(2, "status", "out", "--collect"), "train.svm has changed since the sweep began")
	if d.read("out/runs/step-0.01_seed-1/summary.json") != first {
		t.Fatal("a finished run was done again")
	}
}

func TestTheWholeGridIsCheckedFirst(t *testing.T) {
	d := newWorkdir(t)
	const train = "train = 'train.svm'\n"
	for spec, want := range map[string]string{
		train + "[grid]\nshedule = 1": "s.toml:3: grid.shedule is not one of the flags in 'localsgd train --help'; " +
			"did you mean schedule?",
		train + "grid.step = [0.1, -1]":              `at the point --step=-1: invalid argument "-1" for "--step"`,
		train + "grid.schedule = [1, 'oneshot']":     "--schedule oneshot needs a length",
		train + "grid.test = ['test.svm', 'no.svm']": "there is no file " + d.path("no.svm"),
		train + "grid.init = 'no.npz'":               "there is no file " + d.path("no.npz"),
		train + "grid.step = [0.1, '1e-1']":          "the same point as --step=0.1",
		train + "grid.workers = 'auto'":              "needs a number of workers",
		train + "grid.out = 'x'":                     "grid.out is set by the sweep",
		train + "repeats = 2\ngrid.seed = [1, 2]":    "grid.seed and repeats both choose the seeds",
		"train = 'train.svm --step=1'\ngrid.step=2":  "grid.step is also given in train",
		"train = 'train.svm --force'":                "train has --force",
		"train = 'train.svm --label'":                "ends with a flag that has no value",
		"train = 'train.svm --epoch 2'":              "unknown flag: --epoch",
		"train = '/dev/null'":                        "/dev/null is not a regular file",
	} {
		d.write("s.toml", spec)
		d.expect(d.localsgd(2, "sweep", "s.toml", "--out", "out"), want)
	}
	if d.has("out") {
		t.Fatal("a refused sweep made its directory")
	}
	d.write("s.toml", train)
	d.write("mine/results.csv", "precious")
	d.expect(d.localsgd(2, "sweep", "s.toml", "--out", "mine"), "is not a sweep's directory")
}

func TestAFailedRunIsExplainedAndTriedAgain(t *testing.T) {
	d := newWorkdir(t)
	d.write("s.toml", "train = 'train.svm --epochs 1'\ngrid = {loss = ['logistic', 'squared'], seed = 5}")
	d.expect(d.localsgd(1, "sweep", "s.toml", "--out", "out"), "1 done, 1 failed, of 2")
	d.expect(d.localsgd(0, "status", "out"), "failed  runs/loss-logistic_seed-5  exit 2: ", "label")
	if rows := d.results("out"); rows[0]["status"] != "failed" || rows[0]["objective"] != "" || rows[1]["status"] != "completed" {
		t.Fatal(rows)
	}
	d.expect(d.localsgd(1, "sweep", "s.toml", "--out", "out"), "[1/1] loss-logistic_seed-5: failed")
}

func TestInterruptedLocalSweepContinues(t *testing.T) {
	d := newWorkdir(t)
	d.write("s.toml", "train = '"+longRun+" --workers 2'")
	sweep := d.start(testbed.Binary(t), sweepHere("s.toml")...)
	rank := d.freeze("out/runs/seed-1")
	d.expect(d.localsgd(0, "status", "out"), "1 running, of 1")
	d.expect(d.localsgd(2, sweepHere("s.toml")...), "in use by another sweep")
	d.signal(sweep.Process.Pid, syscall.SIGINT)
	d.thawWhenWarned(rank)
	if outcome := sweep.Wait(); outcome.Code != 75 {
		t.Fatal(outcome)
	}
	d.expect(d.localsgd(0, "status", "out"), "stopped by a signal", "1 pending, of 1")
	d.expect(d.localsgd(0, sweepHere("s.toml")...), "1 done, of 1")
	d.sameModel("out/runs/seed-1", d.unbroken())
}

// unbroken trains longRun with two workers. A sum of two does not depend on who adds it.
func (d *workdir) unbroken() string {
	d.Helper()
	testbed.Succeed(d, d.dir, 2, strings.Fields("train "+longRun+" --checkpoint-every 0 --out unbroken")...)
	return "unbroken"
}

// awkwardNames would each do harm in a script, a page or a spreadsheet that took them for code.
var awkwardNames = []string{
	"a b", `it's "q" \`, "$(touch pwned)`touch pwned`", "100%j", "two\nlines", "<script>alert(1)", "=1+1", "+x", "-x", "@x", "é, ~#;*",
}

// writeAwkwardSweep returns a specification whose directory, data and grid have awkward names.
func (d *workdir) writeAwkwardSweep(slurm string) (spec string) {
	dir, data := strings.Join(awkwardNames, ""), "data"+strings.Join(awkwardNames, "")
	d.write(dir+"/"+data, d.read("train.svm"))
	var values []string
	for _, name := range awkwardNames {
		d.write(dir+"/"+name, d.read("test.svm"))
		values = append(values, fmt.Sprintf("%q", name))
	}
	d.write(dir+"/s.toml", fmt.Sprintf("train = [%q, '--epochs', 1]\ngrid.test = [%s]\n%s", data, strings.Join(values, ", "), slurm))
	return dir + "/s.toml"
}

func (d *workdir) checkAwkwardResults(out string) {
	d.Helper()
	rows := d.results(out)
	for i, name := range awkwardNames {
		if strings.ContainsAny(name[:1], "=+-@") {
			name = "'" + name
		}
		if rows[i]["test"] != name || rows[i]["status"] != "completed" || rows[i]["test_rmse"] == "" {
			d.Errorf("%q: %v", name, rows[i])
		}
	}
	if page := d.read(out + "/report.html"); strings.Contains(page, "<script>alert") || !strings.Contains(page, "&lt;script&gt;alert") {
		d.Error("the report does not show a name as text")
	}
	if found := d.run(0, "find", ".", "-name", "pwned"); found != "" {
		d.Errorf("a name was run as a command: %s", found)
	}
}

func TestAwkwardTextStaysTextHere(t *testing.T) {
	d := newWorkdir(t)
	out := "out" + strings.Join(awkwardNames, "")
	d.localsgd(0, "sweep", d.writeAwkwardSweep(""), "--out", out)
	d.checkAwkwardResults(out)
}

func TestDryRunNeedsNoSlurm(t *testing.T) {
	d := newWorkdir(t)
	d.env = []string{"PATH=" + t.TempDir()}
	spec := d.copyIn("examples/p-n-step.toml")
	d.expect(d.localsgd(2, "sweep", spec, "--out", "out", "--slurm"), "SLURM's commands are not on the path")
	d.expect(d.localsgd(0, "sweep", spec, "--out", "out", "--slurm", "--dry-run"),
		"out/scripts/p4-1.sbatch: P = 4, 6 runs in 2 jobs of 4 ranks", "not checked")
	d.expect(d.read("out/scripts/p4-1.sbatch"), "#SBATCH --ntasks=4\n", "#SBATCH --array=0-1%16\n", "#SBATCH --signal=B:USR1@120\n")
	d.expect(d.localsgd(0, "status", "out"), "18 pending, of 18")
}
