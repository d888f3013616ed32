package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"strings"
	"syscall"
	"testing"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/run/rundir"
	"localsgd/internal/sys/fault"
	"localsgd/internal/theory"
)

func TestAdditiveNoiseGivesOneModelForEverySchedule(t *testing.T) {
	d := newWorkdir(t)
	const command = "train --synthetic additive --dim 7 --spectrum 1 --workers 6 --steps 3001 --step 0.02 --average all --force "
	d.succeed(0, command+"--schedule minibatch --out serial")
	for i, schedule := range []string{"minibatch", "oneshot", "1,4,10,5", "theory"} {
		d.succeed(2+i%2, command+"--out run --schedule "+schedule)
		d.near("run", d.weights("serial"), 1e-13)
	}
	// Other noise gives another model, so the agreement is no accident.
	d.succeed(0, command+"--schedule minibatch --seed 2 --out other")
	if floats.EqualApprox(d.weights("other"), d.weights("serial"), 1e-4) {
		t.Error("the seed changes nothing")
	}
}

func TestSyntheticRunRecordsItsExcessRisk(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(2, "train --synthetic least-squares --dim 3 --spectrum 1 --optimum -2 --noise 0.5 --batch 2 --steps 2000 --out run")
	w, summary := d.weights("run"), d.summary("run")
	want := ((w[0]+2)*(w[0]+2) + (w[1]+2)*(w[1]+2)/2 + (w[2]+2)*(w[2]+2)/3) / 2
	trace, err := rundir.ReadTrace(d.path("run"))
	d.check(err)
	got := []float64{*summary.ExcessRisk, *trace[len(trace)-1].ExcessRisk, *summary.Objective - 0.125, *trace[0].ExcessRisk, w[3]}
	if !floats.EqualApprox(got, []float64{want, want, want, 11.0 / 3, 0}, 1e-12) || want > 1e-3 || summary.Settings["l2"] != 0.0 {
		t.Errorf("got %v for an excess risk of %v, with %v", got, want, summary.Settings)
	}
}

func TestSyntheticRunResumesExactly(t *testing.T) {
	d := newWorkdir(t)
	const command = "train --synthetic logistic --l2 0.01 --workers 4 --schedule theory --step 0.0005 --batch 2 --steps 600000 --threads 1 "
	d.succeed(2, command+"--out whole")
	d.interrupt(2, command+"--out parts", syscall.SIGUSR1)
	d.refused(d.run(0, command+"--out parts --resume --dim 21"), fault.BadInput, `--dim was "20"`)
	d.succeed(2, command+"--out parts --resume")
	d.identical("parts", "whole")
}

func TestTheoryRefusals(t *testing.T) {
	d := newWorkdir(t)
	d.write("two.svm", "1 1:1 2:1\n2 1:2 2:2\n4 1:3 2:3\n")
	d.write("taken/report.html", "")
	const synthetic = "train --synthetic additive --steps 5 "
	for command, pattern := range map[string]string{
		"train --synthetic additive":                       "give --steps or --rounds",
		"train two.svm --dim 3":                            "--dim describes a synthetic problem",
		"train --synthetic logistic --steps 5 --noise 1":   "--noise does not go with",
		"train --synthetic cubic":                          "additive, least-squares, logistic",
		synthetic + "two.svm":                              "two.svm was given too",
		synthetic + "--test two.svm":                       "--test does not go with",
		synthetic + "--loss logistic":                      "--loss does not go with",
		synthetic + "--epochs 2":                           "--epochs does not go with",
		synthetic + "--dim 2e9 --workers 60000":            "not enough memory",
		synthetic + "--schedule theory --momentum 0.5":     "leave out --momentum",
		"train two.svm --schedule theory --l2 0 --steps 5": "mu is 0",
		"train two.svm --schedule theory --loss huber":     "has no M",
		"theory":                                    "needs a data file",
		"theory two.svm --runs 3":                   "--runs needs --synthetic",
		"theory reproduce":                          "needs --out",
		"theory reproduce --out taken":              "--force",
		"theory reproduce --out two.svm/below":      "cannot write",
		"theory reproduce --out fresh --only E3,E9": `no experiment "e9"`,
	} {
		d.refused(d.run(0, command), fault.BadInput, pattern)
	}
}

