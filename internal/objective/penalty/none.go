package penalty

// none is the penalty of a free weight, where only others have one.
type none struct{}

func (none) Value(float64) float64                 { return 0 }
func (none) Prox(pull, curvature float64) float64  { return pull / curvature }
func (none) Conjugate(float64) float64             { return 0 }
func (none) Slopes(float64) (below, above float64) { return 0, 0 }
func (none) Kinks() []float64                      { return nil }
func (none) Nearest(w float64) float64             { return w }
