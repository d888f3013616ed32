package loss

// Quantile is q(y-z) for a score below the label and (1-q)(z-y) for one above, so that it predicts the quantile q of the
// labels. The flag that gives q has the same name.
const Quantile = "quantile"

func newQuantile(o Options) Loss {
	q := o.Parameter
	l := newKinked(Kink{Below: [2]float64{-q, -q}, Above: [2]float64{1 - q, 1 - q}})
	l.Quantile = q
	return l
}
