package e2e

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"localsgd/internal/run/rundir"
	"localsgd/internal/solver"
	"localsgd/internal/sys/fault"
)

// proven checks that a run of Newton rounds claims to be within tol, and returns its summary.
func (d workdir) proven(run string, tol float64) *rundir.Summary {
	d.Helper()
	s := d.summary(run)
	if s.Method != "newton" || s.Converged == nil || !*s.Converged || s.GapBound == nil || *s.GapBound > tol {
		d.Fatalf("%s is not proven within %g by Newton rounds:\n%s", run, tol, d.read(run+"/summary.json"))
	}
	return s
}

// fellShort checks that a run which gave up says why, has a model, and claims no convergence.
func (d workdir) fellShort(flags, why string) *rundir.Summary {
	d.Helper()
	d.matches(d.succeed(0, "train --force --out short "+flags).Stderr, "did not converge: "+why)
	s := d.summary("short")
	if s.Converged == nil || *s.Converged || !d.has("short/model.npz") {
		d.Errorf("%s:\n%s", flags, d.read("short/summary.json"))
	}
	return s
}

func (d workdir) trace(run string) []solver.Point {
	d.Helper()
	trace, err := rundir.ReadTrace(d.path(run))
	d.check(err)
	return trace
}

// optimum minimises the weighted logistic objective by plain Newton steps.
func (b textbook) optimum(weights []float64, intercept bool) (theta []float64, objective float64) {
	size := len(b.x[0])
	last, total := size-1, floats.Sum(weights)
	theta = make([]float64, size)
	for range 20 {
		gradient, hessian := make([]float64, size), mat.NewSymDense(size, nil)
		objective = textbookL2 / 2 * floats.Dot(theta[:last], theta[:last])
		for i, x := range b.x {
			margin, share := b.y[i]*floats.Dot(x, theta), weights[i]/total
			wrong := 1 / (1 + math.Exp(margin))
			objective += share * math.Log1p(math.Exp(-margin))
			floats.AddScaled(gradient, -share*b.y[i]*wrong, x)
			hessian.SymRankOne(hessian, share*wrong*(1-wrong), mat.NewVecDense(size, x))
		}
		for k := range last {
			gradient[k] += textbookL2 * theta[k]
			hessian.SetSym(k, k, hessian.At(k, k)+textbookL2)
		}
		free := last
		if intercept {
			free = size
		}
		var step mat.VecDense
		if err := step.SolveVec(hessian.SliceSym(0, free), mat.NewVecDense(free, gradient[:free])); err != nil {
			panic(err)
		}
		floats.Sub(theta[:free], step.RawVector().Data)
	}
	return theta, objective
}

func TestNewtonRoundsFindTheOptimumAndEveryBoundHolds(t *testing.T) {
	for name, flags := range map[string]string{
		"plain": "data.svm", "local steps": "data.svm --method newton --schedule 200",
		"no intercept": "data.svm --no-intercept", "weights": "weighted.csv --label y --weight w",
	} {
		for storage, density := range map[string]float64{"dense": 1, "sparse": 0.1} {
			t.Run(name+" "+storage, func(t *testing.T) {
				d := newWorkdir(t)
				b := newTextbook(d, 400, 41, density)
				weights, table := make([]float64, len(b.x)), "y,w"
				for k := range 41 {
					table += fmt.Sprint(",x", k)
				}
				for i, x := range b.x {
					if weights[i] = 1; name == "weights" {
						weights[i] = float64(i%7) * (2 + b.y[i])
					}
					table += fmt.Sprintf("\n%v,%v,%s", b.y[i], weights[i], strings.ReplaceAll(strings.Trim(fmt.Sprint(x[:41]), "[]"), " ", ","))
				}
				d.write("weighted.csv", table)
				theta, optimum := b.optimum(weights, name != "no intercept")

				d.succeed(2, "train --workers 3 --scale none --l2 0.01 --precision 64 --tol 1e-12 --eval-every 1 --out run "+flags)
				s, trace := d.proven("run", 1e-12), d.trace("run")
				d.near("run", theta, 1e-5)
				if len(trace) != int(s.Rounds)+1 || *trace[s.Rounds].GapBound != *s.GapBound || trace[s.Rounds].Objective != *s.Objective {
					t.Errorf("the trace of %d rounds does not end as the summary does:\n%s", s.Rounds, d.read("run/trace.csv"))
				}
				for _, at := range trace {
					// Before the last round the bound is that of scores kept partly in 32 bits.
					slack := 1e-8
					if at.Round == s.Rounds {
						slack = 1e-14
					}
					if gap := at.Objective/optimum - 1; gap < -slack || at.GapBound != nil && gap > *at.GapBound+slack {
						t.Errorf("round %d is %g above the optimum:\n%s", at.Round, gap, d.read("run/trace.csv"))
					}
				}
			})
		}
	}
}

