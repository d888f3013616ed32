package e2e

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"localsgd/internal/sys/fault"
	"localsgd/model"
)

func TestLinksAndCrossValidationAgreeWithPeers(t *testing.T) {
	againstPeer(t, "statsmodels", "choosing.py", "log_links", "large_counts", "fractions_and_offsets", "cross_validation", "lasso_path", "anchor", "daily_update")
}

func choosingWorkdir(t *testing.T) workdir {
	d := newWorkdir(t)
	d.check(os.CopyFS(d.dir, os.DirFS("testdata/choosing")))
	return d
}

func TestCrossValidationMendsAnOverfittedTable(t *testing.T) {
	d := choosingWorkdir(t)
	const train = "train few_rows.csv --test few_rows_test.csv "
	d.succeed(0, train+"--l2 cv --out run")
	chosen := d.summary("run")
	if chosen.Test.Loss > 0.65 || !*chosen.Converged {
		t.Errorf("the test loss is %v", chosen.Test.Loss)
	}
	d.succeed(0, fmt.Sprint(train, "--out named --l2 ", chosen.Settings["l2"]))
	d.identical("run", "named")
	d.succeed(0, "report run")
	d.hasPlots("run", "cross-validation", "weights-path")

	for ranks, flags := range map[int]string{2: "", 3: "--workers 7 --partition contiguous"} {
		d.succeed(ranks, train+"--l2 cv --force --out ranks "+flags)
		got, want := d.summary("ranks").CrossValidation, chosen.CrossValidation
		if len(got.Points) != len(want.Points) || got.Best != want.Best || math.Abs(got.Points[got.Best].Mean-want.Points[want.Best].Mean) > 1e-4 {
			t.Errorf("on %d ranks:\n%s\non one:\n%s", ranks, d.read("ranks/cv.csv"), d.read("run/cv.csv"))
		}
	}
	d.succeed(0, train+"--force --out run")
	if d.has("run/cv.csv") {
		t.Error("an earlier run's cv.csv was left beside the new one")
	}
}

func TestAStoppedCrossValidationResumesToTheSameBits(t *testing.T) {
	for name, c := range map[string]struct{ data, penalty, flags string }{
		"with a Hessian": {"--rows 6000 --dim 20", "l2", "--tol 1e-8"},
		"by local steps": {"--rows 4000 --dim 3000 --nonzeros 20", "l2", "--tol 1e-8"},
		"a lasso":        {"--rows 6000 --dim 40", "l1", "--l2 0 --tol 1e-6"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newWorkdir(t)
			d.succeed(0, "generate --out data.svm "+c.data)
			train := "train data.svm --" + c.penalty + " cv " + c.flags + " --folds 10 --workers 2 --threads 1 --resume --out "
			d.succeed(0, train+"unbroken")
			for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
				d.interrupt(0, train+"run", signal)
				if s := d.summary("run"); s.Settings[c.penalty] != "cv" || d.has("run/cv.csv") {
					t.Fatalf("the stopped run has chosen %v", s.Settings[c.penalty])
				}
			}
			d.refused(d.run(0, train+"run --metric auc"), fault.BadInput, "cannot resume.*--metric")
			d.check(os.CopyFS(d.path("moved"), os.DirFS(d.path("run"))))
			d.succeed(0, train+"run")
			d.identical("run", "unbroken")
			if d.read("run/cv.csv") != d.read("unbroken/cv.csv") || d.summary("run").Passes != d.summary("unbroken").Passes {
				t.Errorf("resumed:\n%s\nunbroken:\n%s", d.read("run/cv.csv"), d.read("unbroken/cv.csv"))
			}
			d.succeed(2, train+"moved")
			d.near("moved", d.weights("unbroken"), 1e-2)
		})
	}
}

func TestPredictionsAreMeans(t *testing.T) {
	for name, c := range map[string]struct {
		flags   string
		highest float64
	}{"counts.csv": {"--loss poisson", math.Inf(1)}, "soft_labels.csv": {"--loss logistic", 1}} {
		t.Run(name, func(t *testing.T) {
			d := choosingWorkdir(t)
			d.succeed(0, "train --out run "+name+" "+c.flags)
			m, err := model.Load(d.path("run/model.npz"))
			d.check(err)
			table, err := m.Table([]string{"a", "b"})
			d.check(err)
			var got []model.Prediction
			var predicted, seen float64
			for _, line := range strings.Fields(d.read(name))[1:] {
				cells := strings.Split(line, ",")
				p, err := table.Predict(cells[:2])
				d.check(err)
				label, _ := strconv.ParseFloat(cells[2], 64)
				if got, predicted, seen = append(got, p), predicted+p.Value, seen+label; !(p.Value > 0 && p.Value < c.highest) {
					t.Fatalf("%s gives %v", line, p.Value)
				}
			}
			// That is what the intercept's equation says under either link.
			if math.Abs(predicted/seen-1) > 1e-6 {
				t.Errorf("the predictions add up to %v, and the labels to %v", predicted, seen)
			}
			for i, line := range strings.Fields(d.succeed(0, "predict run/model.npz "+name).Stdout) {
				if value, _ := strconv.ParseFloat(line, 64); value != got[i].Value {
					t.Fatalf("predict gives %s, and package model %v", line, got[i].Value)
				}
			}
			d.says(d.succeed(0, "export run/model.npz --format json").Stdout, `"format": 3`, `"link": "log`)
			d.refused(d.run(0, "export run/model.npz --format liblinear"), fault.BadInput, "means")
		})
	}
}

