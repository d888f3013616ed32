package e2e

import (
	"fmt"
	"math"
	"os/exec"
	"syscall"
	"testing"

	"localsgd/internal/testbed"
)

func TestCurvesAndCrosses(t *testing.T) {
	againstPeer(t, "statsmodels", "curves.py",
		"smoothing_spline", "every_loss", "lines_and_far_values", "hard", "wide", "same_curves", "bounded", "crosses", "effects")
}

func TestCurvesAreAsGoodAsMgcvs(t *testing.T) {
	if exec.Command("Rscript", "-e", "q(status = !nzchar(system.file(package = 'mgcv')))").Run() != nil {
		testbed.Unavailable(t, "r-cran-mgcv is not installed; make test installs it")
	}
	againstPeer(t, "pandas", "curves.py", "mgcv")
}

// bentTable has a curve in x, some of whose cells are missing, and a slope of u for each town.
func bentTable(rows int, towns ...string) string {
	text := "x,u,town,y\n"
	for i := range rows {
		x, u, town := math.Mod(float64(i)*0.618034, 1), math.Mod(float64(i)*0.414214, 1), i%len(towns)
		cell := fmt.Sprint(x)
		if i%17 == 0 {
			cell = ""
		}
		text += fmt.Sprintf("%s,%v,%s,%v\n", cell, u, towns[town], math.Sin(6*x)+float64(town)*u+math.Sin(float64(i*i))/9)
	}
	return text
}

func TestAModelWithCurvesIsScoredAlikeAndTrainedFurther(t *testing.T) {
	d := newWorkdir(t)
	d.write("old.csv", bentTable(400, "Oslo", "Rio"))
	d.write("new.csv", bentTable(300, "Oslo", "Rio", "Lima"))
	const flags = " --label y --smooth x --cross town:u"
	d.succeed(0, "train old.csv --out old"+flags)
	d.scoresAsPredict("old/model.npz", "new.csv")

	// The new town gets a slope, without which the loss would be some 0.05.
	for run, more := range map[string]string{"init": flags, "anchor": " --anchor 1e-4"} {
		d.succeed(2, "train new.csv --test new.csv --init old/model.npz --out "+run+more)
		if s := d.summary(run); !*s.Converged || s.Test.Loss > 0.025 {
			t.Errorf("%s: converged is %v, and the loss %v", run, *s.Converged, s.Test.Loss)
		}
	}
	for more, cause := range map[string]string{
		"--smooth u":      `--smooth cannot change how the model reads the column "u"`,
		"--std-errors":    "curves of --smooth, which --l2 0 would leave without a penalty",
		"--monotone x:up": `curve for the column "x" was not made for`,
	} {
		d.refused(d.run(0, "train new.csv --init old/model.npz --out refused "+more), 2, cause)
	}
}

func TestARunWithCurvesResumesToTheSameBits(t *testing.T) {
	d := newWorkdir(t)
	d.write("a.csv", bentTable(400, "Oslo", "Rio"))
	const command = "train a.csv --label y --smooth all --workers 2 --method newton --rounds 5000 --out "
	d.succeed(0, command+"whole")
	p := d.startTraining(0, command+"parts")
	d.signal(0, syscall.SIGTERM)
	if p.Wait(); d.has("parts/model.npz") {
		t.Fatal("the run ended before it was stopped")
	}
	d.succeed(0, command+"parts --resume")
	d.identical("whole", "parts")
}

func TestWhatCannotBeSmoothedIsRefusedByName(t *testing.T) {
	d := newWorkdir(t)
	d.write("a.csv", bentTable(100, "Oslo", "Rio"))
	d.write("a.svm", "1 1:1\n0 2:1\n")
	for flags, cause := range map[string]string{
		"a.svm --smooth all":                                     "--smooth is for the columns of a CSV file",
		"a.csv --label y --smooth town":                          `the column "town" is read as categories`,
		"a.csv --label y --smooth y":                             `"y" has the role "label"`,
		"a.csv --label y --smooth z":                             `--smooth "z" names no column`,
		"a.csv --label y --smooth x --l2 0":                      "--smooth needs an --l2 above 0",
		"a.csv --label y --smooth x --cross x:u --monotone x:up": `also enters the score through "x:u"`,
	} {
		d.refused(d.run(0, "train --mpi off --out run "+flags), 2, cause)
	}
}

// The sample has a curve of each shape, slopes and a product.
func TestAStoredModelWithCurves(t *testing.T) {
	d := workdirWith(t, "testdata/v3/curves")
	d.sameNumbers("predictions", d.succeed(0, "predict model.npz new.csv").Stdout, d.read("predictions.txt"))
}
