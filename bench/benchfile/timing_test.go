package benchfile

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"localsgd/internal/solver"
	"localsgd/internal/sys/fault"
)

func exactly(value float64) Sample { return Sample{value, value, value} }

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) <= 1e-9*math.Abs(want)) {
		t.Errorf("%s is %g, want %g", what, got, want)
	}
}

func TestSummarise(t *testing.T) {
	if got := Summarise([]float64{9, 1, 2}); got != (Sample{2, 1, 9}) {
		t.Errorf("three values: %v", got)
	}
	if got := Summarise([]float64{9, 1, 2, 4}); got != (Sample{3, 1, 9}) {
		t.Errorf("four values: %v", got)
	}
}

// plainLink takes as long for an Allreduce after a pause as for one of many.
var plainLink = Costs{Ranks: 2, Bytes: 8000, Step: exactly(1), Restart: exactly(3),
	Latency: exactly(10), Rested: exactly(50), Sustained: exactly(50)}

func TestOnAPlainLinkTheCostsAdd(t *testing.T) {
	near(t, "ten rounds", plainLink.Predict(2, 1000, 100), 1000+10*(3+50))
	near(t, "a last round that is cut", plainLink.Predict(2, 1001, 100), 1001+11*(3+50))
	near(t, "one shot", plainLink.Predict(2, 1000, 4096), 1000+3+50)
	near(t, "one rank", plainLink.Predict(1, 1000, 100), 1000+10*3)
	near(t, "4,096 ranks", plainLink.Predict(4096, 1, 1), 1+3+12*10+40*2*4095.0/4096)
	near(t, "5 ranks", plainLink.Predict(5, 1, 1), 1+3+3*10+40*2*4.0/5)
	near(t, "bandwidth", plainLink.Bandwidth(), 8000.0/50)
}

// The reference follows the tokens of a bucket like tc's tbf, message by message.
func TestTheModelFollowsATokenBucket(t *testing.T) {
	const rate, burst, latency, step, steps = 125e6, 64e3, 12e-6, 200e-9, 1 << 20
	for _, bytes := range []float64{8e3, 200e3} {
		// A message that finds too few tokens waits for the rest.
		rested := latency + max(0, bytes-burst)/rate
		costs := Costs{Ranks: 2, Step: exactly(step), Latency: exactly(latency), Rested: exactly(rested), Sustained: exactly(bytes / rate)}
		for _, n := range []int64{1, 16, 256, 4096} {
			now, tokens := 0.0, burst
			for range steps / n {
				pause := float64(n)*step + latency
				tokens = min(burst, tokens+pause*rate)
				now, tokens = now+pause+max(0, bytes-tokens)/rate, max(0, tokens-bytes)
			}
			if got := costs.Predict(2, steps, n); math.Abs(got/now-1) > 0.005 {
				t.Errorf("%g bytes, N = %d: predicted %g s, and the bucket takes %g s", bytes, n, got, now)
			}
		}
	}
}

func TestStepsForAShareOfTheTime(t *testing.T) {
	bursty := plainLink
	bursty.Rested, bursty.Sustained = exactly(12), exactly(100)
	for _, costs := range []Costs{plainLink, bursty} {
		for _, share := range []float64{0.5, 0.9} {
			n := int64(math.Round(costs.StepsFor(2, share)))
			near(t, "the steps' share", float64(n)/costs.Predict(2, n, n), share)
		}
	}
}

func measured(n, steps int64, seconds float64, curve ...Reading) Run {
	return Run{
		LocalSteps: n, Steps: steps, Status: solver.Completed, Seconds: exactly(seconds),
		Curve: curve, Final: solver.Evaluation{Objective: curve[len(curve)-1].Quality},
	}
}

func threeSizes() *Scaling {
	return &Scaling{Plan: Plan{Steps: 800, LocalSteps: []int64{1, 100}}, Sizes: []Size{
		{Workers: 1, Job: Job{Ranks: 1}, Quality: Objective, Costs: Costs{Ranks: 1, Step: exactly(1)}, Runs: []Run{
			measured(1, 800, 3200, Reading{800, 1}),
			measured(100, 800, 800, Reading{100, 1}, Reading{200, 4}, Reading{600, 2}, Reading{800, 1}),
		}},
		{Workers: 2, Job: Job{Ranks: 2}, Quality: Objective, Costs: plainLink, Runs: []Run{
			{LocalSteps: 1, Steps: 400, Status: solver.Diverged},
			measured(100, 400, 500, Reading{400, 2}),
		}},
		{Workers: 8, Job: Job{Ranks: 2, Oversubscribed: true}, Quality: Objective, Runs: []Run{
			measured(1, 100, 1, Reading{100, 5}), measured(100, 100, 1, Reading{100, 6}),
		}},
	}}
}

