package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/run/rundir"
	"localsgd/internal/sys/fault"
)

// The shapes reach each kind of step, and messages of one block and of several.
var paperShapes = []struct {
	name              string
	features, classes int
	density           float64
	ranks             int
}{{"dense", 21, 2, 1, 1}, {"sparse", 600, 2, 0.05, 3}, {"dense softmax", 100, 3, 1, 3}, {"sparse softmax", 50, 5, 0.1, 1}}

func TestEachExperimentMatchesItsPaper(t *testing.T) {
	all := [][]int{{0, 1, 2, 3}}
	for flags, set := range map[string]func(*paper){
		"":                  func(*paper) {},
		"--method scaffold": func(p *paper) { p.scaffold = true },
		"--method scaffold --batch 6 --decay sqrt --momentum 0.5 --prox 0.3": func(p *paper) {
			p.scaffold, p.batch, p.momentum, p.prox, p.rate = true, 6, 0.5, 0.3, func(j float64) float64 { return 0.05 / math.Sqrt(j) }
		},
		"--prox 0.7 --average none":       func(p *paper) { p.prox, p.last = 0.7, true },
		"--prox 19.99":                    func(p *paper) { p.prox = 19.99 },
		"--prox 12 --kernel portable":     func(p *paper) { p.prox = 12 },
		"--overlap":                       func(p *paper) { p.overlap = true },
		"--compress float32":              func(p *paper) { p.shorten, p.twice = singles, true },
		"--compress int8 --momentum 0.5":  func(p *paper) { p.shorten, p.twice, p.momentum = levels, true, 0.5 },
		"--compress topk:0.1 --prox 0.1":  func(p *paper) { p.shorten, p.prox = largestTenth, 0.1 },
		"--node-rounds 3 --prox 0.5":      func(p *paper) { p.nodeRounds, p.hosts, p.prox = 3, all, 0.5 },
		"--link 1ms,1gbit --stragglers 1": func(*paper) {},
		"--overlap --compress int8 --node-rounds 2 --average none": func(p *paper) {
			p.overlap, p.shorten, p.twice, p.nodeRounds, p.hosts, p.last = true, levels, true, 2, all, true
		},
	} {
		for _, shape := range paperShapes {
			t.Run(shape.name+" "+flags, func(t *testing.T) {
				d := newWorkdir(t)
				p := newPaper(d, shape.features, shape.classes, shape.density, 60, 25, 11, 4)
				set(&p)
				d.succeed(shape.ranks, paperFlags+p.lossFlag()+flags)
				tolerance := 1e-10
				if strings.Contains(flags, "float32") {
					tolerance = 1e-9
				}
				d.near("run", p.train(), tolerance)
			})
		}
	}
}

// Who takes part is the product's own draw, so the run must match the paper for one of all the
// possible draws. The largest shard always takes part, and one other stands for the rest of the rows.
func TestPartialParticipationMatchesItsPaper(t *testing.T) {
	for flags, set := range map[string]func(*paper){
		"":                    func(*paper) {},
		"--method scaffold":   func(p *paper) { p.scaffold = true },
		"--compress int8":     func(p *paper) { p.shorten, p.twice = levels, true },
		"--compress topk:0.1": func(p *paper) { p.shorten = largestTenth },
	} {
		t.Run(flags, func(t *testing.T) {
			d := newWorkdir(t)
			p := newPaper(d, 21, 2, 1, 55, 16, 15, 14)
			set(&p)
			p.steps = 5 * p.length
			for _, ranks := range []int{0, 3} {
				d.succeed(ranks, paperFlags+"--participation 0.5 --steps 115 "+flags)
				got, matches := d.weights("run"), 0
				for draw := range 3 * 3 * 3 * 3 * 3 {
					p.chosen = func(round int) map[int]float64 {
						return map[int]float64{0: 0.55, 1 + draw/int(math.Pow(3, float64(round)))%3: 0.45}
					}
					if floats.EqualApprox(got, p.train(), 1e-10) {
						matches++
					}
				}
				if s := d.summary("run"); matches != 1 || s.Gradients != 2*115 {
					t.Errorf("on %d ranks %d draws give the model, of %d gradients", ranks, matches, s.Gradients)
				}
			}
		})
	}
}

