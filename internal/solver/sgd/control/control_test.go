package control

import (
	"math"
	"testing"
)

func testConfig(workers int) Config {
	return Config{
		Checks: true, SteersStep: true, Stops: true, Ramp: true, Tol: 0.01,
		Workers: workers, Batch: 1, ModelSize: 100, L2: 1e-4, StepCost: 300, PassSteps: 10000,
		Data: Data{Rows: int64(10000 * workers), CheckCost: 1e6, LossCurvature: 0.25, VisitCurvature: 1, BoundedSlope: true},
	}
}

// follow shows a controller an objective that is a formula of the steps and the step
// size, until it ends the run. No search finds anything.
// It returns the last of what it saw and decided.
func follow(c *Controller, objective func(steps, step float64) float64) (Observation, Decision) {
	o := Observation{Sample: Sample{Objective: 10, Noise: 1, UnitStep: 0.1}, Baseline: 10}
	d := c.Start(o)
	for d.Action == Continue {
		o.Steps, o.RoundLength, o.Step, o.Rate = c.NextCheck, 64, d.Step, d.Step
		o.Objective = objective(float64(o.Steps), d.Step)
		d = c.Check(o)
		if d.Action == Verify {
			d = c.Verified(o, 0, 0)
		}
	}
	return o, d
}

func TestARunStopsWithinTolAndNotMuchLater(t *testing.T) {
	for _, power := range []float64{1, 2} {
		c := New(testConfig(1))
		o, d := follow(c, func(steps, _ float64) float64 { return 1 + min(5, math.Pow(1e5/steps, power)) })
		if excess := o.Objective - 1; d.Action != Finish || excess > 0.01 || excess < 0.001 || c.Step.Backoff != 1 {
			t.Errorf("an excess of 1/k^%v: action %v at an excess of %v, with a backoff of %v", power, d.Action, excess, c.Step.Backoff)
		}
	}
}

func TestATrialFindsAFloor(t *testing.T) {
	c := New(testConfig(1))
	o, d := follow(c, func(steps, step float64) float64 { return 1 + 100/steps + 4*step })
	if d.Action != Finish || o.Objective > 1.01 || c.Step.Backoff == 1 {
		t.Errorf("action %v at an objective of %v, with a backoff of %v", d.Action, o.Objective, c.Step.Backoff)
	}
}

func TestEndlessProgressStopsAtTheCap(t *testing.T) {
	o, d := follow(New(testConfig(1)), func(steps, _ float64) float64 { return math.Pow(steps, -0.1) })
	if work := 300 * float64(o.Steps); d.Action != StopAtCap || work < capWork || work > 2*capWork {
		t.Errorf("action %v after a work of %v", d.Action, work)
	}
}

func TestARunThatBlowsUpGoesBackUntilItGivesUp(t *testing.T) {
	c := New(testConfig(4))
	step := c.Start(Observation{Sample: Sample{Objective: 1, UnitStep: 0.5}}).Step
	for attempt := range mostRecoveries + 1 {
		d := c.Check(Observation{Sample: Sample{Objective: 2.5}, Steps: c.NextCheck, Step: step})
		want := Decision{Action: GoBack, Step: step / 2, ResetVelocity: true}
		if attempt == mostRecoveries {
			want = Decision{Action: GiveUp, Step: step}
		}
		if d != want || step != math.Ldexp(0.5, -attempt) {
			t.Fatalf("attempt %d: %+v, want %+v", attempt, d, want)
		}
		step = d.Step
	}
}

func TestAGivenStepAndMomentumAreLeftAlone(t *testing.T) {
	config := testConfig(4)
	config.SteersStep, config.Ramp, config.Beta = false, false, 0.3
	c := New(config)
	c.Start(Observation{Sample: Sample{Objective: 1}, Step: 7})
	d := c.Check(Observation{Sample: Sample{Objective: 3}, Steps: c.NextCheck, Step: 7, Rate: 7})
	if beta := c.EndRound(Round{Number: 1, Steps: 64, Length: 64, Rate: 7}); d != (Decision{Step: 7}) || beta != 0.3 {
		t.Errorf("%+v, and a momentum of %v", d, beta)
	}
}

func TestTheRampStopsAtItsStrideOrAtCriticalDamping(t *testing.T) {
	for rate, want := range map[float64]float64{1e-6: 1 - 1/6.0, 4: 1 - 2*math.Sqrt(1e-4*4*100)} {
		c := New(testConfig(5))
		first, last := c.EndRound(Round{Length: 100, Rate: rate}), 0.0
		for range 100 {
			last = c.EndRound(Round{Length: 100, Rate: rate})
		}
		if first != 0 || math.Abs(last-want) > 1e-12 {
			t.Errorf("at a step of %v, beta goes from %v to %v, want %v", rate, first, last, want)
		}
	}
}

func TestDriftShortensTheRounds(t *testing.T) {
	for drift, want := range map[float64]int64{0: 1024, 1: 256} {
		c := New(testConfig(4))
		c.Start(Observation{Sample: Sample{Objective: 1, UnitStep: 0.1}})
		c.Check(Observation{Sample: Sample{Objective: 0.5}, Steps: 1 << 16, RoundLength: 512, LossDrift: drift})
		if got := c.RoundLength(1 << 16); got != want {
			t.Errorf("a drift of %v gives rounds of %d, want %d", drift, got, want)
		}
	}
}

func TestAShortfallKeepsTheRunGoingWithAStepThatCanFinish(t *testing.T) {
	c := New(testConfig(1))
	o, _ := follow(c, func(steps, _ float64) float64 { return 1 + 100/steps })
	c.Step.Backoff = 1e-6
	const curvature = 1.0 / 1024
	d := c.Verified(o, 0.05, curvature)
	if want := catchUp / (curvature * float64(o.Steps)); d.Action != Continue || d.Step != want || c.Excess < 0.05 {
		t.Errorf("%+v with an excess of %v, want a step of %v", d, c.Excess, want)
	}
	d = c.Verified(o, 0.05, 1e9)
	if d.Step > 1e-6 {
		t.Errorf("a steep direction raised the step to %v", d.Step)
	}
}
