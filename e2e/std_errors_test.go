package e2e

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/run/rundir"
	"localsgd/internal/scoring/inference"
	"localsgd/internal/scoring/modelfile"
)

func TestStdErrorsAreStatsmodels(t *testing.T) {
	againstPeer(t, "statsmodels", "std_errors.py", "logistic", "least_squares", "counts", "amounts", "sparse", "softmax", "awkward_categories", "rare_words", "by_formula", "sandwiches", "clustered_classes")
}

func (d workdir) coefficients(run string) []inference.Coefficient {
	d.Helper()
	coefficients, err := rundir.ReadCoefficients(d.path(run))
	d.check(err)
	return coefficients
}

func TestCoefficientsAreShownAndTheirNamesStayText(t *testing.T) {
	d := newWorkdir(t)
	d.write("churn.csv", strings.Replace(churn, "age", `"=1+1, ""so"""`, 1))
	trained := d.succeed(0, "train churn.csv --test churn.csv --l2 1e-4 --std-errors --out run")
	for _, shown := range []string{trained.Stderr + trained.Stdout, d.succeed(0, "report run").Stdout} {
		d.says(shown, "--l2 0.0001 shrinks the coefficients", "std error", "Levels are measured from <b>plan</b>=a.")
	}
	d.says(d.read("run/coefficients.csv"), "feature,coef,std_error,z,p,low,high intercept,", `"'=1+1, ""so""",`)
	if strings.Contains(d.read("run/report.html"), "<b>") {
		t.Error("a column's name is markup")
	}
	// The summary and the trace describe the finished model.
	trace, err := rundir.ReadTrace(d.path("run"))
	d.check(err)
	s, last := d.summary("run"), trace[len(trace)-1]
	if loss := d.evaluation(0, "run/model.npz churn.csv").Loss; math.Abs(s.Test.Loss-loss) > 1e-14 || last.Test.Loss != s.Test.Loss || last.Objective != *s.Objective || *s.GapBound > 1e-12 {
		t.Errorf("the model's loss is %v; the summary is %+v, and the trace ends with %+v", loss, s, last)
	}
	d.succeed(0, "train churn.csv --out run --force")
	if d.has("run/coefficients.csv") {
		t.Error("the earlier run's coefficients are still there")
	}
}

func TestWhereThereAreNoStdErrors(t *testing.T) {
	d := newWorkdir(t)
	for name, c := range map[string]struct{ rows, flags, warning string }{
		"separable":     {"x,y\n1,a\n2,a\n3,b\n4,b\n", "", "the classes separate"},
		"saturated":     {"x,z,y\n1,5,0.3\n2,1,0.9\n3,2,0.4\n", "", "as many coefficients as rows"},
		"nearly-linear": {"x,y\n1,0.5\n2,90\n3,30\n4,700\n5,220\n6,-40\n7,310\n", "--loss huber --huber-delta 1", "too few rows lie where"},
		"linear":        {"x,y\n1,0.5\n1,90\n2,30\n2,700\n", "--loss huber --huber-delta 1e-9", "too few rows lie where"},
	} {
		d.write(name+".csv", c.rows)
		d.says(d.succeed(2, "train "+name+".csv --l2 0 --std-errors --out "+name+" "+c.flags).Stderr, "there are no standard errors", c.warning)
		if list := d.coefficients(name); len(list) < 2 || slices.ContainsFunc(list, func(c inference.Coefficient) bool { return !math.IsNaN(c.StdError) || math.IsNaN(c.Coef) }) {
			t.Errorf("%s: %v", name, list)
		}
	}
}

func TestWeekdaysAreMeasuredFromMonday(t *testing.T) {
	d, table := newWorkdir(t), "day,y\n"
	monday := time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	for i := range 280 { // four rows a day, whose noise cancels
		day := i / 4
		table += fmt.Sprintf("%s,%v\n", monday.AddDate(0, 0, day).Format(time.DateOnly), float64(10*(day%7))+float64(i%4)-1.5)
	}
	d.write("days.csv", table)
	if said := d.succeed(0, "train days.csv --loss squared --std-errors --out run").Stderr; strings.Contains(said, "collinear") {
		t.Error(said)
	}
	list := d.coefficients("run")
	sunday := slices.IndexFunc(list, func(c inference.Coefficient) bool { return c.Feature == "weekday(day)=Sunday" })
	if sunday < 0 || math.Abs(list[sunday].Coef-60) > 1e-6 || !(list[sunday].StdError > 0) {
		t.Errorf("got %v", list)
	}
}

// The log of a Poisson count has the variance 1/count, and the fit leaves no loss to measure a gap against.
func TestStdErrorsOfASaturatedTable(t *testing.T) {
	d := newWorkdir(t)
	d.write("counts.csv", "x,y\n0,25\n1,100\n")
	d.succeed(0, "train counts.csv --loss poisson --l2 0 --std-errors --out run")
	if got := d.coefficients("run"); !(math.Abs(got[0].StdError-0.2) < 1e-7 && math.Abs(got[1].Coef-math.Log(4)) < 1e-9 && math.Abs(got[1].StdError-math.Sqrt(0.05)) < 1e-7) {
		t.Errorf("got %v", got)
	}
}

// From a start where every probability has rounded to 0 or 1, the Hessian is zero.
func TestStdErrorsDoNotDependOnTheStart(t *testing.T) {
	d := newWorkdir(t)
	d.write("churn.csv", churn)
	d.succeed(0, "train churn.csv --l2 0 --std-errors --out cold")
	far, err := modelfile.Load(d.path("cold/model.npz"))
	d.check(err)
	floats.Scale(1e12, far.Weights)
	var file strings.Builder
	d.check(far.Write(&file))
	d.write("far.npz", file.String())
	d.succeed(0, "train churn.csv --l2 0 --std-errors --init far.npz --out warm")
	for i, want := range d.coefficients("cold") {
		if got := d.coefficients("warm")[i]; !(math.Abs(got.Coef-want.Coef) < 1e-6 && math.Abs(got.StdError/want.StdError-1) < 1e-6) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestStdErrorsRefuseWhatTheyCannotDo(t *testing.T) {
	d := newWorkdir(t)
	d.write("wide.svm", "1 1:1\n0 4096:1\n")
	for flags, message := range map[string]string{
		"":                           "at most 4,096 coefficients.* has 4,097",
		"--covariance cluster":       "needs --group",
		"--l1 0.1":                   "no valid formula under --l1",
		"--epochs 3":                 "--std-errors needs --method newton",
		"--method newton --rounds 3": "--rounds would cut short",
		"--class-weight balanced":    "--class-weight balanced",
	} {
		d.refused(d.run(0, "train wide.svm --std-errors "+flags), 2, message)
	}
}
