package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"localsgd/internal/scoring/metrics"
)

func TestADistantTestRowDoesNotCostTheModel(t *testing.T) {
	d := newWorkdir(t)
	d.write("data.svm", "1 1:0\n2 1:1\n4 1:2\n8 1:3\n") // the mean is 2^x
	d.write("far.svm", "3:1 1:1\n3:1 1:9999\n")
	d.write("ignored.svm", "3:1 1:1\n3:0 1:9999\n")
	const train = "--loss poisson --l2 1e-9 --resume "

	d.nudge(train + "--test far.svm --out far") // the checkpoint holds the trace
	d.says(d.succeed(0, "train data.svm "+train+"--test far.svm --out far").Stdout, "RMSE too large")
	d.near("far", []float64{math.Ln2, 0}, 1e-3)
	d.succeed(0, "report far")

	d.succeed(0, "train data.svm "+train+"--test ignored.svm --out ignored")
	if rmse := d.summary("ignored").Test.RMSE; rmse == nil || math.Abs(*rmse-1) > 1e-3 {
		t.Errorf("the RMSE is %v, not 1", rmse)
	}
}

func TestNoPenaltyDoesNotFitTheRoundingOfARepeatedColumn(t *testing.T) {
	d, draws := newWorkdir(t), rand.New(rand.NewPCG(1, 2))
	var rows strings.Builder
	for range 40 {
		inches := draws.NormFloat64()
		fmt.Fprintf(&rows, "%v 1:%v 2:%v\n", inches+draws.NormFloat64(), inches, 2.54*inches)
	}
	d.write("data.svm", rows.String())
	d.succeed(0, "train data.svm --l2 0 --out run")
	d.succeed(0, "train data.svm --l2 1e-9 --precision 64 --tol 1e-12 --out ridge")
	got, want := d.weights("run"), d.weights("ridge")
	if math.Abs(got[0]) > 100 || math.Abs(got[0]+2.54*got[1]-want[0]-2.54*want[1]) > 1e-3 {
		t.Errorf("the weights are %v, and %v under a slight penalty", got, want)
	}
}

func TestAWellFittedOutlierDoesNotEndARunWithNoPenalty(t *testing.T) {
	d := newWorkdir(t)
	// Three in four are right on either side, so the weight is log 3, and the outlier has no loss.
	d.write("data.svm", strings.Repeat("1 1:1\n1 1:1\n1 1:1\n0 1:1\n0 1:-1\n0 1:-1\n0 1:-1\n1 1:-1\n", 10)+"1 1:99999999\n")
	d.succeed(0, "train data.svm --l2 0 --out run")
	d.near("run", []float64{math.Log(3), 0}, 1e-3)
}

func TestEqualTestRowsTie(t *testing.T) {
	d, draws := newWorkdir(t), rand.New(rand.NewPCG(1, 2))
	var rows strings.Builder
	rows.WriteString("a,b,c,label\n")
	for range 403 {
		fmt.Fprintf(&rows, "a%d,b%d,%d,class%d\n", draws.IntN(4), draws.IntN(3), draws.IntN(2), draws.IntN(5))
	}
	d.write("data.csv", rows.String())
	d.succeed(0, "train data.csv --test data.csv --out run")
	var want metrics.Figures
	d.check(json.Unmarshal([]byte(d.succeed(0, "evaluate run/model.npz data.csv --json").Stdout), &want))
	if got := d.summary("run").Test; math.Abs(*got.AUC-*want.AUC) > 1e-12 || math.Abs(*got.PRAUC-*want.PRAUC) > 1e-12 {
		t.Errorf("the run has the areas %v and %v, and evaluate %v and %v", *got.AUC, *got.PRAUC, *want.AUC, *want.PRAUC)
	}
}

func TestAnEarlierModelThatMissesARowByFarIsNoStart(t *testing.T) {
	d := newWorkdir(t)
	const rows = "1 1:0\n3 1:1\n4 1:2\n9 1:3\n"
	d.write("monday.svm", rows)
	d.write("tuesday.svm", rows+"2 1:999\n")
	for loss, ranks := range map[string]int{"poisson": 0, "tweedie": 2} {
		train := "train --force --loss " + loss
		d.succeed(0, train+" monday.svm --out monday")
		for _, penalty := range []string{" --l2 0", " --l1 0.001"} {
			d.succeed(0, train+penalty+" tuesday.svm --out cold")
			d.succeed(ranks, train+penalty+" tuesday.svm --init monday/model.npz --out warm")
			if got, want := *d.summary("warm").Objective, *d.summary("cold").Objective; math.Abs(got/want-1) > 1e-4 {
				t.Errorf("%s%s ends at %v, and without --init at %v", loss, penalty, got, want)
			}
		}
	}
}