func TestIdleExperimentsArePlainLocalSGD(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 600 --dim 300 --nonzeros 20 --out data.svm")
	const train = "train data.svm --workers 6 --method sgd --steps 3000 --out "
	d.succeed(3, train+"plain")
	d.succeed(3, train+"idle --participation 1 --prox 0 --compress none --node-rounds 1 --link 1ms,1gbit --stragglers 0.5")
	d.identical("idle", "plain")
	d.succeed(3, train+"everything --participation 1 --prox 0 --compress topk:1")
	d.near("everything", d.weights("plain"), 1e-9)
}

// sortedRows writes data.svm with all of one class first, and returns its optimum under some flags.
func (d workdir) sortedRows(flags string) float64 {
	d.Helper()
	rows := slices.Collect(strings.Lines(d.succeed(0, "generate --rows 4000 --dim 20").Stdout))
	slices.SortStableFunc(rows, func(a, b string) int { return strings.Compare(a[:1], b[:1]) })
	d.write("data.svm", strings.Join(rows, ""))
	d.succeed(0, "train data.svm --tol 1e-8 --out best "+flags)
	return *d.summary("best").Objective
}

func TestScaffoldMendsSortedShards(t *testing.T) {
	d := newWorkdir(t)
	optimum, gaps := d.sortedRows("--l2 1e-4"), map[string]float64{}
	for _, method := range []string{"sgd", "scaffold"} {
		d.succeed(2, "train data.svm --workers 8 --partition contiguous --schedule 128 --step safe --steps 16384 --method "+method+" --out "+method)
		gaps[method] = *d.summary(method).Objective - optimum
	}
	if t.Log(gaps); !(gaps["scaffold"] > 0 && gaps["scaffold"] < gaps["sgd"]/10) {
		t.Errorf("the gaps are %v", gaps)
	}
}

func TestUnevenShardsLeaveTheObjectiveAsItIs(t *testing.T) {
	d := newWorkdir(t)
	optimum := d.sortedRows("--l2 0.01")
	for flags, gap := range map[string]float64{
		"--method newton --schedule 500 --tol 1e-7 --link 1ms,1gbit":               1e-7,
		"--schedule 1 --step 0.05 --steps 20000":                                   1e-3,
		"--schedule 1 --step 0.05 --steps 20000 --participation 0.25":              3e-3,
		"--method scaffold --schedule 32 --steps 20000 --participation 0.5":        3e-3,
		"--method scaffold --partition dirichlet:1e-9 --schedule 32 --steps 20000": 3e-3,
	} {
		d.succeed(0, "train data.svm --l2 0.01 --workers 8 --partition dirichlet:0.3 --out run --force "+flags)
		s, rows := d.summary("run"), 0
		for _, shard := range s.Data.Shards {
			rows += shard.Rows
		}
		if got := *s.Objective/optimum - 1; !(math.Abs(got) < gap) || rows != 4000 || len(s.Data.Shards) != 8 {
			t.Errorf("%s: %.3g above the optimum, with the shards %v", flags, got, s.Data.Shards)
		}
	}
}