func TestAStoredModelWithALinkAndAnExposure(t *testing.T) {
	d := choosingWorkdir(t)
	d.write("new.csv", "years,region\n2,north\n0.5,south\n")
	// It was fitted to rates of exactly 3 and 8 a year.
	for i, line := range strings.Fields(d.succeed(0, "predict poisson-v2.npz new.csv").Stdout) {
		if got, _ := strconv.ParseFloat(line, 64); math.Abs(got-[]float64{6, 4}[i]) > 1e-6 {
			t.Errorf("row %d: %s", i+1, line)
		}
	}
	d.write("new.csv", "region,town\nnorth,x\n")
	d.refused(d.run(0, "predict poisson-v2.npz new.csv"), fault.BadInput, `lacks the column "years"`)
}

func TestChoicesThatAreRefused(t *testing.T) {
	d := choosingWorkdir(t)
	d.write("t.csv", "x,e,g,y\n1,1,a,2\n2,0,a,0\n3,500,b,-1\n4,1,,0.5\n")
	d.write("zeros.csv", "x,y\n1,0\n2,0\n")
	d.write("rare.svm", "1 1:1\n0 1:2\n0 1:3\n0 1:4\n0 1:5\n")
	d.write("bad.csv", "a,b,visits\n1,1,1\n1,1,-2\n")
	d.succeed(0, "train counts.csv --loss poisson --out counts")
	for command, message := range map[string]string{
		"t.csv --loss poisson":                                       "t.csv:4: the label -1 is negative",
		"t.csv --loss gamma":                                         "t.csv:3: the label 0 is not above 0.*tweedie",
		"t.csv --loss logistic":                                      "t.csv:2: the label 2 is not between 0 and 1",
		"counts.csv --loss poisson --test bad.csv":                   "bad.csv:3: the label -2 is negative",
		"zeros.csv --loss tweedie":                                   "every row has the label 0",
		"t.csv --loss poisson --exposure e":                          "t.csv:3: .*exposure 0 is not above 0",
		"t.csv --loss poisson --offset e":                            "t.csv:4: the offset 500.*--exposure",
		"t.csv --exposure e":                                         "--exposure needs --loss poisson",
		"t.csv --offset e --loss softmax":                            "softmax has a score for each class",
		"rare.svm --offset 1":                                        "columns of a table",
		"counts.csv --loss poisson --epochs 2":                       "--loss poisson needs --method newton",
		"counts.csv --init counts/model.npz --epochs 2":              "--loss poisson needs --method newton",
		"counts.csv --init counts/model.npz --loss squared":          "cannot continue",
		"counts.csv --offset a --method sgd":                         "--offset needs --method newton",
		"counts.csv --tweedie-power 1.2":                             "needs --loss tweedie",
		"counts.csv --l2 cv --step 0.1":                              "cross-validation needs --method newton",
		"counts.csv --anchor 1":                                      "--anchor needs --init",
		"counts.csv --init counts/model.npz --anchor 1 --method sgd": "--anchor needs --method newton",
		"counts.csv --l1 cv --l2 cv":                                 "only one of --l1 and --l2",
		"counts.csv --folds 3":                                       "--folds belongs to cross-validation",
		"counts.csv --l2 0,5":                                        "write 0.5",
		"counts.csv --l2 cv --metric auc":                            "--metric auc needs classes",
		"t.csv --l2 cv":                                              "5 folds need at least as many training rows",
		"t.csv --l2 cv --group g --folds 2":                          "t.csv:5: .*--group is missing",
		"t.csv --l2 cv --group e --folds 4":                          "as many groups.*gives 3",
		"t.csv --l2 cv --group site":                                 "names no column",
		"rare.svm --l2 cv":                                           "holds every row of a class",
	} {
		d.refused(d.run(0, "train "+command), fault.BadInput, message)
	}
	d.refused(d.run(2, "train rare.svm --l2 cv"), fault.BadInput, "holds every row of a class")
}