func TestTheBoundOfLocalSGDHolds(t *testing.T) {
	d := newWorkdir(t)
	b := newTextbook(d, 400, 10, 1)
	weights := make([]float64, len(b.x))
	floats.AddConst(1, weights)
	_, optimum := b.optimum(weights, true)
	for flags, converges := range map[string]bool{"--method sgd": true, "--epochs 3": false, "--step 2": false} {
		d.succeed(2, "train data.svm --scale none --l2 0.01 --out run --force "+flags)
		s := d.summary("run")
		if gap := *s.Objective/optimum - 1; s.Method != "sgd" || s.GapBound == nil || gap > *s.GapBound || (s.Converged != nil && *s.Converged) != converges || converges && *s.GapBound > 0.01 {
			t.Errorf("%s ends %g above the optimum, with:\n%s", flags, gap, d.read("run/summary.json"))
		}
	}
}

func TestHowTheMethodIsChosen(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 200 --dim 5 --out data.svm")
	for flags, want := range map[string]struct {
		method string
		tol    float64
	}{
		"": {"newton", 1e-4}, "--method auto --workers 3 --l2 0.1 --seed 2": {"newton", 1e-4}, "--tol 0.01": {"newton", 0.01},
		"--method newton --rounds 2": {"newton", 1e-4}, "--method newton --schedule 100": {"newton", 1e-4},
		"--method sgd": {"sgd", 0.01}, "--method sgd --tol 0.05": {"sgd", 0.05},
		"--step 0.1": {"sgd", 0.01}, "--step auto": {"sgd", 0.01}, "--schedule 100": {"sgd", 0.01}, "--decay sqrt": {"sgd", 0.01},
		"--momentum 0": {"sgd", 0.01}, "--batch 2": {"sgd", 0.01}, "--average all": {"sgd", 0.01}, "--sampling replace": {"sgd", 0.01},
		"--max-sync 0.5": {"sgd", 0.01}, "--steps 10": {"sgd", 0.01}, "--epochs 1": {"sgd", 0.01}, "--rounds 2": {"sgd", 0.01},
	} {
		plan := map[string]string{"newton": "Newton rounds", "sgd": "Local SGD"}[want.method]
		d.matches(d.succeed(0, "train data.svm --out run --force "+flags).Stderr, "\nplan +(a search for l2[^;]*; )?"+plan)
		if s := d.summary("run"); s.Method != want.method || s.Settings["method"] != want.method || s.Settings["tol"] != want.tol {
			t.Errorf("%q: method %s, and the settings %v", flags, s.Method, s.Settings)
		}
	}
	for flags, message := range map[string]string{
		"data.svm --method newton --step 0.1":             "--step belongs to --method sgd",
		"data.svm --method newton --epochs 2":             "--epochs belongs to --method sgd",
		"data.svm --method newton --schedule oneshot":     "--schedule oneshot belongs to --method sgd",
		"data.svm --method newtn":                         "auto, newton, sgd",
		"--method newton --synthetic logistic --rounds 3": "does not go with --synthetic.*only plain Local SGD draws fresh samples",
	} {
		d.refused(d.run(0, "train "+flags), fault.BadInput, message)
	}
}

