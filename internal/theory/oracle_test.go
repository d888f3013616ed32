package theory

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd"
	"localsgd/internal/theory/synthetic"
)

var lab = Lab{Comm: collective.Solo(), Threads: 2, Seed: 1, Train: sgd.Run}

func list(text string) solver.List {
	schedule, err := solver.ParseList(text)
	if err != nil {
		panic(err)
	}
	return schedule
}

func small(kind synthetic.Kind, l2 float64) *synthetic.Population {
	return synthetic.New(synthetic.Spec{
		Kind: kind, Variances: []float64{1, 0.5, 0.1}, Truth: []float64{-1, 1, -2}, Noise: 1, NoiseVariances: []float64{1, 0.5, 0.25},
		L2: l2,
	})
}

var uneven = Plan{Workers: 4, Steps: 20, Schedule: list("1,4,10,5"), Step: 0.2, Average: sgd.All}

func variations() map[string]Plan {
	plans := map[string]Plan{}
	for name, change := range map[string]func(*Plan){
		"uneven":     func(*Plan) {},
		"serial":     func(p *Plan) { p.Workers = 1 },
		"mini-batch": func(p *Plan) { p.Schedule = solver.Every(1) },
		"one-shot":   func(p *Plan) { p.Schedule = solver.OneShot() },
		"sqrt":       func(p *Plan) { p.Decay = sgd.Decay{Power: 0.5} },
		"inverse":    func(p *Plan) { p.Decay = sgd.Decay{Inverse: true, Mu: 1} },
		"batch":      func(p *Plan) { p.Batch = 3 },
		"cut tail":   func(p *Plan) { p.Steps, p.Average = 23, sgd.Tail },
		"last":       func(p *Plan) { p.Average = sgd.Last },
	} {
		plan := uneven
		change(&plan)
		plans[name] = plan
	}
	return plans
}

func TestOracleGivesTheTestVector(t *testing.T) {
	for kind, want := range map[synthetic.Kind][]float64{
		synthetic.Additive:     {1.886409987, 0.1604509097, 0.1988761571},
		synthetic.LeastSquares: {1.907497497, 0.2068957937, 0.2071344197},
	} {
		m := Oracle(small(kind, 0), uneven)
		if got := []float64{m.Consensus, m.Drift, m.Risk}; floats.Distance(got, want, math.Inf(1)) > 1e-9 {
			t.Errorf("%s: got %.10f, want %v", kind, got, want)
		}
	}
}

func TestTrainerAgreesWithTheOracle(t *testing.T) {
	for _, p := range []*synthetic.Population{small(synthetic.Additive, 0), small(synthetic.Additive, 0.3), small(synthetic.LeastSquares,
		0)} {
		for name, plan := range variations() {
			got, want := lab.Measure(p, plan, 2000), Oracle(p, plan)
			exact := []float64{want.Consensus, want.Drift, want.Local(), want.LastRisk, want.Risk, want.Gradient}
			for i, sample := range []Sample{got.Consensus, got.Drift, got.Local, got.LastRisk, got.Risk, got.Gradient} {
				if !(math.Abs(sample.Mean()-exact[i]) <= 4*sample.Error() && sample.Error() <= 0.05*exact[i]) {
					t.Errorf("%s, l2 %g, %s: moment %d is %v, want %v", p.Kind, p.L2, name, i, sample.Estimate(), exact[i])
				}
			}
		}
	}
}

func TestPlanHasTheTrainersRounds(t *testing.T) {
	for _, text := range []string{"1", "7", "100", "3x2,5", "1,4,10,5", "50,2", "4x9,1", "2x5,10,3"} {
		plan := uneven
		plan.Schedule = list(text)
		result := lab.Run(synthetic.NewProblem(lab.Comm, small(synthetic.Additive, 0), plan.Team(1)), plan.Settings())
		if got := solver.List(slices.Collect(plan.stretches())); got.String() != result.Schedule.String() {
			t.Errorf("%s: planned %v, ran %v", text, got, result.Schedule)
		}
	}
}

