package e2e

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"localsgd/internal/run/rundir"
	"localsgd/internal/sys/fault"
)

// These tests give train ordinary files and next to no flags. Every value in testdata/defaults is invented.

func defaultsWorkdir(t *testing.T) workdir { return workdirWith(t, "testdata/defaults") }

func (d workdir) between(what string, got, low, high float64) {
	d.Helper()
	if !(got >= low && got <= high) {
		d.Errorf("%s is %v, and not from %v to %v", what, got, low, high)
	}
}

// writeRows writes a table with a seeded row for each number.
func (d workdir) writeRows(name, header string, rows int, row func(i int, draws *rand.Rand) []any) {
	text, draws := []string{header}, rand.New(rand.NewPCG(1, 2))
	for i := range rows {
		text = append(text, strings.Join(strings.Fields(fmt.Sprintln(row(i, draws)...)), ","))
	}
	d.write(name, strings.Join(text, "\n")+"\n")
}

func TestTheDefaultsAgainstPeers(t *testing.T) {
	againstPeer(t, "statsmodels", "defaults.py", "real_tables", "complete_rows", "overdispersion", "drifting_clicks")
}

func TestTheDefaultsPredictNewRows(t *testing.T) {
	auc := func(s *rundir.Summary) float64 { return *s.Test.AUC }
	r2 := func(s *rundir.Summary) float64 { return *s.Test.R2 }
	for command, want := range map[string]struct {
		figure    func(*rundir.Summary) float64
		low, high float64
		says      string
	}{
		"intent_train.csv.gz --text text --test intent_test.csv.gz": {
			func(s *rundir.Summary) float64 { return max(s.Test.Loss/0.5, (1-*s.Test.Accuracy)/0.002) }, 0, 1, "chose +--l2",
		},
		"ts_day1.csv.gz --test ts_day2.csv.gz":                                  {func(s *rundir.Summary) float64 { return *s.Test.MeanPrediction }, 0.108, 0.132, "by hour"},
		"miss.csv.gz --holdout 0.3":                                             {auc, 0.85, 1, "marks them"},
		"intid_train.csv.gz --test intid_test.csv.gz":                           {auc, 0.81, 1, `categories in "ad_id"`},
		"ids_gap.csv --holdout 0.2":                                             {auc, 0.35, 0.65, `left out: "id"`},
		"case_genotype.csv --holdout 0.2":                                       {r2, 0.99, 1, "stay apart"},
		"hub.csv.gz --loss huber --holdout 0.3":                                 {r2, 0.98, 1, "chose +--huber-delta"},
		"dur.csv.gz --holdout 0.2":                                              {r2, 0.999, 1, "t1 - t0"},
		"dur.csv.gz --holdout 0.2 --numeric t0,t1":                              {r2, 0.99, 1, ""},
		"season.csv --holdout 0.2":                                              {r2, 0.99, 1, "each category"},
		"group_holdout.csv.gz --label y --group patient --l2 cv --holdout 0.25": {auc, 0.25, 0.75, "say little"},
	} {
		t.Run(command, func(t *testing.T) {
			d := defaultsWorkdir(t)
			got := d.succeed(0, "train --out run "+command)
			d.mentions(got.Stderr+got.Stdout, want.says)
			d.between("the figure", want.figure(d.summary("run")), want.low, want.high)
		})
	}
}

// The seasons are those of the southern hemisphere, and the rows too few for a weight a month.
func TestAFewYearsOfDaysShowTheSeasons(t *testing.T) {
	d := newWorkdir(t)
	d.writeRows("data.csv", "date,y", 3*365, func(i int, draws *rand.Rand) []any {
		day := time.Date(2020, 1, 1+i, 0, 0, 0, 0, time.UTC)
		return []any{day.Format(time.DateOnly), math.Cos(2*math.Pi*float64(i-30)/365) + draws.NormFloat64()/10}
	})
	d.succeed(0, "train data.csv --time date --holdout 0.3 --out run")
	d.between("next year's R²", *d.summary("run").Test.R2, 0.9, 1)
}

func TestARareOutcomeKeepsItsRate(t *testing.T) {
	d := defaultsWorkdir(t)
	d.succeed(0, "train rare.csv.gz --out run")
	d.write("new.csv", "seg\nrisky\n")
	d.between("the rate", d.numbersIn(d.succeed(0, "predict run/model.npz new.csv --proba").Stdout)[0], 0.019, 0.021)
}

func TestWhatAFileLeavesOpenIsAskedFor(t *testing.T) {
	d := defaultsWorkdir(t)
	for file, c := range map[string]struct{ message, answer string }{
		"case_label.csv": {"--case keep.*--case ignore", "--case keep"},
		"nalabel.csv":    {"--missing ''.*--missing 'NA'", "--missing="},
		"class.csv":      {`"class" or "survived".*--label`, "--label survived"},
		"first.csv":      {`"region" or "churned".*--label`, "--label churned"},
		"codes.csv.gz":   {"--loss softmax.*--loss squared", "--loss softmax"},
	} {
		d.refused(d.run(0, "train --force --out run "+file), fault.BadInput, c.message)
		d.succeed(0, "train --force --out run "+file+" "+c.answer)
	}
	// Nobody mistypes a word as hId.
	d.writeRows("vowels.csv", "x,Class", 80, func(i int, draws *rand.Rand) []any {
		return []any{draws.NormFloat64(), []string{"hid", "hId", "hed", "hEd"}[i%4]}
	})
	d.succeed(0, "train vowels.csv --out vowels")
	d.between("the number of classes", float64(d.summary("vowels").Data.Classes), 4, 4)
}

