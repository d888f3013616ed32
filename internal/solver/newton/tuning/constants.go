// Package tuning holds the constants of Newton rounds, each with its reason. They decide how
// fast a run is and when it gives up. None of them enters the proof.
package tuning

// Work is counted over all ranks, in about nanoseconds of one core. Only its ratios matter. The
// coefficients are fitted to the timings of the benchmarks, and are right to a factor of about two.
const (
	// A round of local steps costs this for each row, and for each of a row's scores.
	RowWork   = 40
	ScoreWork = 20
	// It costs this for each stored value, and again for each value and output.
	DenseValueWork   = 0.3
	DenseOutputWork  = 0.2
	SparseValueWork  = 3
	SparseOutputWork = 0.5
	// It costs this for each weight, and again for each weight of each worker.
	WeightWork       = 10
	WorkerWeightWork = 2

	// A Hessian costs this for each row, and for each product of two values. BLAS makes those of dense rows.
	SparseHessianRowWork = 20
	DenseHessianRowWork  = 10
	DenseProductWork     = 1.0 / 16
	// Its message costs this for each entry, and its factorisation this for each entry and unknown.
	EntryWork  = 8
	FactorWork = 0.01

	// ThreadWork pays for waking a thread.
	ThreadWork = 2e5
	// NegligibleWork, a millisecond, is not worth saving.
	NegligibleWork = 1e6
)

// Workers.
const (
	// FewestRows in a shard, and FewestValues for each weight, let it say enough about the
	// Hessian. Smaller shards cost more in rounds than they save in time.
	FewestRows   = 4096
	FewestValues = 4
	// FewestSteps keep a round on a tiny shard from being all communication.
	FewestSteps = 64
	// FewestToSpread weights a rank make a message's latency negligible.
	FewestToSpread = 1 << 13
)

// Local steps.
const (
	// LongestJump is a step's size in units of that which fits its own row exactly. It is stable up to 2.
	LongestJump = 1.25
	// Reach bounds the sum of the steps, in units of 1/l2. The flattest direction needs
	// no more, and beyond that a smaller step only has less noise.
	Reach = 8
	// InterceptShare is the intercept's constant column, as a share of the mean row's length, whatever the units.
	InterceptShare = 0.25

	// One row may have MostVisits of a shard's visits, or on a small shard TimesMeanVisits the mean,
	// so that an outlier does not set the step for all. Its visits may cost RowPasses over the shard.
	MostVisits      = 1.0 / 64
	TimesMeanVisits = 8
	RowPasses       = 2
	// CapTurns let those caps, which depend on the total that they lower, settle.
	CapTurns = 40

	// In a proximal step the common size, and the sizes of the rare features together, each take a part of the jump.
	CommonJump = 0.8
	RareJump   = 0.5
	// RareReach bounds the sum of a rare feature's steps, in units of its own inverse curvature.
	RareReach = 4
)

// Wide sparse rows.
const (
	// CommonUnknowns are solved exactly. Every rank waits while their Hessian is factored, which takes some milliseconds.
	CommonUnknowns = 512
	// With more than MostCommonOutputs those are few features, whose Hessian costs the outputs' square a row, and none is.
	MostCommonOutputs = 4
	// Many classes on small shards have one worker take all steps. Those are up to a third of a round, so with more than
	// MostPooledWorkers the wait for them costs as much as the rounds that it saves.
	MostPooledWorkers = 8
	// That worker holds up to PoolBytes more than the others. The rest of a rank's arrays are at most about ten times that, so
	// a pool within PoolShare of its memory leaves them room.
	PoolBytes = 256 << 20
	PoolShare = 1.0 / 16
	// CountedValues are enough to tell which features are common.
	CountedValues = 1 << 20
	// CommonSample rows for each unknown also hold the rarest of the common features.
	// While the curvatures still change much from round to round, FirstCommonSample doubled each round will do.
	CommonSample      = 256
	FirstCommonSample = 32
	// Their Hessian is formed again once a step by it leaves CommonLeft of Newton's decrement on them.
	CommonLeft = 0.1
	// NearTheEnd times the tolerance is the decrease of a round after which the next two or three may end the run.
	NearTheEnd = 300

	// A round falls short if its steps add up to less than ShortReach, in units of 1/l2. They then go less than a third of the way
	// along the flattest direction. Those on the most curved features are shortened until the others' add up to WantedReach.
	ShortReach  = 0.4
	WantedReach = 2
	// Such a round costs several workers a correction too, so they put up with SharedShortReach.
	SharedShortReach = 0.3
	// At no weights a classifier's rows are up to ColdCurvature times as curved as they are a round later.
	ColdCurvature = 4
	// The shares are found anew once the curvatures have changed by StaleCurvature of their sum, or the ridge by a factor of StaleRidge.
	StaleCurvature = 0.2
	StaleRidge     = 4
	// ComparedRows are enough to tell that.
	ComparedRows = 1 << 16
	// A round moves a score by about NextMove of what the last one did.
	NextMove = 0.5
	// A row counts with CurvatureFloor of the mean beside its own. Its steps are divided by its worker's shares, and
	// would be far too long if it gained curvature on a feature of which that worker had next to nothing.
	CurvatureFloor = 0.1
)