func (d workdir) advice(ranks int, arguments string) (advice theory.Advice) {
	d.Helper()
	d.check(json.Unmarshal([]byte(d.succeed(ranks, "theory --json "+arguments).Stdout), &advice))
	return advice
}

func TestTheoryOfDataIsTheSameOnAnyRanks(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 3000 --dim 8 --spectrum 1 --out data.svm")
	const arguments = "data.svm --l2 0.01 --workers 4 --step 0.002 --steps 300000"
	figures := func(a theory.Advice) []float64 {
		c := a.Constants
		return []float64{float64(c.L), float64(c.Mu), float64(c.M), float64(c.Noise), float64(c.Distance), float64(c.Minimum), float64(a.Theorem.Rounds)}
	}
	alone := d.advice(0, arguments)
	if shared := d.advice(3, arguments); !floats.EqualApprox(figures(shared), figures(alone), 1e-6) {
		t.Errorf("three ranks find %v, and one %v", figures(shared), figures(alone))
	}

	// Training by the theorem nears that minimum, in rounds that lengthen as forecast.
	d.succeed(2, "train --schedule theory --out run "+arguments)
	summary := d.summary("run")
	if excess := *summary.Objective - float64(alone.Constants.Minimum); excess < 0 || excess > 1e-4 {
		t.Errorf("the run ends %v above the minimum", excess)
	}
	trace, err := rundir.ReadTrace(d.path("run"))
	d.check(err)
	if first, late := trace[1].LocalSteps, trace[len(trace)-2].LocalSteps; first != alone.Theorem.First || late < 4*first || summary.Rounds > alone.Theorem.Rounds {
		t.Errorf("%d rounds, of %d steps and then %d; the forecast was %+v", summary.Rounds, first, late, alone.Theorem)
	}
}

// A wide model must cost memory in proportion to its width: its Hessian would take 8 TB.
func TestTheoryOfWideData(t *testing.T) {
	d := newWorkdir(t)
	d.write("wide.svm", "1 1:2\n-1 1000000:1\n")
	c := d.advice(0, "wide.svm --loss squared --no-intercept --l2 0.5 --scale none").Constants
	got := []float64{float64(c.L), float64(c.Mu), float64(c.Largest), float64(c.Distance)}
	if want := []float64{4.5, 0.5, 2.5, math.Hypot(0.4, 0.5)}; !floats.EqualApprox(got, want, 1e-6) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestReproduceIsTheSameOnAnyRanks(t *testing.T) {
	d := newWorkdir(t)
	alone := d.succeed(0, "theory reproduce --only oracle --out alone --json")
	if shared := d.succeed(2, "theory reproduce --only Oracle --out shared"); strings.Count(shared.Stdout, "All 2 claims hold") != 1 {
		t.Errorf("it printed %s", shared.Stdout)
	}
	if d.read("shared/claims.json") != alone.Stdout || !strings.Contains(d.read("shared/report.html"), "<svg") {
		t.Error("the ranks changed the claims, or the report has no figure")
	}
	d.keepsFields("theory/claims.json", alone.Stdout)
}

func TestAdviceKeepsItsFields(t *testing.T) {
	d := newWorkdir(t)
	advice := d.succeed(0, "theory --synthetic additive --dim 2 --workers 2 --steps 100 --step 0.1 --runs 2 --json").Stdout
	d.keepsFields("theory/advice.json", advice)
}

// keepsFields checks that all the fields of a stored sample are still written, with their types.
func (d workdir) keepsFields(sample, text string) {
	d.Helper()
	stored, err := os.ReadFile("testdata/v1/" + sample)
	d.check(err)
	var before, now any
	d.check(json.Unmarshal(stored, &before))
	d.check(json.Unmarshal([]byte(text), &now))
	d.hasFields(sample, before, now)
}

func (d workdir) hasFields(path string, before, now any) {
	if fmt.Sprintf("%T", before) != fmt.Sprintf("%T", now) {
		d.Errorf("%s was %v and is now %v", path, before, now)
		return
	}
	switch before := before.(type) {
	case map[string]any:
		for key, value := range before {
			d.hasFields(path+"."+key, value, now.(map[string]any)[key])
		}
	case []any:
		d.hasFields(path+"[0]", before[0], now.([]any)[0])
	}
}