func TestAnAnchorKeepsItsModelsUnits(t *testing.T) {
	d := defaultsWorkdir(t)
	for _, scale := range []string{"auto", "standard"} {
		d.succeed(0, "train rate_history.csv.gz --force --out 0 --scale "+scale)
		for day, ranks := range []int{0, 2} { // each update hands the units on
			d.succeed(ranks, fmt.Sprintf("train rate_today.csv.gz --init %d/model.npz --anchor 1e-3 --force --out %d", day, day+1))
			d.between("the weight of rate", d.weights(fmt.Sprint(day + 1))[1], 0.25, 0.4)
		}
	}
}

func TestOnlyTrainingRowsTeachAndByTheirWeights(t *testing.T) {
	d := defaultsWorkdir(t)
	for _, name := range []string{"zero_weight_scale", "zero_weight_mean"} {
		d.succeed(0, "train "+name+".csv --weight w --l2 1e-4 --out "+name)
		d.between(name+": the slope", d.weights(name)[0], 1.99, 2.02)
	}
	for _, scale := range []string{"auto", "standard"} {
		d.succeed(0, "train weight_vs_repeat_a.csv --weight w --l2 0.1 --tol 1e-8 --force --out weighted --scale "+scale)
		d.succeed(0, "train weight_vs_repeat_b.csv --ignore w --l2 0.1 --tol 1e-8 --force --out repeated --scale "+scale)
		d.near("weighted", d.weights("repeated"), 1e-4)
	}
	d.succeed(0, "train hold.csv --holdout 0.2 --out plain")
	d.succeed(0, "train hold_row6.csv --holdout 0.2 --out spoilt")
	d.identical("plain", "spoilt")
}

func TestColumnsThatNeedNoFlag(t *testing.T) {
	d := defaultsWorkdir(t)
	d.succeed(0, "train dm.csv.gz --out dates")
	got := d.run(0, "predict dates/model.npz dm_new2.csv")
	d.refused(got, fault.BadInput, `dm_new2.csv:3: .*"04/13/2023" is not day-first`)
	d.between("the prediction for 3 April", d.numbersIn(got.Stdout)[0], 91, 93)

	d.succeed(0, "train null.csv --loss poisson --exposure e --out null")
	d.near("null", []float64{0, math.Log(0.8)}, 1e-6)
	d.refused(d.run(0, "train val.csv --out val"), fault.BadInput, `val.csv:2: column "x"`)
}

func TestStdErrorsNeedNoOtherFlag(t *testing.T) {
	d := newWorkdir(t)
	d.writeRows("data.csv", "dose,y", 60, func(i int, draws *rand.Rand) []any { return []any{[]int{10, 9, 2}[i%3], draws.NormFloat64()} })
	d.succeed(0, "train data.csv --categorical dose --std-errors --out run")
	var names []string
	for _, c := range d.coefficients("run")[1:] {
		names = append(names, c.Feature)
	}
	if s := d.summary("run"); s.Settings["l2"] != 0.0 || len(s.Warnings) > 0 || !slices.Equal(names, []string{"dose=9", "dose=10"}) {
		t.Errorf("l2 is %v, the levels are %v, and the warnings %q", s.Settings["l2"], names, s.Warnings)
	}
}

func powers(x float64, degree int) (row []float64) {
	for power := 1; power <= degree; power++ {
		row = append(row, math.Pow(x, float64(power)))
	}
	return row
}

func cellsOf(numbers []float64, label float64) (cells []any) {
	for _, number := range numbers {
		cells = append(cells, number)
	}
	return append(cells, label)
}

// The polynomials are like NIST's Wampler1 and Filip.
func TestPolynomialsWithoutAPenalty(t *testing.T) {
	d := newWorkdir(t)
	d.writeRows("exact.csv", "a,b,c,d,e,y", 21, func(i int, _ *rand.Rand) []any {
		return cellsOf(powers(float64(i), 5), 1+floats.Sum(powers(float64(i), 5)))
	})
	d.says(d.succeed(0, "train exact.csv --l2 0 --std-errors --out exact").Stderr, "fits every row to rounding")
	d.near("exact", slices.Repeat([]float64{1}, 6), 1e-8)

	const rows, degree = 82, 10
	x, y := mat.NewDense(rows, degree+1, nil), mat.NewVecDense(rows, nil)
	d.writeRows("steep.csv", "a,b,c,d,e,f,g,h,i,j,y", rows, func(i int, draws *rand.Rand) []any {
		at := -3 - 6*draws.Float64()
		x.SetRow(i, append(powers(at/3+2, degree), 1)) // the same functions, in a basis that QR finds easy
		y.SetVec(i, math.Tanh(2*at+12)/20+0.003*draws.NormFloat64())
		return cellsOf(powers(at, degree), y.AtVec(i))
	})
	var weights, residuals mat.VecDense
	d.check(weights.SolveVec(x, y))
	residuals.MulVec(x, &weights)
	residuals.SubVec(&residuals, y)
	optimum := mat.Dot(&residuals, &residuals) / (2 * rows)
	for _, flags := range []string{"--l2 0", "--std-errors"} {
		d.succeed(0, "train steep.csv --force --out steep "+flags)
		if s := d.summary("steep"); *s.Converged && *s.Objective > 1.001*optimum {
			t.Errorf("%s: converged at %v, and QR finds %v", flags, *s.Objective, optimum)
		}
	}
}