// The Hessian itself.
const (
	// WidestHessian is the most unknowns whose Hessian is ever formed. It then takes 35 MB.
	WidestHessian = 2048 + 64
	// HessianCopies bounds the numbers in all threads' copies together, at 64 MB.
	HessianCopies = 1 << 23
	// A Hessian is cheap, and is formed in every round, if it takes CheapShare of a round's work.
	CheapShare = 1.0 / 16
	// A sample's error is about the root of unknowns over rows. So AmpleSample rows for each unknown
	// gain a digit a round, and LeastSample rows still do better than local steps.
	AmpleSample = 64
	LeastSample = 8
	// A costly Hessian must seem to save Payback times its work, since the rounds that remain are a guess.
	// All of them together may cost CostlyShare times the rounds so far, which bounds the loss if it is wrong.
	Payback     = 3
	CostlyShare = 2
	// GradientsKept are enough to see a rate through the gradient's ups and downs.
	GradientsKept = 4
	// SlowestRate stands in for that of a gradient which does not fall.
	SlowestRate = 1e-3

	// Coordinate descent makes Sweeps between two Newton steps on the free weights, up to
	// CoordinateTurns times, and stops once they gain CoordinateGain of the total.
	Sweeps          = 10
	CoordinateTurns = 20
	CoordinateGain  = 1e-6
	// Interior points take over if that leaves SettledResidual of the gradient's excess over the
	// penalty's slopes, unless it is within RoundedResidual of their range.
	SettledResidual = 0.1
	RoundedResidual = 1e-7
	// Each of at most InteriorSteps goes InteriorReach of the way to a bound, until InteriorGap of their first gap is left.
	InteriorSteps = 60
	InteriorReach = 0.99
	InteriorGap   = 1e-10
)

// Conjugate gradients.
const (
	// FirstTrial is the round, a power of two, before which most runs have ended. A trial lasts
	// TrialRounds, so that the search has some of its moves to combine.
	FirstTrial  = 32
	TrialRounds = 3
	// A run within NearlyThere times its tolerance ends before a trial could pay.
	NearlyThere = 100
	// A round stops once a product gains SmallGain of what the earlier ones did on average
	// (Nash's rule), or after MostProducts, so that the quadratic is renewed.
	SmallGain    = 0.1
	MostProducts = 500
	// With a penalty it stops once the squared residual has fallen to SmallResidual. A step that meets more
	// curvature than it allowed for is taken again, allowing for BoundMargin times that.
	SmallResidual = 1e-4
	BoundMargin   = 1.5
	// Any other lets the next allow for BoundDecay of that, since the few weights off their kinks may be far flatter than all.
	// These steps gain less than conjugate ones, and a round takes up to ProximalProducts times as many.
	BoundDecay       = 0.9
	ProximalProducts = 4
	// Newton's decrement needs a residual of Accuracy, within AccurateProducts. One that is
	// Hopeless times the tolerance after a tenth of them needs no more digits.
	Accuracy         = 1e-4
	AccurateProducts = 1000
	Hopeless         = 100
)

// The search.
const (
	// MostMoves are searched along, the new direction included. Each costs 4 bytes a weight and a score.
	MostMoves = 8
	// The factors are good enough once a step predicts SearchGain of the decrease so far, or after SearchSteps.
	SearchGain  = 2e-3
	SearchSteps = 12
	// A step that gains less than NearlyQuadratic of the objective changes the second derivatives little.
	NearlyQuadratic = 0.01
	// The intercepts must be optimal for the proof, and a last Newton step from InterceptGain takes them to rounding.
	InterceptGain  = 1e-10
	InterceptSteps = 60
	// With many classes a step is found by conjugate gradients, to a residual of SearchAccuracy, and that last one to InterceptAccuracy.
	SearchAccuracy    = 0.03
	InterceptAccuracy = 1e-5
	// NoiseMargin times a move's squared error is the ridge that keeps the search from fitting it.
	NoiseMargin = 100
	// Dependent is the pivot below which a move adds nothing to the others that rounding would not.
	Dependent = 1e-11
	// Where the loss is flat, a coordinate may predict a decrease of about FlatGain times the objective.
	FlatGain = 100
	// LongestTangent bounds the step along two moves together. A longer one would compound their scores' rounding.
	LongestTangent = 2
)

// Stopping.
const (
	// A run has stalled after Patience rounds without a new low, or a quarter of all. The gradient
	// may go up and down for long on an ill-conditioned problem, but the objective then falls.
	Patience = 30
	// With no penalty nothing bounds the weights, and rounding can carry them off along
	// collinear columns. An objective that has Risen by this share shows it.
	Risen = 1e-6
	// Any problem may take FewestRounds, and a small one a minute's LeastWork, up to MostRounds.
	FewestRounds = 500
	LeastWork    = 6e10
	MostRounds   = 20_000
	// PassesInARound turns the passes of conjugate gradients into rounds, for that cap.
	PassesInARound = 3
	// NegligibleDecrement cannot hide a column with a value that is less than 1e11 times the others.
	NegligibleDecrement = 1e-11
	// Below these shares of the first objective, the residuals are the rounding of 32-bit and of 64-bit values.
	ExactFit32 = 1e-13
	ExactFit64 = 1e-24
)
