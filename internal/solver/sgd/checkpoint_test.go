package sgd

import (
	"path/filepath"
	"slices"
	"testing"

	"localsgd/collective"
	"localsgd/internal/data/load"
	"localsgd/internal/objective/loss"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd/round"
)

// Stops lie closer together than checks, so every state of the controller is saved.
func TestAnAutomaticRunResumesFromEveryState(t *testing.T) {
	for name, c := range map[string]struct {
		rows    rowSet
		loss    string
		workers int
	}{
		"one worker":   {draw(300, 20, flatten, noisySign(0, 0)), loss.Logistic, 1},
		"many workers": {draw(3000, 5, nil, noisySign(0.5, 0)), loss.Logistic, 32},
		"an exact fit": {draw(100, 3, nil, noisyValue(0)), loss.Squared, 32},
	} {
		data := c.rows.load(t, load.Options{Workers: c.workers})
		want := runAutomatic(t, data, c.loss, 0.01)
		checkpoints := &solver.Checkpoints{Path: filepath.Join(t.TempDir(), "state.zip"), Resume: true}
		got, stops := &solver.Result{}, int64(0)
		for ; got.Status != solver.Completed; stops++ {
			problem, settings := automatic(data, c.loss, 0.01)
			settings.Checkpoints, settings.Monitor = checkpoints, &solver.Monitor{}
			problem.workers[0] = stopper{problem.workers[0], settings.Monitor, got.Steps + 100 + got.Steps/8}
			var err error
			got, err = Run(collective.Solo(), problem, settings)
			if err != nil || got.Status == solver.Diverged {
				t.Fatalf("%s, after %d stops: %v", name, stops, err)
			}
		}
		if !slices.Equal(got.Model, want.Model) || got.Steps != want.Steps || stops < 15 {
			t.Errorf("%s: after %d stops, %d steps and %v; unbroken, %d and %v", name, stops, got.Steps, got.Model, want.Steps, want.Model)
		}
	}
}

// stopper asks for a stop once its worker has come so far.
type stopper struct {
	round.Worker
	monitor *solver.Monitor
	at      int64
}

func (s stopper) Advance(done int64, rates []float64) {
	s.Worker.Advance(done, rates)
	if done >= s.at {
		s.monitor.Stop()
	}
}

func TestAutomaticRoundsStayShortWhenRoundsAreCounted(t *testing.T) {
	for _, workers := range []int{1, 3} {
		problem, settings := automatic(draw(300, 5, nil, noisySign(0.5, 0)).load(t, load.Options{Workers: workers}), loss.Logistic,
			0.01)
		settings.Rounds = 500
		if result := mustRun(t, problem, settings); result.Rounds != 500 || result.Steps > 500*300 {
			t.Errorf("P = %d: %d steps in %d rounds", workers, result.Steps, result.Rounds)
		}
	}
}