// The oracle leaves no room for chance, so the bounds can be held to many problems.
func TestBoundsHoldOnQuadratics(t *testing.T) {
	draws, tightest := rand.New(rand.NewPCG(1, 2)), map[string]float64{}
	for range 3000 {
		dim := 1 + draws.IntN(4)
		p := synthetic.New(synthetic.Spec{
			Kind:      []synthetic.Kind{synthetic.Additive, synthetic.LeastSquares}[draws.IntN(2)],
			Variances: synthetic.PowerLaw(dim, 2*draws.Float64()), Truth: slices.Repeat([]float64{float64(draws.IntN(3))}, dim),
			Noise: 0.1 + draws.Float64(),
		})
		c := Of(p)
		plan := Plan{
			Workers: 1 << draws.IntN(5), Batch: 1 + draws.IntN(3), Steps: 1 + draws.Int64N(300),
			Step:     c.SafeStep() * math.Exp2(1-7*draws.Float64()),
			Schedule: list([]string{"1", "2", "1,4,10,5", "30", "1000"}[draws.IntN(5)]), Average: []sgd.Average{sgd.All, sgd.Tail,
				sgd.Last}[draws.IntN(3)],
		}
		b, m := Bounds{c, plan}, Oracle(p, plan)
		for name, pair := range map[string][2]float64{
			"B1": {m.Consensus, b.B1()}, "B2": {m.Local(), b.B2()}, "B3": {m.Consensus, b.B3()}, "B4": {m.Local(), b.B4()},
			"B5": {m.Local(), b.B5()}, "B7": {m.Risk, b.Risk()},
		} {
			if !(pair[0] <= pair[1]*rounding) {
				t.Fatalf("%s: %v exceeds %v for %+v on %+v", name, pair[0], pair[1], plan, p.Spec)
			}
			tightest[name] = max(tightest[name], pair[0]/pair[1])
		}
	}
	for name, ratio := range tightest {
		if ratio < 0.2 {
			t.Errorf("%s was never nearer than %v, so it was hardly tested", name, ratio)
		}
	}
}

func TestBoundsHoldInRuns(t *testing.T) {
	for _, p := range []*synthetic.Population{small(synthetic.Logistic, 0.1), small(synthetic.Logistic, 0), small(synthetic.LeastSquares,
		0.1), small(synthetic.Additive, 0)} {
		for _, n := range []int64{1, 10, 200} {
			plan := Plan{Workers: 4, Steps: 200, Schedule: solver.Every(n), Step: Of(p).SafeStep(), Average: sgd.Tail}
			b, m, parts := Bounds{Of(p), plan}, lab.Measure(p, plan, 30), lab.Decompose(p, plan, 30)
			check := func(name string, sample Sample, bound float64) {
				if math.IsInf(bound, 0) || !(sample.Mean() <= bound) {
					t.Errorf("%s, l2 %g, N = %d: %s is %v, and the runs give %v", p.Kind, p.L2, n, name, bound, sample.Estimate())
				}
			}
			if n == 1 {
				check("B1", m.Consensus, b.B1())
			}
			check("B2", m.Local, b.B2())
			check("B6", parts.Error, b.B6())
			check("B7", parts.PreRisk, b.B7())
			check("B7 for the tail", m.Risk, b.Risk())
		}
	}
}

