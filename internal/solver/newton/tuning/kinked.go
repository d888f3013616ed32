package tuning

// A loss with a kink. A smoothing is in units of a typical residual under no weights, where it starts.
const (
	// The multipliers are updated once a round gains less than a share of the slack. Local steps gain most from an update in nearly
	// every round. A Hessian needs the curved rows to have settled, which takes it a round or two more.
	SolvedByLocalSteps = 1.0
	SolvedByHessian    = 0.1
	// An update also narrows the smoothing by Narrowing, which lowers the slack and worsens the conditioning. Local
	// steps mind that, so they wait until the whole duality gap is within SolvedGap times the slack.
	Narrowing = 0.5
	SolvedGap = 1.25
	// Below NarrowestSmoothing the rounding of a move's scores would decide the slopes.
	NarrowestSmoothing = 1e-6
	// At a kink the drift of the kept scores counts in full, so below DriftedGap every round computes them afresh.
	DriftedGap = 1e-6
	// The rows within StartSmoothing of a first model's kinks are taken to lie on them.
	StartSmoothing = 0.01
	// Rows get curvature up to about BlurShare of the next step's change of the slopes away from their parabolas. LeastBlur
	// keeps the Hessian definite where those on them are too few.
	BlurShare = 0.3
	FirstBlur = 0.01
	LeastBlur = 1e-6
	// The Hessian of the curved rows is formed if it costs KinkedHessianRounds, since it saves more than half of the rounds.
	// It takes all rows with NearlyCurved of their curvature and a sample of the rest, about TimesCurvedRows as many in all.
	KinkedHessianRounds = 2
	NearlyCurved        = 0.25
	TimesCurvedRows     = 1.5
	// FewestCurvedRows show the rounding errors of all the moves that a search combines.
	FewestCurvedRows = 8 * MostMoves
	// A search for a penalty ends its fits by what a round gains. SlackShare of the slack counts as yet to be gained, so that one
	// does not end at the optimum of a wide smoothing.
	SlackShare = 0.03
	// Beyond OutlyingResidual, a residual does not count towards the objective that the tolerance is a share of.
	OutlyingResidual = 100
)
