package e2e

import (
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/sys/fault"
)

// baseline is the published methods as plain loops, in their papers' notation. Each returns the model after every round.
type baseline struct {
	paper
	eta   float64
	start []float64
	// ends are the steps at which the rounds end.
	ends []int
	// sample gives the rows of a worker's step, and weight its part in a mean.
	sample func(worker, step int) []int
	weight func(worker int) float64
}

func newBaseline(p paper) baseline {
	b := baseline{paper: p, eta: 0.05, start: p.zeros(), weight: p.share}
	b.sample = func(worker, step int) []int { return cycle(p.shards[worker], step, 1) }
	for end := p.length; end < p.steps+p.length; end += p.length {
		b.ends = append(b.ends, min(end, p.steps))
	}
	return b
}

func cycle(rows []int, from, count int) (taken []int) {
	for i := range count {
		taken = append(taken, rows[(from+i)%len(rows)])
	}
	return taken
}

// mix is a u + b v.
func mix(a float64, u []float64, b float64, v []float64) []float64 {
	sum := floats.ScaleTo(make([]float64, len(u)), a, u)
	floats.AddScaled(sum, b, v)
	return sum
}

func (b baseline) eachRound(round func(from, to int) []float64) (models [][]float64) {
	from := 0
	for _, to := range b.ends {
		models, from = append(models, round(from, to)), to
	}
	return models
}

// roundGradient is the mean of all of a round's gradients, at one point.
func (b baseline) roundGradient(at []float64, from, to int) []float64 {
	g := b.zeros()
	for worker := range b.shards {
		for step := from; step < to; step++ {
			floats.AddScaled(g, b.weight(worker)/float64(to-from), b.gradient(at, b.sample(worker, step)))
		}
	}
	return g
}

func (b baseline) minibatch() [][]float64 {
	w := b.start
	return b.eachRound(func(from, to int) []float64 {
		w = mix(1, w, -b.eta, b.roundGradient(w, from, to))
		return w
	})
}

// fedAcStep is the step of Yuan and Ma's algorithm 1, with the coefficients of FedAc-I for k local steps.
func (b baseline) fedAcStep(w, ag []float64, k int, gradient func(at []float64) []float64) (nextW, nextAg []float64) {
	gamma := max(math.Sqrt(b.eta/(textbookL2*float64(k))), b.eta)
	alpha := 1 / (gamma * textbookL2)
	beta := alpha + 1
	md := mix(1/beta, w, 1-1/beta, ag)
	g := gradient(md)
	return mix(1, mix(1-1/alpha, w, 1/alpha, md), -gamma, g), mix(1, md, -b.eta, g)
}

func (b baseline) acceleratedMinibatch() [][]float64 {
	w, ag := b.start, b.start
	return b.eachRound(func(from, to int) []float64 {
		w, ag = b.fedAcStep(w, ag, 1, func(at []float64) []float64 { return b.roundGradient(at, from, to) })
		return ag
	})
}

func (b baseline) fedAc() [][]float64 {
	w, ag := b.start, b.start
	return b.eachRound(func(from, to int) []float64 {
		meanW, meanAg := b.zeros(), b.zeros()
		for worker := range b.shards {
			ownW, ownAg := w, ag
			for step := from; step < to; step++ {
				ownW, ownAg = b.fedAcStep(ownW, ownAg, b.length, func(at []float64) []float64 {
					return b.gradient(at, b.sample(worker, step))
				})
			}
			floats.AddScaled(meanW, b.weight(worker), ownW)
			floats.AddScaled(meanAg, b.weight(worker), ownAg)
		}
		w, ag = meanW, meanAg
		return ag
	})
}

// proxSkip is algorithm 1 of Mishchenko et al., whose proximal operator is the mean.
func (b baseline) proxSkip() [][]float64 {
	x, p, h := b.start, 1/float64(b.length), slices.Repeat([][]float64{b.zeros()}, len(b.shards))
	return b.eachRound(func(from, to int) []float64 {
		hats, mean := slices.Repeat([][]float64{x}, len(h)), b.zeros()
		for i := range hats {
			for step := from; step < to; step++ {
				hats[i] = mix(1, hats[i], -b.eta, difference(b.gradient(hats[i], b.sample(i, step)), h[i]))
			}
			floats.AddScaled(mean, b.weight(i), mix(1, hats[i], -b.eta/p, h[i]))
		}
		x = mean
		for i := range h {
			h[i] = mix(1, h[i], p/b.eta, difference(x, hats[i]))
		}
		return x
	})
}

// localSGD hands the mean change of each round to Nesterov's method, as DiLoCo does.
func (b baseline) localSGD(serverStep, beta float64) [][]float64 {
	x, velocity := b.start, b.zeros()
	return b.eachRound(func(from, to int) []float64 {
		outer := b.zeros()
		for worker := range b.shards {
			y := x
			for step := from; step < to; step++ {
				y = mix(1, y, -b.eta, b.gradient(y, b.sample(worker, step)))
			}
			floats.AddScaled(outer, b.weight(worker), difference(x, y))
		}
		velocity = mix(beta, velocity, 1, outer)
		x = mix(1, x, -serverStep, mix(1, outer, beta, velocity))
		return x
	})
}