func TestTheAutomaticPenaltyIsTheSameOnAnyRanksAndCanBeRepeated(t *testing.T) {
	for _, flags := range []string{
		"--label class --ignore count", "--label class --ignore count --loss squared-hinge --weight w", "--label kind --group site",
		"--label count --loss poisson --time day", "--label w --loss gamma", "--label count --loss tweedie", "--label count --loss huber",
	} {
		t.Run(flags, func(t *testing.T) {
			d := newWorkdir(t)
			d.writeRows("data.csv", "day,site,x,w,kind,class,count", 400, func(i int, draws *rand.Rand) []any {
				x := draws.NormFloat64()
				kind := []string{"a", "b", "c"}[int(min(2, math.Abs(x+draws.NormFloat64())))]
				return []any{i / 10, fmt.Sprint("s", draws.IntN(40)), x, draws.ExpFloat64(), kind, x+draws.NormFloat64() > 2,
					int(math.Exp(x) * draws.ExpFloat64())}
			})
			train := "train data.csv " + flags
			d.succeed(0, train+" --out one")
			chosen := d.proven("one", 1e-4).Settings["l2"]
			if d.succeed(3, train+" --workers 7 --out three"); d.summary("three").Settings["l2"] != chosen {
				t.Errorf("one rank chose %v, and three %v", chosen, d.summary("three").Settings["l2"])
			}
			d.succeed(0, fmt.Sprint(train, " --out named --l2 ", chosen))
			d.identical("one", "named")
		})
	}
}

// Each day has an effect of its own, which rows of the same day share and tomorrow's do not.
func TestTimeValidatesForward(t *testing.T) {
	d := newWorkdir(t)
	d.writeRows("data.csv", "day,batch,y", 1200, func(i int, draws *rand.Rand) []any {
		day := i / 20
		return []any{day, fmt.Sprint("b", day%30), rand.New(rand.NewPCG(7, uint64(day))).NormFloat64() + draws.NormFloat64()/10}
	})
	for _, search := range []string{"auto", "cv"} {
		d.succeed(0, "train data.csv --holdout 0.2 --force --out mixed --l2 "+search)
		d.succeed(0, "train data.csv --holdout 0.2 --force --out forward --time day --l2 "+search)
		mixed, forward := d.summary("mixed"), d.summary("forward")
		if *mixed.Test.R2 < 0.3 || *forward.Test.R2 > 0.1 || forward.Settings["l2"].(float64) < 10*mixed.Settings["l2"].(float64) {
			t.Errorf("%s: R² %v at l2 %v, and forward %v at %v", search, *mixed.Test.R2, mixed.Settings["l2"], *forward.Test.R2,
				forward.Settings["l2"])
		}
	}
}

func TestAStoppedAutomaticSearchResumesToTheSameBits(t *testing.T) {
	for name, c := range map[string]struct{ data, flags string }{
		"wide":  {"--dim 3000 --nonzeros 20", ""},
		"huber": {"--dim 10", "--loss huber"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newWorkdir(t)
			d.succeed(0, "generate --rows 2000 --out data.svm "+c.data)
			flags := c.flags + " --workers 2 --resume --out "
			d.succeed(0, "train data.svm "+flags+"unbroken")
			for range 5 {
				if d.nudge(flags + "run"); d.summary("run").Settings["l2"] != "auto" {
					t.Fatalf("the stopped run has chosen %v", d.summary("run").Settings["l2"])
				}
			}
			d.succeed(0, "train data.svm "+flags+"run")
			d.identical("run", "unbroken")
		})
	}
}

// The sample has a calendar, a trend, an interval, a Unix time, codes, spellings that stay apart, a mark and scales.
func TestAStoredModelOfFormat3(t *testing.T) {
	d := workdirWith(t, "testdata/v3/table")
	d.sameNumbers("predictions", d.succeed(0, "predict model.npz new.csv").Stdout, d.read("predictions.txt"))
	d.sameNumbers("converted rows", d.succeed(0, "predict model.npz data.npz").Stdout, d.read("predictions.txt"))
	d.says(d.succeed(0, "train new.csv --init model.npz --anchor 1 --out run").Stderr, "keep the scales")
}