func TestAResumedRunKeepsItsMethod(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 200 --dim 5 --out data.svm")
	for method, other := range map[string]string{"sgd": "newton", "newton": "sgd"} {
		d.nudge("--method " + method + " --out " + method)
		d.refused(d.run(0, "train data.svm --resume --out "+method+" --method "+other), fault.BadInput, fmt.Sprintf("--method was %q", method))
		if d.succeed(0, "train data.svm --resume --out "+method); d.summary(method).Method != method {
			t.Errorf("%s went on as %s", method, d.summary(method).Method)
		}
	}
}

func TestRoundsWithAndWithoutATolerance(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 500 --dim 8 --out data.svm")
	const train = "train data.svm --method newton --force --out "
	d.matches(d.succeed(0, train+"free").Stdout, `objective .*proven within [\d.e-]+% of the optimum`)
	needed := d.proven("free", 1e-4).Rounds

	d.succeed(0, train+"all --rounds 12")
	if rounds := d.proven("all", 1e-4).Rounds; rounds != 12 || needed >= 12 {
		t.Errorf("--rounds 12 took %d, where %d are needed", rounds, needed)
	}
	d.succeed(0, train+"capped --rounds 12 --tol 1e-4")
	d.identical("capped", "free")

	if s := d.fellShort("data.svm --method newton --rounds 1 --tol 1e-8", "--rounds 1 was too few for --tol 1e-08"); s.Rounds != 1 {
		t.Errorf("--rounds 1 took %d", s.Rounds)
	}
	if said := d.succeed(0, train+"one --rounds 1").Stderr; strings.Contains(said, "warning") || *d.summary("one").Converged {
		t.Errorf("a run that was given no tolerance complains, or claims to have converged:\n%s", said)
	}
}

func TestNewtonRoundsFromAnEarlierModel(t *testing.T) {
	d := newWorkdir(t)
	// Unlike scales and classes make the model's units differ from the user's.
	d.succeed(0, "generate --rows 600 --dim 8 --classes 3 --spectrum 2 --out data.svm")
	const train = "train data.svm --loss softmax --scale standard --out "
	d.succeed(0, train+"first --tol 1e-8")
	d.succeed(2, train+"again --init first/model.npz")
	if rounds := d.proven("again", 1e-4).Rounds; rounds != 0 {
		t.Errorf("the optimum took %d more rounds", rounds)
	}
	d.near("again", d.weights("first"), 1e-3)

	d.succeed(0, train+"cold --l2 0.1 --tol 1e-8")
	d.succeed(2, train+"warm --l2 0.1 --tol 1e-8 --init first/model.npz")
	if cold, warm := *d.proven("cold", 1e-8).Objective, *d.proven("warm", 1e-8).Objective; math.Abs(warm/cold-1) > 1e-8 {
		t.Errorf("the optimum is %v from nothing, and %v from another penalty's", cold, warm)
	}
}

func TestWhatCannotBeProvenIsSaid(t *testing.T) {
	d := newWorkdir(t)
	draws, table := rand.New(rand.NewPCG(3, 4)), "a,b,label\n"
	for range 300 {
		a, b := float64(draws.IntN(400)-200), float64(draws.IntN(400)-200)
		table += fmt.Sprintf("%v,%v,%v\n", a/100, b/100, a+b/2 > 0.1)
	}
	d.write("separable.csv", table)
	if s := d.fellShort("separable.csv --test separable.csv --l2 0", "the classes separate.*give --l2"); s.GapBound != nil || s.Rounds > 20 || *s.Test.Accuracy != 1 {
		t.Errorf("%s", d.read("short/summary.json"))
	}

	d.succeed(0, "generate --rows 500 --dim 8 --out data.svm")
	if s := d.fellShort("data.svm --tol 1e-12", "--tol 1e-12 is below what 32-bit rows allow.*--precision 64"); *s.GapBound != 1e-9 {
		t.Errorf("32-bit rows are proven within %g", *s.GapBound)
	}
	d.succeed(0, "train data.svm --tol 1e-12 --precision 64 --out wide")
	d.proven("wide", 1e-12)

	d.matches(d.succeed(0, "train data.svm --l2 0 --out unpenalised").Stdout, "estimated within .* there is no proof")
	if s := d.summary("unpenalised"); s.GapBound != nil || !*s.Converged {
		t.Errorf("%s", d.read("unpenalised/summary.json"))
	}
}