// tail is the mean over the second half of the steps, each of which stands for the model at the end of its round.
func (b baseline) tail(models [][]float64) []float64 {
	mean := b.zeros()
	for step := b.steps/2 + 1; step <= b.steps; step++ {
		round, _ := slices.BinarySearch(b.ends, step)
		floats.AddScaled(mean, 1/float64(b.steps-b.steps/2), models[round])
	}
	return mean
}

var baselineLoops = map[string]func(baseline) [][]float64{
	"--method minibatch":             baseline.minibatch,
	"--method accelerated-minibatch": baseline.acceleratedMinibatch,
	"--method fedac":                 baseline.fedAc,
	"--method proxskip":              baseline.proxSkip,
	"--server-step 1.5":              func(b baseline) [][]float64 { return b.localSGD(1.5, 0) },
	"--server-step 0.7 --momentum 0.9": func(b baseline) [][]float64 {
		return b.localSGD(0.7, 0.9)
	},
}

// roundEnds reads the steps at which a run's rounds ended, from a trace of them all.
func (d workdir) roundEnds(run string) (ends []int) {
	d.Helper()
	trace, err := csv.NewReader(strings.NewReader(d.read(run + "/trace.csv"))).ReadAll()
	d.check(err)
	for _, row := range trace[2:] {
		end, err := strconv.Atoi(row[slices.Index(trace[0], "steps")])
		d.check(err)
		ends = append(ends, end)
	}
	return ends
}

// matchesLoop trains, and compares the last model. ProxSkip's coin flips are the product's own.
func (d workdir) matchesLoop(ranks int, command string, b baseline, loop func(baseline) [][]float64) {
	d.Helper()
	d.succeed(ranks, command+" --eval-every 1 --average none")
	if strings.Contains(command, "proxskip") {
		b.ends = d.roundEnds("run")
	}
	d.near("run", loop(b)[len(b.ends)-1], 1e-10)
}

func TestEachBaselineMatchesItsPaper(t *testing.T) {
	for flags, loop := range baselineLoops {
		for _, shape := range paperShapes {
			t.Run(shape.name+" "+flags, func(t *testing.T) {
				d := newWorkdir(t)
				b := newBaseline(newPaper(d, shape.features, shape.classes, shape.density, 60, 25, 11, 4))
				d.matchesLoop(shape.ranks, paperFlags+b.lossFlag()+flags, b, loop)
			})
		}
	}
}

func TestBaselinesTakeEveryKindOfSample(t *testing.T) {
	d := newWorkdir(t)
	for _, density := range []float64{1, 0.1} {
		b := newBaseline(newPaper(d, 40, 2, density, 60, 25, 11, 4))
		d.succeed(0, paperFlags+"--start normal --steps 1 --step 1e-300 --average none")
		b.start = d.weights("run")
		exact, shared, all := b, b, make([]int, len(b.x))
		for i := range all {
			all[i] = i
		}
		exact.sample = func(worker, _ int) []int { return b.shards[worker] }
		shared.sample = func(worker, step int) []int { return cycle(all, 25*worker+5*step, 5) }
		shared.weight = func(int) float64 { return 0.25 }
		descent := shared
		descent.sample = func(int, int) []int { return all }
		for flags, loop := range baselineLoops {
			train := paperFlags + "--start normal " + flags
			d.matchesLoop(0, train+" --batch all", exact, loop)
			d.matchesLoop(0, train+" --partition shared --batch 5", shared, loop)
		}
		d.matchesLoop(3, paperFlags+"--start normal --method fedac --partition shared --batch 5", shared, baseline.fedAc)
		d.matchesLoop(0, paperFlags+"--start normal --method fedac --partition shared --batch all", descent, baseline.fedAc)
		if got := d.summary("run").Gradients; got != 4*100*300 {
			t.Errorf("4 workers took %d gradients in 300 steps on 100 rows", got)
		}
	}
}

// The penalty is so large that the steppers' scalars are folded into their vectors several times a round.
func TestFedAcHoldsOverLongRounds(t *testing.T) {
	d := newWorkdir(t)
	p := newPaper(d, 40, 2, 0.1, 60, 25, 11, 4)
	p.length, p.steps = 2500, 5000
	b := newBaseline(p)
	b.eta = 1
	d.matchesLoop(0, paperFlags+"--method fedac --schedule 2500 --steps 5000 --step 1", b, baseline.fedAc)
}

func TestBaselinesAverageTheModelsOfTheirRounds(t *testing.T) {
	d := newWorkdir(t)
	b := newBaseline(newPaper(d, 21, 2, 1, 60, 25, 11, 4))
	for _, flags := range []string{"--method minibatch", "--method accelerated-minibatch", "--method fedac"} {
		d.succeed(0, paperFlags+flags)
		d.near("run", b.tail(baselineLoops[flags](b)), 1e-10)
	}
}

