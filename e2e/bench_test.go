package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strings"
	"testing"

	"localsgd/bench/benchfile"
	"localsgd/internal/sys/fault"
	"localsgd/internal/testbed"
)

// brief keeps a benchmark to a few hundred Allreduces, however busy the machine is.
const brief = " --repeats 1 --steps 1200 --local-steps 40,300 "

// benchmark reads what --out b has left.
func (d workdir) benchmark() *benchfile.Results {
	d.Helper()
	results, err := benchfile.Read(d.path("b"))
	d.check(err)
	return results
}

func (d workdir) matches(text string, patterns ...string) {
	d.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			d.Errorf("%q is missing from:\n%s", pattern, text)
		}
	}
}

func TestBenchStrongStartsEachSizeAndTimesTheRunsThatTrainMakes(t *testing.T) {
	d := newWorkdir(t)
	testbed.Need(t, testbed.Launcher())
	d.succeed(0, "generate --rows 400 --dim 6 --out $(id)%s.svm")
	printed := d.succeed(0, "bench strong $(id)%s.svm --workers 6,1,2 --max-ranks 2 --step 0.05 --out b --launcher "+testbed.Launcher()+brief+"-- --l2 0.01").Stdout
	d.matches(printed, `6\* +1 +40 +5 `, `measured +spread +predicted`)
	if again := d.succeed(0, "report b").Stdout; again != printed {
		t.Errorf("report prints\n%s\nand the benchmark printed\n%s", again, printed)
	}
	sizes := d.benchmark().Scaling.Sizes
	for i, want := range []struct {
		flags string
		ranks int
	}{{"--workers 1 --steps 1200", 1}, {"--workers 2 --steps 600", 2}, {"--workers 6 --steps 200", 2}} {
		d.succeed(0, "train $(id)%s.svm --schedule 40 --step 0.05 --l2 0.01 --out run --force "+want.flags)
		run, trained := sizes[i].Runs[0], d.summary("run")
		if sizes[i].Ranks != want.ranks || run.Rounds != trained.Rounds || math.Abs(run.Final.Objective-*trained.Objective) > 1e-10 || !(run.Seconds.Min > 0) {
			t.Errorf("%s: %d ranks and %+v; train reached %v in %d rounds", want.flags, sizes[i].Ranks, run, *trained.Objective, trained.Rounds)
		}
	}
	if !sizes[2].Oversubscribed || sizes[2].Runs[0].SpeedUp != nil {
		t.Error("emulated workers are given a speed-up")
	}
	proofs := d.benchmark().Scaling.Proofs
	for i, workers := range []int{1, 2, 6} {
		d.succeed(0, "train $(id)%s.svm --l2 0.01 --out run --force --workers "+fmt.Sprint(workers))
		proof, trained := proofs[i], d.summary("run")
		if proof.Workers != workers || !proof.Proven || proof.Rounds != trained.Rounds || proof.Passes != trained.Passes || (proof.Seconds == nil) != proof.Oversubscribed {
			t.Errorf("%+v; train took %d rounds and %v passes", proof, trained.Rounds, trained.Passes)
		}
	}
	if !sizes[1].Oversubscribed && (len(proofs) != 6 || proofs[5].Workers != 384 || proofs[5].Seconds != nil || proofs[5].Predicted == nil) {
		t.Errorf("the projection is %+v", proofs)
	}
	d.refused(d.run(0, "bench strong --out b"), fault.BadInput, "--force")
	d.refused(d.run(0, "bench kernels --out run --force"), fault.BadInput, "holds a run")
}

func TestBenchWeakUnderALauncherMeasuresThatJobAndOneRank(t *testing.T) {
	d := newWorkdir(t)
	var results benchfile.Results
	d.check(json.Unmarshal([]byte(d.succeed(2, "bench weak --rows 300 --dim 50 --nonzeros 5 --json"+brief).Stdout), &results))
	for i, rows := range []string{"300 rows", "600 rows"} {
		size := results.Scaling.Sizes[i]
		if size.Ranks != i+1 || !strings.Contains(size.Data, rows) || size.Quality != benchfile.TestLoss || size.Runs[1].Steps != 1200 ||
			size.Runs[1].Rounds != 4 {
			t.Errorf("got %+v", size)
		}
	}
	d.refused(d.run(3, "bench weak --workers 2"), fault.BadInput, "without a launcher")
}

