package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"localsgd/internal/run/rundir"
	"localsgd/internal/testbed"
)

// againstPeer runs each case of a script that compares the binary with a Python module.
func againstPeer(t *testing.T, module, script string, cases ...string) {
	t.Parallel()
	const python = "/usr/bin/python3"
	testbed.Need(t, python, testbed.Launcher())
	if exec.Command(python, "-c", "import importlib.util as u, sys; sys.exit(not u.find_spec('"+module+"'))").Run() != nil {
		testbed.Unavailable(t, "python3-"+module+" is not installed; make test installs it")
	}
	for _, name := range cases {
		t.Run(name, func(t *testing.T) {
			d := newWorkdir(t)
			path, err := filepath.Abs(filepath.Join("testdata/peers", script))
			d.check(err)
			command := testbed.Program(t, d.dir, python, "-B", path, name, testbed.Binary(t), testbed.Launcher())
			command.Env = append(command.Env, "OPENBLAS_NUM_THREADS=1", "OMP_NUM_THREADS=1")
			if got := testbed.Start(t, command).Wait(); got.Code != 0 {
				t.Errorf("exit %d\n%s%s", got.Code, got.Stdout, got.Stderr)
			}
		})
	}
}

func TestTheFiguresAreScikitLearns(t *testing.T) {
	againstPeer(t, "sklearn", "figures.py", "weighted_ties", "sparse_rare", "squared_hinge", "softmax", "squared_and_huber", "log_links")
}

