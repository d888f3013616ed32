package control

// The checks.
const (
	// A check reads sampleRowsTimesTol/tol rows, and at least leastSampleRows a worker.
	sampleRowsTimesTol, leastSampleRows = 1500, 64
	// The first check comes after firstCheck steps, or twice as many until it costs
	// at most firstCheckCost times as much as they do.
	firstCheck, firstCheckCost = 8 * shortestRound, 16
	// Checks lie at most a doubling of the steps apart, and at least 1/checksInADoubling of one.
	checksInADoubling = 4
	// exactFit is the share of the zero model's objective below which decreases are
	// no longer relative. Where the rows can be fitted exactly, "within 1%" would never come.
	exactFit = 1e-9
	// Tiny keeps 0/0 out of the rules, where a model fits its rows exactly.
	Tiny = 1e-300
)

// The step.
const (
	// The jump is jumpPerRoot times the root of the progress, and at most largestJump.
	// A quadratic has no floor of its own, so its jump is at least quadraticJump.
	jumpPerRoot, largestJump, quadraticJump = 5.5, 1, 0.5
	// With a bounded slope the step may be overshoot times 1/curvature, and the
	// penalty may shrink the model by mostShrinkage in one step.
	overshoot, mostShrinkage = 8, 0.1
	// A trial lasts trialDoublings, and leaves trialShare of an excess that is no floor.
	trialDoublings, trialShare = 0.5, 0.75
	// A trial shows only part of a floor, which is floorPerGain times the extra gain.
	// One of less than tol/negligibleFloor does not count.
	floorPerGain, negligibleFloor = 1.5, 5
	// A run goes back to its best model at most mostRecoveries times, and is checked
	// again after another 1/recheckAfter of its steps.
	mostRecoveries, recheckAfter = 20, 8
)

// The momentum.
const (
	// The usual stride grows by stridePerWorker with each worker, which leaves it about as noisy as one worker's steps.
	stridePerWorker = 1.25
	// Beta is age/(age+rampRounds), as in Nesterov's method for convex functions.
	rampRounds = 1.5
	// A rise of the objective by tol/harmlessRise restarts the ramp.
	harmlessRise = 10
	// After quietGradients, a reach below shortReach multiplies the stride by
	// strideGrowth at each check, up to mostStrides times the usual one.
	quietGradients, shortReach, strideGrowth, mostStrides = 1 << 17, 0.25, 4, 64
)

// The rounds.
const (
	// shortestRound keeps even the first rounds from being mostly communication.
	shortestRound = 64
	// Momentum needs about roundsInRun rounds for each doubling of the steps. A round
	// costs some passes over the model, so its steps should cost modelPasses.
	roundsInRun, modelPasses = 128, 8
	// Rounds are whole blocks of the dense kernel.
	kernelBlock = 4
	// Drift may cost allowedDrift times what the noise of the steps explains. A check
	// changes the longest round by a factor between mostShortening and mostLengthening.
	allowedDrift, mostShortening, mostLengthening = 1.5, 0.5, 4
	// MaxSync ignores the first warmUpRounds, in which connections are made, and aims
	// syncMargin times lower to make up for them. It times syncWindow rounds at once.
	warmUpRounds, syncMargin, syncWindow = 2, 1.5, 8
	// It asks for rounds of at most syncRunMultiple times the run so far, and longestSyncRound steps.
	syncRunMultiple, longestSyncRound = 8, 1 << 22
)

// The search for a better model, before a run is believed to have settled.
const (
	// A search sees only part of the excess, so a gain of seenShare times tol counts.
	seenShare = 0.5
	// After a gain, the step is at least catchUp/(curvature k), the usual rule for a weighted average.
	catchUp = 2
	// Its Hessian products may take searchShare of the steps' work, within these limits.
	// Each costs a pass over the rows and productModelPasses over the model.
	searchShare, fewestProducts, mostProducts, productModelPasses = 0.5, 2, 20, 16
)

// The stop. Work is counted in the units of Config.StepCost, over all workers.
const (
	// The excess is at least leastSeries times the progress, and at most mostDoublings
	// times. The progress starts to fall headStart doublings before the reach is 1.
	leastSeries, mostDoublings, headStart = 0.4, 10, 0.3
	// leastWork takes a few milliseconds. To stop sooner, or before leastChecks, would
	// save nothing, and a plateau can pass for the optimum.
	leastWork, leastChecks = 4e7, 3
	// A run gives up once it is past all three of these.
	capWork, capPasses, capSteps = 5e10, 100, 1 << 14
)