func TestProxSkipReachesTheOptimumWhereLocalGDDoesNot(t *testing.T) {
	d := newWorkdir(t)
	optimum, above := d.sortedRows("--l2 0.01"), map[string]float64{}
	for _, method := range []string{"sgd", "proxskip"} {
		d.succeed(3, "train data.svm --l2 0.01 --workers 7 --partition contiguous --batch all --schedule 10 --step 1 --steps 2000 "+
			"--average none --method "+method+" --out "+method)
		above[method] = *d.summary(method).Objective - optimum
	}
	if t.Log(above); !(math.Abs(above["proxskip"]) < 1e-8 && above["sgd"] > 1e-3) {
		t.Errorf("above the optimum: %v", above)
	}
	if s := d.summary("proxskip"); s.Gradients != 4000*2000 || s.Rounds < 160 || s.Rounds > 240 || s.Settings["batch"] != "all" {
		t.Errorf("%d gradients in %d rounds, with the batch %v", s.Gradients, s.Rounds, s.Settings["batch"])
	}
}

func TestSharedRowsRemoveTheBiasOfSmallShards(t *testing.T) {
	d := newWorkdir(t)
	optimum := d.sortedRows("--l2 0.01")
	const train = "train data.svm --l2 0.01 --workers 1000 --schedule 256 --step 0.02 --steps 4096 --average none --force "
	const caution = "a round of 256 steps is longer than a shard of 4 rows"
	d.matches(d.succeed(0, train+"--out own").Stderr, caution+".*--partition shared")
	if said := d.succeed(0, train+"--partition shared --out shared").Stderr; strings.Contains(said, "longer than a shard") {
		t.Errorf("shared rows get a caution:\n%s", said)
	}
	if own, shared := *d.summary("own").Objective-optimum, *d.summary("shared").Objective-optimum; !(shared < own/20) {
		t.Errorf("above the optimum by %g on own rows, and by %g on shared ones", own, shared)
	}
	const theory = "theory data.svm --l2 0.01 --workers 1000 --schedule 256 --steps 4096"
	d.matches(d.succeed(0, theory).Stdout, `A3 .* fails +`+caution)
	d.matches(d.succeed(0, theory+" --partition shared").Stdout, `A3 .* holds`)
	d.matches(d.succeed(0, theory+" --partition shared --sampling shuffle").Stdout, `A3 .* not independent`)
}

func TestSharedRowsDoNotDependOnTheRanks(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 30000 --dim 300 --nonzeros 20 --out data.svm") // several waves of rows between the ranks
	for _, flags := range []string{"--sampling shuffle --schedule 50 --step 0.01 --steps 500", "--holdout 0.1"} {
		train := "train data.svm --workers 7 --partition shared --force " + flags
		d.succeed(0, train+" --out one")
		d.succeed(3, train+" --out three")
		d.near("three", d.weights("one"), 1e-8)
	}
	d.write("two.svm", "1 1:1\n0 1:2\n")
	d.succeed(0, "train two.svm --partition shared --workers 50 --steps 10 --out many")
	d.refused(d.run(0, "train data.svm --partition shared --memory 4MB"), fault.BadInput, "memory")
}

func TestBaselinesResumeToTheSameBits(t *testing.T) {
	for _, flags := range []string{
		"--method fedac --partition shared --start normal --schedule 50000",
		"--method accelerated-minibatch --schedule 100",
		"--method proxskip --schedule 20000",
	} {
		t.Run(flags, func(t *testing.T) {
			d := newWorkdir(t)
			d.succeed(0, "generate --rows 1000 --dim 600 --nonzeros 20 --out data.svm")
			train := fmt.Sprintf("train data.svm --workers 4 --step 1e-6 --steps 3e6 --resume %s --out ", flags)
			d.succeed(2, train+"unbroken")
			d.interrupt(2, train+"run", syscall.SIGTERM)
			d.check(os.CopyFS(d.path("moved"), os.DirFS(d.path("run"))))
			d.succeed(2, train+"run")
			d.identical("run", "unbroken")
			d.succeed(0, train+"moved")
			d.near("moved", d.weights("unbroken"), 1e-9)
		})
	}
}

func TestBaselinesRefuseWhatTheirPapersLack(t *testing.T) {
	d := newWorkdir(t)
	d.write("data.svm", "1 1:1\n0 1:2\n")
	for flags, pattern := range map[string]string{
		"--method fedac":                              "needs --schedule N",
		"--method proxskip --schedule 2,4":            "needs --schedule N",
		"--method minibatch":                          "needs --schedule N",
		"--method fedac --schedule 4 --l2 0":          "--l2 above 0",
		"--method fedac --schedule 4 --compress int8": "--method fedac does not go with --compress",
		"--method proxskip --schedule 4 --decay sqrt": "--method proxskip does not go with --decay",
		"--method minibatch --schedule 4 --prox 1":    "no local steps",
		"--server-step 2 --overlap":                   "--overlap does not go with --server-step",
		"--partition shared --method newton":          "--partition shared belongs to --method sgd",
		"--start normal --init other":                 "--start and --init",
		"--batch everything":                          "or all",
	} {
		d.refused(d.run(0, "train data.svm "+flags), fault.BadInput, pattern)
	}
}