func (d workdir) says(text string, parts ...string) {
	d.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			d.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func (d workdir) hasPlots(dir string, names ...string) {
	d.Helper()
	for _, name := range names {
		if !d.has(dir + "/plots/" + name + ".svg") {
			d.Errorf("%s has no plot %s", dir, name)
		}
	}
}

func (d workdir) evaluation(ranks int, arguments string) (e rundir.Evaluation) {
	d.Helper()
	d.check(json.Unmarshal([]byte(d.succeed(ranks, "evaluate --json "+arguments).Stdout), &e))
	return e
}

const churn = "age,<b>plan</b>,left\n20,a,yes\n25,b,yes\n30,a,no\n35,b,yes\n40,a,no\n45,b,no\n50,a,yes\n55,b,no\n"

func TestARunAndAnEvaluationShowTheSameFigures(t *testing.T) {
	d := newWorkdir(t)
	d.write("churn.csv", churn)
	d.says(d.succeed(0, "train churn.csv --test churn.csv --out run").Stdout, "AUC 0.7500", "loss of the best constant 0.693147")
	for _, command := range []string{"report run --out page", "evaluate run/model.npz churn.csv --out page"} {
		d.says(d.succeed(0, command).Stdout, "below the 0.693147 of the best constant", "AUC 0.7500", "The positive class is yes", "Calibration")
		d.hasPlots("page", "roc", "precision-recall", "calibration", "largest-weights")
		if page := d.read("page/report.html"); strings.Contains(page, "<b>") || !strings.Contains(page, "favours yes") {
			t.Errorf("%s: a column's name is markup, or the weights are missing", command)
		}
	}
	var stored rundir.Evaluation
	d.check(json.Unmarshal([]byte(d.read("page/evaluation.json")), &stored))
	for i, want := range d.summary("run").LargestWeights {
		if got := stored.LargestWeights[i]; got.Weight != want.Weight || !(got.Standardised/want.Standardised > 0.9999 && got.Standardised/want.Standardised < 1.0001) {
			t.Errorf("weight %d: got %v, want %v", i, got, want)
		}
	}
	if age := stored.LargestWeights[0]; age.Feature != "age" || fmt.Sprintf("%.3f", age.Standardised/age.Weight) != "11.456" {
		t.Errorf("the largest weight is %v", age)
	}

	d.write("run/mine.csv", "kept")
	d.succeed(0, "train churn.csv --test churn.csv --label age --loss squared --out run --force")
	d.succeed(0, "report run")
	d.hasPlots("run", "residuals", "residual-distribution", "calibration", "largest-weights")
	if d.has("run/"+rundir.ThresholdsFile) || !d.has("run/mine.csv") {
		t.Error("the earlier run's curve is still there, or the user's file is gone")
	}
}

func TestThreadsChangeNoBitOfAnEvaluation(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 40000 --dim 50 --nonzeros 10 --classes 3 --out data.svm")
	d.succeed(0, "train data.svm --loss softmax --tol 0.1 --out run")
	if one, three := d.evaluation(0, "run/model.npz data.svm --threads 1"), d.evaluation(0, "run/model.npz data.svm --threads 3"); one.Rows != 40000 || !reflect.DeepEqual(one, three) {
		t.Errorf("got %+v and %+v", one, three)
	}
}

func TestEvaluateOnRowsThatDefineLittle(t *testing.T) {
	d := newWorkdir(t)
	d.write("churn.csv", churn)
	d.succeed(0, "train churn.csv --out run")
	d.write("one.csv", "age,<b>plan</b>,left\n20,a,yes\n")
	if e := d.evaluation(3, "run/model.npz one.csv --out one"); e.Rows != 1 || e.AUC != nil || e.PRAUC != nil || *e.BaselineLoss != 0 || e.Confusion[1][1] != 1 {
		t.Errorf("one row gives %+v", e)
	}
	d.write("bad.csv", "age,<b>plan</b>,left\n20,a,yes\n20,a,maybe\n")
	d.write("new.csv", "age,<b>plan</b>\n20,a\n")
	for arguments, message := range map[string]string{
		"bad.csv":                   `bad.csv:3: the label "maybe" is not one of`,
		"new.csv":                   `lacks the column of labels, "left"`,
		"churn.csv --out run":       "run holds a run",
		"churn.csv --out churn.csv": "is a file",
	} {
		d.refused(d.run(2, "evaluate run/model.npz "+arguments), 2, message)
	}

	d.write("level.svm", "0.1 1:1\n0.1 1:2\n0.1 1:4\n")
	d.write("slope.svm", "0.5 1:1\n1.5 1:2\n1.7 1:4\n")
	d.succeed(0, "train slope.svm --out line")
	if e := d.evaluation(0, "line/model.npz level.svm --out level"); e.R2 != nil || e.MAE == nil {
		t.Errorf("equal labels give %+v", e)
	}
	d.write("light.svm", "0.5:0 1:1\n")
	d.refused(d.run(0, "evaluate line/model.npz light.svm"), 2, "every row has the weight 0")
	d.refused(d.run(0, "evaluate line/model.npz level.svm --threshold 0.2"), 2, "--threshold needs the probability")
}

// Under every one of these penalties the model calls nearly all rows negative, so accuracy cannot choose.
func TestASweepOverThePenaltyRanksByHeldOutLoss(t *testing.T) {
	d, draws := newWorkdir(t), rand.New(rand.NewPCG(1, 1))
	var rows strings.Builder
	for range 4000 {
		x, label := draws.NormFloat64(), 0
		if draws.Float64() < 1/(1+math.Exp(4-x)) {
			label = 1
		}
		fmt.Fprintf(&rows, "%d 1:%.3f 2:%.3f\n", label, x, draws.NormFloat64())
	}
	d.write("rare.svm", rows.String())
	d.write("spec.toml", "train = ['rare.svm', '--holdout', '0.5']\n[grid]\nl2 = [10, 0.1, 0.0001]\n")
	d.succeed(0, "sweep spec.toml --out grid --max-ranks 1")
	d.says(d.succeed(0, "report grid").Stdout, "l2 = 0.0001: test loss", "No other setting came within 0.2% of the best test loss")
	results := d.read("grid/results.csv")
	run, _, _ := strings.Cut(strings.Split(results, "\n")[1], ",")
	test := d.summary("grid/" + run).Test
	d.says(results, "test_baseline_loss,test_auc,test_pr_auc", fmt.Sprintf("%v,%v,%v", *test.BaselineLoss, *test.AUC, *test.PRAUC))
}

func TestPositiveChoosesTheClass(t *testing.T) {
	d := newWorkdir(t)
	d.write("churn.csv", churn)
	d.succeed(0, "train churn.csv --tol 1e-8 --out yes")
	d.says(d.succeed(2, "train churn.csv --tol 1e-8 --positive NO --out no").Stderr, "label no against yes")
	opposite := d.weights("yes")
	for i := range opposite {
		opposite[i] = -opposite[i]
	}
	d.near("no", opposite, 1e-2)
	if a, b := d.succeed(0, "predict yes/model.npz churn.csv").Stdout, d.succeed(0, "predict no/model.npz churn.csv").Stdout; a != b {
		t.Errorf("the predictions differ:\n%s\n%s", a, b)
	}
	d.says(d.succeed(0, "export no/model.npz").Stdout, `"positive_class": "no"`)
	d.says(d.succeed(0, "export no/model.npz --format csv").Stderr, `the positive class is "no"`)
	d.says(d.succeed(0, "train churn.csv --init no/model.npz --out again").Stderr, "label no against yes")

	d.write("signs.svm", "+1 1:1\n-1 1:2\n+1 1:3\n-1 1:5\n")
	d.succeed(0, "train signs.svm --positive=-1.0 --out signs")
	d.says(d.succeed(0, "export signs/model.npz --format liblinear").Stdout, "label -1 1")

	for arguments, message := range map[string]string{
		"--positive maybe":                            `--positive maybe is not one of the two labels \("no", "yes"\)`,
		"--positive 20 --label age":                   "fitted as quantities",
		"--positive 20 --label age --loss softmax":    "needs two classes, and there are 8",
		"--positive yes --init no/model.npz":          `has the positive class "no"`,
		"--tol 1e-8 --positive yes --out no --resume": "cannot resume no: --positive",
	} {
		d.refused(d.run(0, "train churn.csv "+arguments), 2, message)
	}
}
