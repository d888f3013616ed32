package spline

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// skewed has uneven knots, and so many intervals unless that is more than a curve takes.
func skewed(shape Shape, intervals int) *Curve {
	draws, sample := rand.New(rand.NewPCG(uint64(intervals), 1)), make([]float64, intervals+1)
	for i := range sample {
		sample[i] = math.Exp(draws.NormFloat64())
	}
	return New(shape, sample, slices.Min(sample), slices.Max(sample))
}

func featuresAt(c *Curve, x float64) []float64 {
	dense := make([]float64, c.Size())
	index, values := c.Basis().Append(nil, nil, 0, x)
	for k, feature := range index {
		dense[feature] = values[k]
	}
	return dense
}

func slopesAt(c *Curve, x, h float64) []float64 {
	slopes := floats.SubTo(make([]float64, c.Size()), featuresAt(c, x+h), featuresAt(c, x-h))
	return floats.ScaleTo(slopes, 0.5/h, slopes)
}

// roughness is the matrix of the integrals of products of second derivatives, by differences and Gauss's rule.
func roughness(c *Curve) *mat.SymDense {
	sums := mat.NewSymDense(c.Size(), nil)
	for k := 1; k < len(c.Knots); k++ {
		width := c.Knots[k] - c.Knots[k-1]
		for _, t := range []float64{0.5 - 0.5/math.Sqrt(3), 0.5 + 0.5/math.Sqrt(3)} {
			x, h := c.Knots[k-1]+t*width, width/20
			second := floats.SubTo(make([]float64, c.Size()), slopesAt(c, x+h, h), slopesAt(c, x-h, h))
			sums.SymRankOne(sums, width/2/(4*h*h), mat.NewVecDense(c.Size(), second))
		}
	}
	return sums
}

func TestARidgeIsTheIntegralOfTheSquaredSecondDerivative(t *testing.T) {
	even := New(Free, floats.Span(make([]float64, 81), 0, 1), 0, 1)
	if identity := mat.NewDiagDense(16, slices.Repeat([]float64{1}, 16)); !mat.EqualApprox(roughness(even), identity, 1e-8) {
		t.Errorf("even knots give\n%.3f", mat.Formatted(roughness(even)))
	}
	for intervals := 2; intervals < 12; intervals++ { // uneven knots change only the features' sizes
		r := roughness(skewed(Free, intervals))
		for i := range r.SymmetricDim() {
			for j := range i {
				if math.Abs(r.At(i, j)) > 1e-6*math.Sqrt(r.At(i, i)*r.At(j, j)) {
					t.Errorf("%d intervals: the features %d and %d are not orthogonal", intervals, i, j)
				}
			}
		}
	}
}

func TestFeaturesAreSmoothAndLevelBeyondTheKnots(t *testing.T) {
	for _, shape := range []Shape{Free, Ramps, Slopes} {
		for intervals := 2; intervals < 12; intervals++ {
			c := skewed(shape, intervals)
			first, last := c.Knots[0], c.Knots[len(c.Knots)-1]
			if !c.Valid() || len(c.features()) != c.Size() || floats.Norm(featuresAt(c, -1e300), 1) != 0 ||
				!slices.Equal(featuresAt(c, 1e300), featuresAt(c, last)) {
				t.Fatalf("%+v has %d features, which are %v far out", c, len(c.features()), featuresAt(c, 1e300))
			}
			for _, knot := range c.Knots[1 : len(c.Knots)-1] {
				h := 1e-9 * (last - first)
				if below, above := slopesAt(c, knot-h, h), slopesAt(c, knot+h, h); !floats.EqualApprox(below, above, 1e-3) {
					t.Errorf("%+v: at %v the slopes jump from %v to %v", c, knot, below, above)
				}
			}
		}
	}
}

func TestFewerLevelsKeepTheFirstFeaturesAndRowsAreSparse(t *testing.T) {
	for _, shape := range []Shape{Free, Ramps} {
		for intervals := 2; intervals < 12; intervals++ {
			c := skewed(shape, intervals)
			x := (c.Knots[1] + c.Knots[2]) / 2
			all := featuresAt(c, x)
			for ; c.Levels > 0; c.Levels-- {
				index, _ := c.Basis().Append(nil, nil, 0, x)
				if !slices.Equal(featuresAt(c, x), all[:c.Size()]) || shape == Free && len(index) > 2*c.Levels {
					t.Errorf("%+v has the features %v, of %v", c, featuresAt(c, x), all)
				}
			}
		}
	}
}

func TestRampsNeverFallAndSlopesAddUpToALine(t *testing.T) {
	ramps, slopes := skewed(Ramps, 8), skewed(Slopes, 8)
	slopes.Scale = 3
	for _, x := range floats.Span(make([]float64, 500), slopes.Knots[0]+1e-5, slopes.Knots[8]-1e-5) {
		shares := floats.DivTo(make([]float64, slopes.Size()), slopesAt(slopes, x, 1e-6), slopes.Peaks())
		if slices.Min(slopesAt(ramps, x, 1e-6)) < -1e-9 || slices.Min(shares) < -1e-9 || math.Abs(floats.Sum(shares)-1) > 1e-6 {
			t.Fatalf("at %v the ramps have the slopes %v, and the shares are %v", x, slopesAt(ramps, x, 1e-6), shares)
		}
	}
}

func TestTwoValuesMakeNoCurve(t *testing.T) {
	if c := New(Free, []float64{1, 0, 1, 1, 0}, 0, 1); c != nil {
		t.Errorf("%+v", c)
	}
}

func TestKnotsAreQuantilesOfTheRowsThatDiffer(t *testing.T) {
	sample := make([]float64, 5000) // of which all but 700 stay 0
	for i := range 700 {
		sample[i] = float64((i + 1) * (i + 1))
	}
	want := []float64{0, 1, 100 * 100, 200 * 200, 300 * 300, 400 * 400, 500 * 500, 600 * 600, 1e6}
	if c := New(Free, sample, 0, 1e6); !slices.Equal(c.Knots, want) {
		t.Errorf("the knots are %v", c.Knots)
	}
}

func TestEachOrderMultipliesAFeatureByItsShare(t *testing.T) {
	c := skewed(Free, 8)
	x := (c.Knots[2] + c.Knots[3]) / 2
	for want := featuresAt(c, x); c.Order < MostOrder; {
		floats.Mul(want, c.Shares())
		if c.Order++; !floats.EqualApprox(featuresAt(c, x), want, 1e-12) || slices.Min(c.Shares()) != 0.25 {
			t.Errorf("order %d gives %v, not %v", c.Order, featuresAt(c, x), want)
		}
	}
}
