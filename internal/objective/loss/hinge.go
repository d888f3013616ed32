package loss

// Hinge is max(0, 1-yz), for labels -1 and +1.
const Hinge = "hinge"

func newHinge(Options) Loss {
	return newKinked(Kink{Below: [2]float64{0, -1}, Above: [2]float64{1, 0}})
}
