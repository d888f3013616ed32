package smoothing

import (
	"gonum.org/v1/gonum/floats"

	"localsgd/kernels/dense"
)

// line is the way from the search's weights to a quadratic's optimum.
type line struct {
	*quadratic
	// direction is by unknown, and change is that of the scores. moved has the scores at the last length that was tried.
	direction, change, moved []float64
	// The quadratic says that the losses are value + length slope + length^2 size.
	value, slope, size float64
}

func (s *search) lineTo(q *quadratic) *line {
	n, block := len(q.optimum), q.allRows()
	l := &line{quadratic: q, change: make([]float64, len(s.scores)), moved: make([]float64, len(s.scores))}
	l.direction = floats.SubTo(make([]float64, n), q.optimum, q.weights)
	vector, products := make([]float64, q.Len), make([]float64, s.outputs*block.Width())
	q.eachWeight(func(unknown, index, _ int) { vector[index] = l.direction[unknown] })
	q.Multiply(products, block, vector)
	for at := range l.change {
		l.change[at] = products[at%s.outputs*block.Width()+at/s.outputs] + l.direction[q.unknown(q.Features, at%s.outputs)]
	}
	for j, d := range l.direction {
		l.size += d * (floats.Dot(q.hessian[j*(n+1):(j+1)*n], l.direction[j:]) - q.hessian[j*(n+1)]*d/2)
	}
	l.value, l.slope = l.lossAt(0), floats.Dot(l.direction, q.gradient)
	return l
}

func (l *line) lossAt(length float64) (value float64) {
	s := l.search
	floats.AddScaledTo(l.moved, s.scores, length, l.change)
	for i := range s.Rows {
		value += weightOf(&s.Rows[i]) * s.Loss.Value(l.moved[i*s.outputs:][:s.outputs], s.Rows[i].Label)
	}
	return value
}

// excess is how far the losses at some length lie above a parabola that bends a little more than the quadratic.
func (l *line) excess(length float64) float64 {
	const bendsMore = 1.5
	rounding := float64(len(l.search.Rows)) * dense.Rounding
	return l.lossAt(length) - (l.value*(1+rounding) + length*l.slope + bendsMore*length*length*l.size)
}

// follow moves the weights as far as there is no excess. That makes the objective fall, as Armijo's rule
// would. But that rule would take any step which leaves out a curve, for the sake of its prohibitive penalty.
func (l *line) follow() {
	const shortest = 1e-6
	for length := 1.0; length > shortest; length /= 2 {
		if l.excess(length) <= 0 {
			l.search.scores = l.moved
			l.eachWeight(func(unknown, _, weight int) { l.search.weights[weight] += length * l.direction[unknown] })
			return
		}
	}
}