func TestBenchProvesAWideModelOnEmulatedWorkers(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 100 --dim 40000 --nonzeros 400 --out data.svm")
	const bench = "bench strong data.svm --repeats 1 --steps 8 --local-steps 8 --out b --force "
	printed, scaling := d.succeed(2, bench).Stdout, d.benchmark().Scaling
	if !scaling.Sizes[1].Oversubscribed {
		d.matches(printed, `32\* +\d+ +\d+ +[\d.e-]+% +- +- +- +\d`, `P = 128 was left out: .*more workers`, `model,\s+not\s+a\s+measurement`)
	}
	if d.succeed(0, bench+"--workers 1 --prove off"); d.benchmark().Scaling.Proofs != nil {
		t.Error("--prove off took Newton rounds")
	}
}

func TestBenchModelsAGivenLinkFromOneRank(t *testing.T) {
	d := newWorkdir(t)
	printed := d.succeed(0, "bench strong --rows 20000 --dim 5 --workers 1 --max-ranks 1 --link 10s,1gbit --out b"+brief).Stdout
	d.matches(printed, `ranks +time to target +source +efficiency +core-hours +memory a rank`, `64 +.* +model +0% `)
	requests := d.benchmark().Scaling.Allocation
	if len(requests) != 4 {
		t.Fatalf("got %+v", requests)
	}
	// Latency is all that counts on such a link, and an Allreduce has two hops on 4 hosts and six on 64.
	one, four, many := requests[0], requests[1], requests[3]
	if one.Seconds > 10 || four.Seconds < 20 || many.Seconds < 2*four.Seconds || !(0 < many.RankBytes && many.RankBytes < one.RankBytes) {
		t.Errorf("got %+v", requests)
	}
}

func TestBenchOnASyntheticProblemFollowsTheExcessRisk(t *testing.T) {
	d := newWorkdir(t)
	d.matches(d.succeed(0, "bench weak --workers 1,4 --max-ranks 1"+brief+"-- --synthetic least-squares --dim 5").Stdout, `target \(excess risk`)
}

func TestBenchAllreduce(t *testing.T) {
	d := newWorkdir(t)
	testbed.Need(t, testbed.Launcher())
	d.succeed(0, "bench allreduce --dim 2e4,100 --repeats 1 --max-ranks 2 --out b --launcher "+testbed.Launcher())
	got := d.benchmark().Allreduce
	if got.Ranks != 2 || len(got.Messages) != 2 {
		t.Fatalf("got %+v", got)
	}
	for _, m := range got.Messages {
		// The message is the weights, the intercept and a few flags.
		if extra := m.Bytes/8 - m.Features; extra < 1 || extra > 16 || m.Ratio.Median != m.Round.Median/(m.Bare.Median+m.Pass.Median) || !(m.Step.Min > 0) {
			t.Errorf("got %+v", m)
		}
	}
}

func TestBenchAndReportRefuseMistakes(t *testing.T) {
	d := newWorkdir(t)
	d.write("file", "")
	for command, want := range map[string]string{
		"bench":                                                    "needs one of",
		"bench strnog":                                             "unknown command",
		"bench kernels --shape 100":                                "ROWSxFEATURES",
		"bench kernels --shape 1e9x1e9":                            "not enough memory",
		"bench kernels --shape 9x9/one":                            "can end in /bytes",
		"bench strong --workers 1,,2":                              "whole number",
		"bench strong --step auto":                                 "or safe",
		"bench strong -- --epochs 3":                               "decides --epochs",
		"bench strong -- --test t.svm":                             "name a data file",
		"bench strong -- --l3 1":                                   "after --: unknown flag",
		"bench strong missing.svm":                                 "missing.svm",
		"bench strong file --dim 5":                                "describe generated rows",
		"bench weak --workers 2 --max-ranks 2 --launcher ./absent": "cannot start",
		"report absent":                                            "name the directory",
		"report file":                                              "is a file",
		"report .":                                                 "holds no",
	} {
		d.refused(d.run(0, command), fault.BadInput, want)
	}
}