func TestShardsFollowFromTheSeedAndNotFromTheRanks(t *testing.T) {
	d := newWorkdir(t)
	for file := range 3 {
		text := "Site,x,y\n"
		for i := range 400 {
			text += fmt.Sprintf("site %d,%d,%d\n", i*i%7, (i*31+file)%17, i%97)
		}
		d.write(fmt.Sprint("data/", file, ".csv"), text)
	}
	for _, partition := range []string{"dirichlet:0.5", "column:Site"} {
		train := "train data --label y --holdout 0.1 --workers 4 --schedule 10 --steps 500 --step safe --sampling cyclic --force --partition " + partition
		d.matches(d.succeed(0, train+" --out one").Stderr, `shards +0: \d+ rows, labels from`)
		d.succeed(3, train+" --out three")
		d.near("three", d.weights("one"), 1e-9)
	}
	if features := d.summary("one").Data.Features; features != 1 {
		t.Errorf("there are %d features, and the clients should make none", features)
	}
	d.refused(d.run(0, "train data --label y --partition column:Site --workers 5"), fault.BadInput, `finds 4 client\(s\), and there are 5 workers`)
	d.refused(d.run(0, "train data --label y --partition column:place"), fault.BadInput, `--partition "place" names no column`)
	d.write("rows.svm", "1 qid:1 1:1\n0 1:2\n")
	d.refused(d.run(0, "train rows.svm --partition column:qid"), fault.BadInput, `rows.svm:2: .*qid`)
}

func TestExperimentsResumeToTheSameBits(t *testing.T) {
	for _, flags := range []string{
		"--method scaffold --prox 0.1 --participation 0.5 --partition dirichlet:1 --schedule 50000",
		"--overlap --node-rounds 2 --schedule 20000",
		"--overlap --compress int8 --schedule 20000 --link 1ms,1gbit",
		"--compress topk:0.05 --participation 0.75 --momentum 0.5 --schedule 20000",
	} {
		t.Run(flags, func(t *testing.T) {
			d := newWorkdir(t)
			d.succeed(0, "generate --rows 1000 --dim 600 --nonzeros 20 --out data.svm")
			train := "train data.svm --workers 4 --step 1e-6 --steps 4e6 --resume " + flags + " --out "
			d.succeed(2, train+"unbroken --checkpoint-every 100ms")
			d.interrupt(2, train+"run", syscall.SIGUSR1)
			d.interrupt(2, train+"run", syscall.SIGTERM)
			d.check(os.CopyFS(d.path("moved"), os.DirFS(d.path("run"))))
			d.succeed(2, train+"run")
			d.identical("run", "unbroken")
			if a, b := d.summary("run"), d.summary("unbroken"); *a.WorkerBytes != *b.WorkerBytes {
				t.Errorf("a worker sent %d bytes, and %d without a break", *a.WorkerBytes, *b.WorkerBytes)
			}
			d.succeed(0, strings.Replace(train, "--method scaffold", "", 1)+"moved")
			d.near("moved", d.weights("unbroken"), 1e-9)
		})
	}
}

func TestBytesAndTheModelledClockFollowTheirFormulas(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 2048 --dim 1023 --nonzeros 30 --out data.svm")
	// The link is so slow that the steps' time is lost beside it. It moves 125 bytes a second.
	const rounds, flagBytes, latency, bandwidth = 5, 40, 100.0, 125.0
	for flags, want := range map[string]struct{ bytes, seconds float64 }{
		"--workers 1024":                                     {8*1024 + flagBytes, 20*latency + 2*1023.0/1024*8232/bandwidth},
		"--workers 2 --compress float32":                     {4*1024 + flagBytes, latency + 4136/bandwidth},
		"--workers 2 --compress int8":                        {4*264 + flagBytes, latency + 1096/bandwidth},
		"--workers 2 --overlap":                              {8*1024 + flagBytes, latency + 8232/bandwidth},
		"--workers 8 --compress topk:0.0625":                 {12*64 + flagBytes, 3*latency + 7*808/bandwidth},
		"--workers 8 --participation 0.25 --method scaffold": {(2*8*1024 + flagBytes) / 4, 2*latency + (8232+8192)/bandwidth},
	} {
		if strings.Contains(flags, "1024") { // so many steps of latency make recursive doubling the better
			want.seconds = min(want.seconds, 10*(latency+8232/bandwidth))
		}
		out := d.succeed(0, "train data.svm --schedule 8 --rounds 5 --step 0.01 --eval-every 1 --link 100s,1kbit --out run --force "+flags)
		d.matches(out.Stdout, `modelled .* not measured`)
		s := d.summary("run")
		trace, err := rundir.ReadTrace(d.path("run"))
		d.check(err)
		if float64(*s.WorkerBytes) != rounds*want.bytes || float64(trace[2].Bytes) != 2*want.bytes || *trace[rounds].ModelledSeconds != *s.ModelledSeconds ||
			math.Abs(*s.ModelledSeconds/(rounds*want.seconds)-1) > 0.005 {
			t.Errorf("%s: %d bytes and %g seconds, where a round should have %v", flags, *s.WorkerBytes, *s.ModelledSeconds, want)
		}
	}
	sent := map[string]float64{}
	for _, form := range []string{"none", "int8"} {
		d.succeed(2, "train data.svm --schedule 8 --rounds 2000 --step 0.01 --eval-every 0 --out run --force --compress "+form)
		s := d.summary("run")
		if sent[form] = float64(*s.BytesSent); math.Abs(sent[form]/float64(*s.WorkerBytes)-1) > 0.05 || s.ModelledSeconds != nil {
			t.Errorf("%s: a rank sent %d bytes, and its one worker %d", form, *s.BytesSent, *s.WorkerBytes)
		}
	}
	if sent["int8"] > sent["none"]/7 {
		t.Errorf("the ranks sent %v", sent)
	}
}

