package bench

import (
	"math"
	"slices"
	"strings"
	"testing"

	"localsgd/bench/benchfile"
	"localsgd/collective"
	"localsgd/internal/objective/loss"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd"
	"localsgd/internal/sys/fault"
	"localsgd/kernels"
	"localsgd/kernels/rows"
)

var small = benchfile.Shape{Rows: 600, Features: 12, Nonzeros: 12}

func problemOf(t *testing.T, shape benchfile.Shape, workers int) *sgd.DataProblem {
	t.Helper()
	data, err := Generate(collective.Solo(), shape, rows.Float32, workers, 100)
	if err != nil {
		t.Fatal(err)
	}
	return sgd.NewDataProblem(collective.Solo(), data, sgd.DataOptions{Loss: loss.New(loss.Logistic,
		loss.Options{}), L2: 1e-3, Intercept: true, Sampling: sgd.Shuffle})
}

func TestGeneratedRowsAreTheSameHoweverTheyAreShared(t *testing.T) {
	for _, shape := range []benchfile.Shape{small, {Rows: 600, Features: 1000, Nonzeros: 7}} {
		model := make([]float64, shape.Features+1)
		for i := range model {
			model[i] = math.Sin(float64(i))
		}
		one, seven := problemOf(t, shape, 1).Evaluate(model), problemOf(t, shape, 7).Evaluate(model)
		if math.Abs(one.Objective-seven.Objective) > 1e-12 || one.Test.Loss != seven.Test.Loss {
			t.Errorf("%v: objective %v with one worker and %v with seven", shape, one.Objective, seven.Objective)
		}
	}
}

func TestImpossibleTablesAreRefused(t *testing.T) {
	_, tooLarge := Kernels([]benchfile.Shape{small, {Rows: 1e9, Features: 1e6, Nonzeros: 1e6}}, rows.Float32, 1)
	_, tooSmall := Generate(collective.Solo(), small, rows.Float32, 601, 0)
	for want, err := range map[string]error{"not enough memory": tooLarge, "too few": tooSmall} {
		if fault.Code(err) != fault.BadInput || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// The benchmark trains the same workers many times, and probes them in between.
func TestEachRunOfABenchmarkIsTheOneThatAFreshTrainerMakes(t *testing.T) {
	plan := benchfile.Plan{Steps: 3000, LocalSteps: []int64{1, 64, 5000}}
	for _, average := range []sgd.Average{sgd.Tail, sgd.All} {
		settings := sgd.Settings{Average: average}
		size, err := Scaling(collective.Solo(), problemOf(t, small, 3), settings, plan, benchfile.Objective, 1)
		if err != nil {
			t.Fatal(err)
		}
		if !size.Oversubscribed {
			t.Error("three workers on one rank are not marked")
		}
		for i, run := range size.Runs {
			settings.Steps, settings.Schedule = 1000, solver.Every(plan.LocalSteps[i])
			fresh, err := sgd.Run(collective.Solo(), problemOf(t, small, 3), settings)
			if err != nil {
				t.Fatal(err)
			}
			if got := run.Curve[len(run.Curve)-1].Quality; math.Abs(got-fresh.Final.Objective) > 1e-12 ||
				got > 0.65 || run.Rounds != fresh.Rounds {
				t.Errorf("%s, N = %d: objective %v in %d rounds, want %v in %d",
					average, run.LocalSteps, got, run.Rounds, fresh.Final.Objective, fresh.Rounds)
			}
			parts := run.Split.Compute.Mean + run.Split.Waiting.Mean + run.Split.Communication.Mean + run.Split.Averaging.Mean
			if !(math.Abs(parts/run.Seconds.Median-1) < 1e-9) {
				t.Errorf("N = %d: the parts make %v s of %v s", run.LocalSteps, parts, run.Seconds.Median)
			}
		}
	}
}

func TestADivergedRunIsNotTimed(t *testing.T) {
	size, err := Scaling(collective.Solo(), problemOf(t, small, 1), sgd.Settings{Step: 1e6, Average: sgd.Tail},
		benchfile.Plan{Steps: 100, LocalSteps: []int64{10}}, benchfile.Objective, 1)
	if err != nil {
		t.Fatal(err)
	}
	if run := size.Runs[0]; run.Status != solver.Diverged || run.Seconds != (benchfile.Sample{}) {
		t.Errorf("got %+v", run)
	}
}

// otherRank is a job whose other rank brings fixed values to a maximum.
type otherRank struct {
	collective.Comm
	values []float64
}

func (o otherRank) Allreduce(values []float64, _ collective.Op) {
	for i, value := range o.values {
		values[i] = max(values[i], value)
	}
}

func TestWaitingIsTheTimeUntilTheSlowestRankArrives(t *testing.T) {
	// This rank is 4 s early, then late, then earlier than the time it spent inside.
	clock := &roundClock{Comm: otherRank{values: []float64{5, 1, 9}}, outside: []float64{1, 3, 1}, inside: []float64{6, 2, 2}}
	if got, want := clock.waitingShare(), (4.0+0+2)/10; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAllTiersAreTimedOnTheSameWork(t *testing.T) {
	result, err := Kernels([]benchfile.Shape{
		small, {Rows: 600, Features: 200, Nonzeros: 9},
		{Rows: 600, Features: 12, Nonzeros: 12, Values: benchfile.Bytes}, {Rows: 600, Features: 200, Nonzeros: 9, Values: benchfile.Ones},
	}, rows.Float32, 2)
	if err != nil {
		t.Fatal(err)
	}
	for _, table := range result.Tables {
		hasBLAS := slices.ContainsFunc(table.Tiers, func(tier benchfile.KernelTier) bool { return tier.Tier == "blas" })
		if hasBLAS == table.Sparse() || table.Tiers[len(table.Tiers)-1].Tier != string(kernels.Fastest()) {
			t.Errorf("%v has the tiers %v", table.Shape, table.Tiers)
		}
		for _, tier := range table.Tiers {
			if math.Abs(tier.Loss-table.Tiers[0].Loss) > 1e-9 || !(tier.Loss < math.Ln2) && table.Values == "" || !(tier.Step.Min > 0) {
				t.Errorf("%v: %+v, and the first tier reached %v", table.Shape, tier, table.Tiers[0].Loss)
			}
		}
	}
}
