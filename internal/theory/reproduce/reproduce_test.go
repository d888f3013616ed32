package reproduce

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd"
	"localsgd/internal/solver/sgd/round"
	"localsgd/internal/theory"
)

func run(trainer theory.Trainer, effort float64, name string) *Results {
	results := NewResults(1)
	at := slices.IndexFunc(Experiments, func(e Experiment) bool { return e.Name == name })
	results.Run(Experiments[at], theory.Lab{Comm: collective.Solo(), Threads: 2, Seed: 1, Train: trainer}, effort)
	return results
}

// testEffort takes fewer runs than the command. The seed is fixed, so a pass repeats.
const testEffort = 0.25

func TestEveryClaimHolds(t *testing.T) {
	for _, e := range Experiments {
		t.Run(e.Name, func(t *testing.T) {
			results := run(sgd.Run, testEffort, e.Name)
			if len(results.Claims) == 0 {
				t.Error("it claims nothing")
			}
			for _, claim := range results.Claims {
				if !claim.Holds {
					t.Errorf("%s: %+v", claim.Statement, claim.closest())
				}
			}
			if err := results.Page().Save(t.TempDir()); err != nil {
				t.Error(err)
			}
		})
	}
}

// tampered is a problem whose workers have been changed.
type tampered struct {
	sgd.Problem
	workers []round.Worker
}

func (p tampered) Workers() []round.Worker { return p.workers }

func withWorkers(change func(round.Worker) round.Worker) theory.Trainer {
	return func(comm collective.Comm, problem sgd.Problem, settings sgd.Settings) (*solver.Result, error) {
		broken := tampered{Problem: problem}
		for _, worker := range problem.Workers() {
			broken.workers = append(broken.workers, change(worker))
		}
		return sgd.Run(comm, broken, settings)
	}
}

func withSettings(change func(*sgd.Settings)) theory.Trainer {
	return func(comm collective.Comm, problem sgd.Problem, settings sgd.Settings) (*solver.Result, error) {
		change(&settings)
		return sgd.Run(comm, problem, settings)
	}
}

type deaf struct{ round.Worker }

func (deaf) SetModel([]float64) float64 { return 0 }

// forgetful draws the same samples in every round.
type forgetful struct{ round.Worker }

func (w forgetful) Advance(_ int64, rates []float64) { w.Worker.Advance(0, rates) }

// leaky loses a millionth of the consensus, which no statistic could see.
type leaky struct{ round.Worker }

func (w leaky) SetModel(model []float64) float64 {
	return w.Worker.SetModel(floats.ScaleTo(make([]float64, len(model)), 1-1e-6, model))
}

// The same experiment, at the same effort, holds in [TestEveryClaimHolds].
func TestBrokenTrainersFail(t *testing.T) {
	for name, trainer := range map[string]theory.Trainer{
		"steps a tenth too long": withSettings(func(s *sgd.Settings) { s.Step *= 1.1 }),
		"no decay":               withSettings(func(s *sgd.Settings) { s.Decay = sgd.Decay{} }),
		"the wrong average":      withSettings(func(s *sgd.Settings) { s.Average = sgd.All }),
		"the wrong schedule":     withSettings(func(s *sgd.Settings) { s.Schedule = solver.Every(3) }),
		"hidden momentum":        withSettings(func(s *sgd.Settings) { s.Momentum = 0.2 }),
		"divergence":             withSettings(func(s *sgd.Settings) { s.Step *= 100 }),
		"no averaging":           withWorkers(func(w round.Worker) round.Worker { return deaf{w} }),
		"repeated samples":       withWorkers(func(w round.Worker) round.Worker { return forgetful{w} }),
	} {
		t.Run(name, func(t *testing.T) {
			results := run(trainer, testEffort, "oracle")
			if results.Failed() != len(results.Claims) {
				t.Errorf("only %d of %d claims fail", results.Failed(), len(results.Claims))
			}
			if err := results.Page().Save(t.TempDir()); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestNoClaimSurvivesDivergence(t *testing.T) {
	diverge := func(collective.Comm, sgd.Problem, sgd.Settings) (*solver.Result, error) {
		return &solver.Result{Status: solver.Diverged}, nil
	}
	for _, e := range Experiments {
		results := run(diverge, 0, e.Name)
		if results.Failed() != len(results.Claims) {
			t.Errorf("%s: only %d of %d claims fail", e.Name, results.Failed(), len(results.Claims))
		}
		if err := results.Page().Save(t.TempDir()); err != nil {
			t.Error(err)
		}
	}
}

func TestTheDecompositionSeesALeak(t *testing.T) {
	for leaks, trainer := range map[bool]theory.Trainer{false: sgd.Run,
		true: withWorkers(func(w round.Worker) round.Worker { return leaky{w} })} {
		brief := func(comm collective.Comm, problem sgd.Problem, settings sgd.Settings) (*solver.Result, error) {
			settings.Steps = 50
			return trainer(comm, problem, settings)
		}
		if closes := run(brief, 0, "E6").Claims[0]; closes.Holds == leaks {
			t.Errorf("with a leak: %v; %s: %+v", leaks, closes.Statement, closes.closest())
		}
	}
}

func TestVerdicts(t *testing.T) {
	steady, wild, diverged := theory.Sample{0.9, 1, 1.1}, theory.Sample{1, 1, 1e6}, theory.Sample{1, math.NaN()}
	for i, c := range []struct {
		check func(*Claim)
		holds bool
	}{
		{func(c *Claim) { c.equal("", steady, 1.2) }, true},
		{func(c *Claim) { c.equal("", steady, 1.3) }, false},
		{func(c *Claim) { c.equal("", wild, 1) }, false},
		{func(c *Claim) { c.equal("", diverged, 1) }, false},
		{func(c *Claim) { c.below("", steady, 1.01) }, true},
		{func(c *Claim) { c.below("", steady, math.Inf(1)) }, false},
		{func(c *Claim) { c.below("", steady, 0.99); c.below("", steady, 2) }, false},
		{func(c *Claim) { c.above("", steady, 0.99) }, true},
		{func(c *Claim) { c.above("", scaled(steady, -1), 0.99) }, false},
		{func(c *Claim) { c.vanishes("", theory.Sample{-1e-9, 1e-9}) }, false},
		{func(c *Claim) { c.vanishes("", theory.Sample{0, math.NaN()}) }, false},
	} {
		var claim Claim
		c.check(&claim)
		if claim.Holds != c.holds {
			t.Errorf("case %d: %+v", i, claim)
		}
	}
}