func TestReportOfRunsAndOfASweep(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 400 --dim 6 --task regression --out <script>.svm")
	const train = "train <script>.svm --holdout 0.2 --workers 3 --schedule 8 --steps 4000 "
	d.succeed(0, train+"--step 0.01 --eval-every log --out run")
	d.succeed(0, train+"--step 0.01 --eval-every 0 --out unwatched")
	d.near("run", d.weights("unwatched"), 1e-12)
	if rows := strings.Count(d.read("run/trace.csv"), "\n"); rows < 20 || rows > 40 {
		t.Errorf("--eval-every log gives %d rows for 500 rounds", rows)
	}
	d.matches(d.succeed(0, "report run --out elsewhere").Stdout, `test RMSE`, `500 rounds`)
	if page := d.read("elsewhere/report.html"); strings.Contains(page, "<script") || !strings.Contains(page, "&lt;script&gt;.svm") || !d.has("elsewhere/plots/objective-against-rounds.svg") {
		t.Error("the file's name is not text in the page, or a plot is missing")
	}
	d.refused(d.run(0, train+"--step 50 --out wild"), fault.Diverged, "diverged")
	d.matches(d.succeed(0, "report wild").Stdout, `diverged at step size 50`)

	d.write("spec.toml", "train = ['<script>.svm', '--steps', '400']\nrepeats = 2\n[grid]\nworkers = [1, 4]\nschedule = [4, 'oneshot']\nstep = [0.02, 50]\n")
	d.succeed(0, "sweep spec.toml --out grid --max-ranks 1")
	d.matches(d.succeed(0, "report grid").Stdout, `step\s+=\s+0.02:\s+F\s+-\s+F\*`, `8 runs diverged, in 4 settings with step = 50`)
	d.matches(d.read("grid/plots/n-x-step-p-4.svg"), `>diverged<`, `>oneshot<`)
}

func TestReportsOfNewtonRounds(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 400 --dim 6 --out data.svm")
	d.succeed(0, "train data.svm --holdout 0.2 --out run")
	d.matches(d.succeed(0, "report run").Stdout, `proven within [\d.e-]+% of the optimum`, `Newton\s+rounds`)
	if talk := regexp.MustCompile(`(?i)steps a worker|drift|momentum`).FindString(d.read("run/report.html")); talk != "" || !d.has("run/plots/proven-gap-against-rounds.svg") {
		t.Errorf("the page speaks of %q, or lacks the plot of the bound", talk)
	}

	d.write("spec.toml", "train = ['data.svm']\n[grid]\nmethod = ['newton', 'sgd']\nworkers = [1, 4]\n")
	d.succeed(0, "sweep spec.toml --out grid --max-ranks 1")
	d.matches(d.succeed(0, "report grid").Stdout, `proven within +passes +rounds`)
	d.matches(d.read("grid/results.csv"), `,gap_bound,passes\b`, `(?m)^[^,]+,newton,4,.*,[\d.e-]+,[\d.]+`)
	d.matches(d.read("grid/plots/objective-against-rounds-p-4.svg"), `>newton<`, `>sgd<`)
	if !d.has("grid/plots/proven-gap-against-rounds-p-4.svg") || !d.has("grid/plots/rounds-against-p.svg") {
		t.Error("a plot is missing")
	}
}

func TestDoctor(t *testing.T) {
	d := newWorkdir(t)
	d.matches(d.succeed(0, "doctor").Stdout, `launcher +none`, `ranks +1 on 1 host`, `kernel +\w+`, `allreduce +not measured`)
	d.matches(d.succeed(2, "doctor").Stdout, `ranks +2 on 1 host`, `rank 1 on .*: cores \d`, `allreduce +8 B in \d`)
}
