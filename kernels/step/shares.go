package step

// Shares are one worker's parts of the features that its sparse rows use.
//
// Its quadratic is its own rows' Hessian, with its part of each feature's penalty and gradient. So a row's
// step on a feature is divided by the part, and the result is multiplied by it, which makes the workers'
// results add up to their weighted mean. A feature that one worker alone has is solved as if there were no other.
type Shares struct {
	// Features ascend. The steps cost nothing for any other.
	Features []uint32
	// Parts has one for each, in units of an even share.
	Parts []float32
	// Scales shorten the steps on the most curved features, so that the others can take longer ones. The
	// shrinking is not scaled, which amounts to a larger ridge on those features.
	Scales []float32
	// Norms are the rows' squared lengths, with each square times its feature's scale over its part.
	Norms []float32
}