func TestDerive(t *testing.T) {
	s := threeSizes()
	s.Derive(3)
	one, two, emulated := s.Sizes[0].Runs, s.Sizes[1].Runs, s.Sizes[2].Runs
	near(t, "speed-up of the slower single worker", *one[0].SpeedUp, 0.25)
	near(t, "speed-up of two", *two[1].SpeedUp, 1.6)
	near(t, "efficiency of two", *two[1].Efficiency, 0.8)
	near(t, "time to a target that was once passed and lost", *one[1].SecondsToTarget, 400)
	near(t, "prediction", *two[1].Predicted, 400+4*53)
	if two[0].Predicted != nil || emulated[0].SpeedUp != nil || emulated[0].SecondsToTarget != nil {
		t.Error("a diverged run has a prediction, or an emulated one a speed-up or a target that it never reached")
	}
	if last := s.Projection[len(s.Projection)-1]; last.Ranks != 4096 || last.Seconds != plainLink.Predict(4096, 1, 100) {
		t.Errorf("the projection ends with %+v", last)
	}
	s.Derive(0)
	near(t, "the automatic target", s.Target, 5.05)

	s.Weak = true
	s.Derive(0)
	near(t, "weak speed-up", *two[1].SpeedUp, 2*800.0/500)
}

func TestPredictionsIgnoreTheMeasuredTimes(t *testing.T) {
	a, b := threeSizes(), threeSizes()
	b.Sizes[1].Runs[1].Seconds = exactly(1e6)
	a.Derive(0)
	b.Derive(0)
	near(t, "prediction", *b.Sizes[1].Runs[1].Predicted, *a.Sizes[1].Runs[1].Predicted)
	near(t, "projection", b.Projection[5].Seconds, a.Projection[5].Seconds)
}

func TestVersion1IsReadWhole(t *testing.T) {
	for _, name := range []string{"kernels", "allreduce", "strong", "weak"} {
		dir := filepath.Join("testdata", "v1", name)
		results, err := Read(dir)
		if err != nil {
			t.Fatal(err)
		}
		var again strings.Builder
		if err := results.Write(&again); err != nil {
			t.Fatal(err)
		}
		if stored, _ := os.ReadFile(filepath.Join(dir, File)); results.Benchmark != name || again.String() != string(stored) {
			t.Errorf("%s was read as %s", dir, &again)
		}
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		`{"format": 2, "scaling": "new"}`: "format 2",
		`{"format": 1, "sca`:              "corrupt",
		`{"benchmarks": []}`:              "not the results",
		`{"format": 1, "scaling": {"local_steps": [1], "sizes": [{}]}}`: "not the results",
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, File), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
		if _, err := Read(dir); fault.Code(err) != fault.BadInput || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestAnAllocationIsMeasuredWhereItCanBe(t *testing.T) {
	s := threeSizes()
	s.Proofs = []Proof{
		{Workers: 2, Rows: 100, Seconds: new(exactly(1800)), Predicted: new(900.0)}, {Workers: 4},
		{Workers: 8, Rows: 200, Predicted: new(1800.0), RankBytes: 5},
	}
	s.Derive(0)
	want := []Request{
		{Ranks: 2, Seconds: 1800, Efficiency: 1, CoreHours: 1},
		{Ranks: 8, Seconds: 1800, Modelled: true, Efficiency: 0.5, CoreHours: 4, RankBytes: 5},
	}
	if !slices.Equal(s.Allocation, want) {
		t.Errorf("got %+v", s.Allocation)
	}
	s.GivenLink = "1s,8bit"
	if s.Derive(0); !s.Allocation[0].Modelled || s.Allocation[1].Efficiency != 0.25 {
		t.Errorf("with a given link: %+v", s.Allocation)
	}
}

func TestWithoutProofsAnAllocationIsForLocalSGD(t *testing.T) {
	run := Run{LocalSteps: 10, Steps: 100, Status: solver.Completed, Seconds: exactly(8), Curve: []Reading{{0, 3}, {100, 1}}}
	costs := Costs{Ranks: 2, Bytes: 4, Step: exactly(0.1), Restart: exactly(0.5)}
	s := Scaling{Plan: Plan{Steps: 200, LocalSteps: []int64{10}},
		Sizes: []Size{{Workers: 2, Job: Job{Ranks: 2}, Costs: costs, Runs: []Run{run}}}}
	s.Derive(2)
	near(t, "half of the measured run", s.Allocation[0].Seconds, 4)
	s.GivenLink = "1s,8bit"
	s.Derive(2)
	near(t, "50 steps, and 5 rounds with a message of 4 bytes", s.Allocation[0].Seconds, 5+5*(0.5+1+4))
}