// wideData has enough features in use for up to four ranks to split the model's vectors.
const wideData = "--dim 80000 --nonzeros 80"

func TestSignalsStopNewtonRoundsAndResumingGivesTheSameBits(t *testing.T) {
	for name, c := range map[string]struct{ data, flags string }{
		"narrow":  {"--dim 40 --spectrum 2", ""},
		"softmax": {"--dim 900 --nonzeros 20 --classes 3", "--loss softmax"},
		"wide":    {wideData, ""},
	} {
		t.Run(name, func(t *testing.T) {
			d := newWorkdir(t)
			d.succeed(0, "generate --rows 2000 --out data.svm "+c.data)
			flags := c.flags + " --l2 1e-4 --workers 4 --tol 1e-8 --resume --out "
			d.succeed(0, "train data.svm "+flags+"unbroken")
			for round := int64(1); round <= 2; round++ {
				if d.nudge(flags + "run"); d.summary("run").Rounds != round || d.has("run/model.npz") {
					t.Fatalf("signal %d left:\n%s", round, d.read("run/summary.json"))
				}
			}
			for _, run := range []string{"on2", "on3"} {
				d.check(os.CopyFS(d.path(run), os.DirFS(d.path("run"))))
			}
			d.succeed(0, "train data.svm "+flags+"run")
			d.identical("run", "unbroken")

			// The workers stay four without being asked for again.
			whole := d.proven("unbroken", 1e-8)
			for ranks := 2; ranks <= 3; ranks++ {
				run := fmt.Sprint("on", ranks)
				d.succeed(ranks, "train data.svm "+strings.Replace(flags, "--workers 4", "", 1)+run)
				if s := d.proven(run, 1e-8); s.Workers != 4 || s.Rounds != whole.Rounds || d.trace(run)[1].Seconds != d.trace("run")[1].Seconds {
					t.Errorf("%s has %d workers and %d rounds of %d, or began again", run, s.Workers, s.Rounds, whole.Rounds)
				}
				d.near(run, d.weights("unbroken"), singleRounding)
			}
		})
	}
}

// singleRounding is how far apart the order of sums may put two runs whose directions are 32-bit numbers.
const singleRounding = 1e-5

func TestASignalCutsALongNewtonRoundShort(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 500 --dim 30 --out data.svm")
	// A round that would never end.
	for _, signal := range []syscall.Signal{syscall.SIGUSR1, syscall.SIGTERM, syscall.SIGINT} {
		job := d.startTraining(2, "train data.svm --l2 1e-4 --method newton --schedule 100,1000000000000 --resume --out endless")
		time.Sleep(200 * time.Millisecond)
		// As a launcher does. Within a round the ranks do not talk, so each must be told.
		d.signal(0, signal)
		d.signal(1, signal)
		if d.refused(job.Wait(), fault.Interrupted, "saved a checkpoint.*--resume"); d.summary("endless").Rounds > 1 || len(d.trace("endless")) > 2 {
			t.Fatalf("%v left:\n%s", signal, d.read("endless/trace.csv"))
		}
	}

	// A round that is cut short is taken again from its start.
	const flags = "--l2 1e-4 --method newton --schedule 100,50000 --rounds 3 --workers 2 --resume --out "
	d.succeed(0, "train data.svm "+flags+"unbroken")
	for range 3 {
		if d.nudge(flags + "run"); d.summary("run").Rounds != 1 {
			t.Fatalf("stopped after %d rounds", d.summary("run").Rounds)
		}
	}
	d.succeed(0, "train data.svm "+flags+"run")
	if d.identical("run", "unbroken"); len(d.trace("run")) != len(d.trace("unbroken")) {
		t.Errorf("the trace is:\n%s", d.read("run/trace.csv"))
	}
}
