package sgd

import (
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"localsgd/collective"
	"localsgd/internal/data/load"
	"localsgd/internal/objective/loss"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd/federated"
	"localsgd/internal/solver/sgd/round"
	"localsgd/internal/sys/random"
)

func sharing(data *load.Data, workers int, method round.Method) *DataProblem {
	return NewDataProblem(collective.Solo(), data, DataOptions{
		Loss: loss.New(loss.Logistic, loss.Options{}), L2: testL2, Intercept: true, Sampling: Replace, Seed: 1,
		Shared: data.Shards[0], SharedWorkers: workers, LocalMethod: method,
	})
}

// Short rounds are stopped between them, and long ones in the middle.
func TestEachMethodResumesWithinAndBetweenRounds(t *testing.T) {
	data := draw(200, 6, nil, noisySign(0.5, 0)).load(t, load.Options{Workers: 1})
	for _, length := range []int64{7, 2500} {
		for name, method := range map[string]func() round.Method{
			"plain":       func() round.Method { return nil },
			"scaffold":    func() round.Method { return federated.Scaffold(0.1) },
			"minibatch":   federated.Minibatch,
			"accelerated": federated.AcceleratedMinibatch,
			"fedac":       func() round.Method { return federated.FedAc(length) },
			"proxskip":    func() round.Method { return federated.ProxSkip(length) },
		} {
			settings := Settings{Schedule: solver.Every(length), Step: 0.01, Steps: 9000, Average: Tail}
			switch name {
			case "plain":
				settings.ServerStep = 1.2
			case "proxskip":
				settings.Schedule = federated.RandomRounds(length, 1)
			}
			want, got, stops := mustRun(t, sharing(data, 3, method()), settings), &solver.Result{}, int64(0)
			settings.Checkpoints = &solver.Checkpoints{Path: filepath.Join(t.TempDir(), "state.zip"), Resume: true}
			for ; got.Status != solver.Completed; stops++ {
				problem := sharing(data, 3, method())
				settings.Monitor = &solver.Monitor{}
				problem.Workers()[0] = stopper{problem.Workers()[0], settings.Monitor, 1000 * (stops + 1)}
				var err error
				if got, err = Run(collective.Solo(), problem, settings); err != nil || got.Status == solver.Diverged {
					t.Fatalf("%s, after %d stops: %v", name, stops, err)
				}
			}
			if !slices.Equal(got.Model, want.Model) || stops < 4 {
				t.Errorf("%s, N = %d: %v after %d stops, and unbroken %v", name, length, got.Model, stops, want.Model)
			}
		}
	}
}

func TestBetweenRoundsTheSharedModelIsSavedOnce(t *testing.T) {
	const workers, features = 100, 1000
	data := draw(20, features, nil, noisySign(0.5, 0)).load(t, load.Options{Workers: 1})
	for average, models := range map[Average]int64{Last: 5, All: 5 + workers} {
		path, problem := filepath.Join(t.TempDir(), "state.zip"), sharing(data, workers, nil)
		settings := Settings{
			Schedule: solver.Every(2), Step: 1e-4, Steps: 100, Average: average,
			Monitor: &solver.Monitor{}, Checkpoints: &solver.Checkpoints{Path: path},
		}
		problem.Workers()[0] = stopper{problem.Workers()[0], settings.Monitor, 10}
		if _, err := Run(collective.Solo(), problem, settings); err != nil {
			t.Fatal(err)
		}
		if file, err := os.Stat(path); err != nil || file.Size() > models*8*features {
			t.Errorf("--average %s: the checkpoint is larger than %d models: %+v, %v", average, models, file, err)
		}
	}
}

func TestASharedWorkerHoldsNothingOfTheRowsSize(t *testing.T) {
	allocated := func(rows int) (perWorker float64) {
		data := draw(rows, 3, nil, noisySign(0.5, 0)).load(t, load.Options{Workers: 1})
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		mustRun(t, sharing(data, 1000, nil), Settings{Schedule: solver.Every(2), Steps: 4, Average: Last})
		runtime.ReadMemStats(&after)
		return float64(after.TotalAlloc-before.TotalAlloc) / 1000
	}
	if few, many := allocated(100), allocated(20000); many > few+1000 {
		t.Errorf("a worker takes %.0f bytes on 100 rows, and %.0f on 20,000", few, many)
	}
}

func TestPermuteGivesEveryOrderAlike(t *testing.T) {
	for _, n := range []uint64{1, 2, 5, 16, 17} {
		const keys = 4000
		first := make([]float64, n)
		for key := range uint64(keys) {
			seen := map[uint64]bool{}
			for i := range n {
				seen[permute(i, n, random.Keyed(key))] = true
			}
			if first[permute(0, n, random.Keyed(key))]++; uint64(len(seen)) != n {
				t.Fatalf("%d things go to %d places", n, len(seen))
			}
		}
		for _, count := range first {
			if mean := keys / float64(n); math.Abs(count-mean) > 4*math.Sqrt(mean) {
				t.Errorf("the first of %d things goes to each place %v times", n, first)
			}
		}
	}
}

func TestProxSkipEndsARoundAfterEachStepWithOneChance(t *testing.T) {
	const rounds = 20000
	for _, length := range []int64{1, 2, 30} {
		var steps, single float64
		for number := range int64(rounds) {
			n := federated.RandomRounds(length, 1).Next(solver.Progress{Rounds: number})
			steps, single = steps+float64(n), single+one(n == 1)
		}
		if n := float64(length); math.Abs(steps/rounds/n-1) > 0.03 || math.Abs(single/rounds*n-1) > 0.15 {
			t.Errorf("N = %d: rounds have %g steps, and %g of them one", length, steps/rounds, single/rounds)
		}
	}
}
