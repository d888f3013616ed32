package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"localsgd/internal/sys/fault"
	"localsgd/internal/testbed"
)

func TestTheModelDoesNotDependOnTheRanks(t *testing.T) {
	for name, c := range map[string]struct{ data, flags string }{
		"fixed":     {"--dim 30", "--schedule 32 --step 0.02 --epochs 3"},
		"sparse":    {"--dim 500 --nonzeros 9", "--schedule 32 --step 0.02 --epochs 3 --partition contiguous --sampling replace"},
		"softmax":   {"--dim 10 --classes 3", "--loss softmax --schedule 32 --step 0.02 --epochs 3 --scale standard --holdout 0.1"},
		"automatic": {"--dim 30", "--method sgd --tol 0.05"},

		"newton":         {"--dim 30", "--holdout 0.1"},
		"newton-steps":   {"--dim 30", "--method newton --schedule 500"},
		"newton-softmax": {"--dim 900 --nonzeros 20 --classes 3", "--loss softmax"},
		"newton-wide":    {wideData, ""},
	} {
		t.Run(name, func(t *testing.T) {
			d := newWorkdir(t)
			d.succeed(0, "generate --rows 2001 --out data.svm "+c.data)
			train := "train data.svm --workers 4 " + c.flags + " --out "
			d.succeed(0, train+"alone --threads 1")
			d.succeed(0, train+"threads --threads 3")
			rounding := 1e-9
			if strings.HasPrefix(name, "newton") {
				rounding = singleRounding
				d.proven("alone", 1e-4)
				d.near("threads", d.weights("alone"), rounding)
			} else {
				d.identical("threads", "alone")
			}
			most := 4
			if testbed.MPICH() && name == "automatic" {
				most = 2 // MPICH never yields a core, so many rounds on too many ranks crawl
			}
			for ranks := 1; ranks <= most; ranks++ {
				run := fmt.Sprint("on", ranks)
				d.succeed(ranks, train+run)
				if d.near(run, d.weights("alone"), rounding); d.summary(run).Ranks != ranks || d.summary(run).Rounds != d.summary("alone").Rounds {
					t.Errorf("%s took %d rounds on %d ranks", run, d.summary(run).Rounds, d.summary(run).Ranks)
				}
			}
			d.succeed(most, train+"again")
			d.identical("again", fmt.Sprint("on", most))
		})
	}
}

func TestARoundCostsOneAllreduce(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 500 --out data.svm")
	profile := d.profiler()
	// With no penalty no proof follows the rounds. Its messages depend on the model.
	const flags = "--schedule 8 --step 0.01 --momentum 0.5 --l2 0 --rounds "
	few, many := profile(flags+"10"), profile(flags+"110")
	if many.allreduces-few.allreduces != 100 || many.others != few.others {
		t.Errorf("100 more rounds cost %d more Allreduces and %d other calls", many.allreduces-few.allreduces, many.others-few.others)
	}
}

func TestHardlyAnyRows(t *testing.T) {
	d := newWorkdir(t)
	// One long line holds the byte ranges of two ranks whole.
	d.write("data.svm", "1 1:1 # "+strings.Repeat("long ", 100)+"\n-1 1:-1\n1 1:2\n-1 1:-2\n1 1:3")
	d.succeed(4, "train data.svm --test data.svm --schedule 5 --step 0.5 --steps 20 --out run")
	if got := d.summary("run"); got.Data.Rows != 5 || got.Gradients != 80 || *got.Test.Accuracy != 1 {
		t.Errorf("%d rows, %d gradients, accuracy %v", got.Data.Rows, got.Gradients, *got.Test.Accuracy)
	}
	d.succeed(2, "train data.svm --workers 5 --out automatic")
	d.refused(d.run(2, "train data.svm --workers 6"), fault.BadInput, `more workers \(6\) than training rows \(5\)`)
	d.write("two.svm", "1 1:1\n-1 1:2\n")
	d.refused(d.run(3, "train two.svm"), fault.BadInput, `more workers \(3\)`)
	d.refused(d.run(3, "train data.svm --workers 2"), fault.BadInput, "3 ranks need at least as many workers")
}

func TestABadLineThatOnlyTheLastRankSees(t *testing.T) {
	d := newWorkdir(t)
	rows := d.succeed(0, "generate --rows 3000").Stdout
	d.write("data.svm", "# a comment\n\n"+rows+"1 3:oops\n-1 1:1\n")
	d.refused(d.run(3, "train data.svm --out run"), fault.BadInput, `data\.svm:3003: .*oops`)
	if d.has("run") {
		t.Error("a run directory was left behind")
	}
}

func TestAFileSortedByLabelTrainsAsWell(t *testing.T) {
	d := newWorkdir(t)
	rows := d.succeed(0, "generate --rows 8000").Stdout
	d.write("mixed.svm", rows)
	d.write("sorted.svm", strings.Join(slices.Sorted(strings.Lines(rows)), ""))
	objective := func(run, data string) float64 {
		d.succeed(2, "train --workers 4 --schedule 1024 --step 0.01 --epochs 10 --out "+run+" "+data)
		return *d.summary(run).Objective
	}
	mixed, sorted, undealt := objective("a", "mixed.svm"), objective("b", "sorted.svm"), objective("c", "sorted.svm --partition contiguous")
	if sorted > 1.005*mixed || undealt < 1.02*mixed {
		t.Errorf("objectives: %v mixed, %v sorted, and %v with one label a worker", mixed, sorted, undealt)
	}
}

func TestDivergenceStopsEveryRank(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 500 --task regression --out data.svm")
	const train = "train data.svm --step 5 --schedule 100 --steps 1e12 --out run"
	got := d.run(3, train)
	d.refused(got, fault.Diverged, `diverged by round 1 .*try --step`)
	if d.has("run/model.npz") || d.summary("run").Status != "diverged" {
		t.Error("the run directory does not show a run that diverged")
	}
	d.refused(d.run(3, train+" --resume"), fault.Diverged, "diverged")
	advice := regexp.MustCompile(`--step [0-9.e-]+`).FindString(got.Stderr)
	d.succeed(2, "train data.svm --schedule 100 --steps 2000 --out run --force "+advice)
}

func TestBadUsageIsToldOnce(t *testing.T) {
	d := newWorkdir(t)
	for command, message := range map[string]string{
		"trian data.svm":                      `unknown command "trian"`,
		"train":                               "needs a data file",
		"train data.svm --stpe 1":             "unknown flag: --stpe",
		"train data.svm --step -1":            "--step.*above 0",
		"train data.svm --resume":             "--resume needs --out",
		"train data.svm --steps 1 --epochs 1": "give one",
		"train data.svm":                      "data.svm: .*no such file",
		"predict model.npz":                   "needs",
	} {
		d.refused(d.run(2, command), fault.BadInput, message)
	}
}

func TestWithoutMPIEachProcessIsAJob(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 100 --out 0/data.svm")
	d.write("1/other.svm", "")
	got := d.start(2, "cd $rank", "train data.svm --mpi off").Wait()
	d.refused(got, fault.BadInput, "data.svm: .*no such file")
}