func TestTheoryMeasuresHowTheShardsDiffer(t *testing.T) {
	d := newWorkdir(t)
	p := newPaper(d, 6, 3, 1, 600, 250, 110, 40)
	const problem = " data.svm --l2 0.01 --scale none --precision 64 --workers 4 --loss softmax "
	d.succeed(0, "train"+problem+"--tol 1e-13 --out best")
	want := 0.0
	for worker, rows := range p.shards {
		g := p.gradient(d.weights("best"), rows)
		want += p.share(worker) * floats.Dot(g, g)
	}
	measure := func(ranks int, partition string) (zeta2, random float64) {
		var advice struct{ Shards map[string]float64 }
		d.check(json.Unmarshal([]byte(d.succeed(ranks, "theory"+problem+"--json --partition "+partition).Stdout), &advice))
		return advice.Shards["zeta2"], advice.Shards["zeta2_random"]
	}
	if got, _ := measure(3, "column:qid"); !(math.Abs(got/want-1) < 1e-5) {
		t.Errorf("zeta^2 is %g, not %g", got, want)
	}
	if got, random := measure(0, "random"); !(got > random/5 && got < 5*random) {
		t.Errorf("random shards have %g, where %g is expected", got, random)
	}
	d.matches(d.succeed(0, "theory"+problem+"--partition column:qid").Stdout, `zeta\^2 +0\.\d+`, `A3 .* fails`)
}

func TestExperimentsThatMakeNoSenseAreRefusedByName(t *testing.T) {
	d := newWorkdir(t)
	d.write("data.svm", "1 1:1\n0 1:2\n")
	for flags, pattern := range map[string]string{
		"--overlap --method scaffold":               "--overlap does not go with --method scaffold",
		"--overlap --momentum 0.5":                  "--overlap does not go with --momentum",
		"--compress int8 --method scaffold":         "--compress does not go with --method scaffold",
		"--node-rounds 2 --link 1ms,1gbit":          "--node-rounds does not go with --link",
		"--schedule theory --partition dirichlet:1": "--schedule theory does not go with an uneven --partition",
		"--method newton --prox 1":                  "--prox belongs to --method sgd",
		"--method newton --overlap":                 "--overlap belongs to --method sgd",
		"--link 50us":                               "LATENCY,BANDWIDTH",
		"--link 50us,10gb":                          "gbit",
		"--compress topk:0":                         "topk:F",
		"--participation 0":                         "above 0",
		"--partition dirichlet:0":                   "ALPHA",
		"--partition column:site":                   "qid in LIBSVM",
	} {
		d.refused(d.run(0, "train data.svm "+flags), fault.BadInput, pattern)
	}
}