// The values are the formulas of docs/local-sgd.md, with the sums written out.
func TestBoundsAreTheFormulas(t *testing.T) {
	c := &Constants{L: 2, Mu: 0.5, Convexity: 0.5, Largest: 1, Noise: 3, NoiseAnywhere: 4, Distance: 2}
	b := Bounds{c, Plan{Workers: 4, Steps: 8, Schedule: solver.Every(3), Step: 0.1}}
	rho := func(j float64) float64 { return math.Pow(0.95, j) }
	small := func(j, q float64) float64 { return 4*rho(j) + 2*3*0.1*(1-rho(j))/(0.5*q) }
	mean := 0.0
	for j := range 8 {
		mean += small(float64(j), 1) / 8
	}
	got := []float64{b.B2(), b.B3(), b.B4(), b.B5(), b.B7()}
	c.M = 0.7
	miniBatch, oneShot := b.Rates()
	got = append(got, b.B6(), float64(miniBatch.Bias), float64(miniBatch.Variance), float64(oneShot.Variance))
	b.Plan.Schedule = solver.Every(1)
	got = append(got, b.B1(), b.B7())
	q1, q2 := 0.8+4/0.4, 0.49*32*0.01*3/0.25
	want := []float64{
		small(8, 1), 4*rho(8) + 0.8*(1-rho(8))/4, 4*rho(8) + 0.8*((1-rho(6))/4+1-rho(2)), 4*rho(8) + 0.4, 5 + 0.6,
		(2+math.Sqrt(small(8, 1)))/0.8 + (math.Sqrt(3)+2*math.Sqrt(mean))/math.Sqrt(32) + 0.35*mean,
		4 / 0.64 * (1 + 0.49*16 + 0.2), 3.0 / 32 * (1 + q1/4 + q2/16), 3.0 / 32 * (1 + q1 + q2), small(8, 4), 5 + 0.15,
	}
	if !floats.EqualApprox(got, want, 1e-12) {
		t.Errorf("got %v, want %v", got, want)
	}
	b.Step = 0.26
	if all := fmt.Sprint(b.B1(), b.B2(), b.B3(), b.B6(), b.B7()); all != "+Inf +Inf +Inf +Inf +Inf" {
		t.Errorf("above the safe step the bounds are %s", all)
	}
}

func TestDecompositionCloses(t *testing.T) {
	for _, p := range []*synthetic.Population{small(synthetic.Logistic, 0.02), small(synthetic.LeastSquares, 0)} {
		for name, plan := range variations() {
			plan.Steps = 1500
			parts := lab.Decompose(p, plan, 2)
			if mismatch := slices.Max(parts.Mismatch); !(mismatch < 1e-10) || parts.Initial.Mean() < 1e-5 || parts.Noise.Mean() < 1e-5 {
				t.Errorf("%s, %s: %+v", p.Kind, name, parts)
			}
			if vanishes := parts.Residual.Mean() < 1e-14; vanishes != Of(p).Quadratic() {
				t.Errorf("%s, %s: the residual is %v", p.Kind, name, parts.Residual)
			}
		}
	}
}

func TestScheduleFollowsTheTheorem(t *testing.T) {
	run := func(p *synthetic.Population, plan Plan) solver.List {
		settings := plan.Settings()
		settings.Schedule = Of(p).Schedule(plan.Workers)
		return lab.Run(synthetic.NewProblem(lab.Comm, p, plan.Team(1)), settings).Schedule
	}
	quadratic, plan := small(synthetic.LeastSquares, 0), Plan{Workers: 4, Steps: 20_100, Step: 0.01, Average: sgd.Tail}
	if got := run(quadratic, plan).String(); got != "250x80,100" {
		t.Errorf("with mu = 0.1 the rounds are %s", got)
	}
	if theorem := Of(quadratic).Advise(plan).Theorem; *theorem != (Theorem{theorem.Threshold, 250, 250, 81, 20_019}) {
		t.Errorf("the advice is %+v", theorem)
	}

	logistic := synthetic.New(synthetic.Spec{Kind: synthetic.Logistic, Variances: []float64{1, 1}, Truth: []float64{2, 2}, L2: 0.02})
	c, rounds := Of(logistic), run(logistic, plan)
	first, last := int64(1/(0.04*c.M*c.Distance)), int64(1/(0.04*c.Mu))
	if rounds[0].Steps != first || rounds[len(rounds)-2].Steps != last || last < 1+first {
		t.Errorf("the rounds are %v, and should lengthen from %d to %d", rounds, first, last)
	}
	plan.Schedule = rounds
	ran, _, _ := plan.Rounds()
	if forecast := c.Advise(plan).Theorem.Rounds; forecast < ran*9/10 || forecast > ran*3/2 {
		t.Errorf("%d rounds were forecast, and %d run", forecast, ran)
	}

	plan.Decay = sgd.Decay{Power: 0.5}
	rounds = run(quadratic, plan)
	if rounds[1].Steps != int64(250*math.Sqrt(251)) {
		t.Errorf("with a decaying step the rounds are %v", rounds)
	}
}
