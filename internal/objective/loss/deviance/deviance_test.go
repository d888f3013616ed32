package deviance

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats/scalar"
)

// textbook is half the unit deviance as books give it. A power of 0 stands for the binomial.
func textbook(power, z, y float64) float64 {
	xLogY := func(x, y float64) float64 {
		if x == 0 {
			return 0
		}
		return x * math.Log(y)
	}
	switch mean := math.Exp(z); power {
	case 0:
		return xLogY(y, y*(1+1/mean)) + xLogY(1-y, (1-y)*(1+mean))
	case 1:
		return xLogY(y, y/mean) - y + mean
	case 2:
		return math.Log(mean/y) + y/mean - 1
	default:
		return math.Pow(y, 2-power)/((1-power)*(2-power)) - y*math.Pow(mean, 1-power)/(1-power) + math.Pow(mean, 2-power)/(2-power)
	}
}

func ours(power, z, y float64) (value, slope, curvature float64) {
	if power == 0 {
		return Binomial(z, y)
	}
	return Tweedie(power, z, y)
}

func TestAgainstTheTextbook(t *testing.T) {
	draws := rand.New(rand.NewPCG(1, 2))
	for _, power := range []float64{0, 1, 1.1, 1.5, 1.9, 2} {
		for range 5000 {
			z, y := 8*draws.NormFloat64(), draws.Float64()
			if power > 0 {
				z, y = z/3, 300*y*y*y
			}
			if draws.IntN(3) == 0 && power < 2 {
				y = math.Round(y)
			}
			const h = 1e-5
			value, slope, curvature := ours(power, z, y)
			_, above, _ := ours(power, z+h, y)
			_, below, _ := ours(power, z-h, y)
			near := func(got, want float64) bool { return scalar.EqualWithinAbsOrRel(got, want, 1e-6, 1e-6) }
			if !scalar.EqualWithinAbsOrRel(value, textbook(power, z, y), 1e-11, 1e-11) || value < 0 ||
				!near(slope, (textbook(power, z+h, y)-textbook(power, z-h, y))/(2*h)) || !near(curvature, (above-below)/(2*h)) {
				t.Fatalf("power %v, score %v, label %v: %v, %v, %v; the value should be %v", power, z, y, value, slope, curvature, textbook(power, z, y))
			}
		}
	}
}

// Near its label, a loss is the squared residual over twice the variance. The textbook's
// formula is off by 1e-3 for the first of these, and by all of it for the last.
func TestACloseFitKeepsItsDigits(t *testing.T) {
	for _, c := range []struct{ power, y, best, second float64 }{
		{1, 1e12, math.Log(1e12), 1e12}, {1.5, 1e12, math.Log(1e12), 1e6}, {2, 1e12, math.Log(1e12), 1}, {0, 0.2, math.Log(0.25), 0.16},
	} {
		const away = 0x1p-23
		if value, _, _ := ours(c.power, c.best+away, c.y); !scalar.EqualWithinRel(value, c.second*away*away/2, 1e-6) {
			t.Errorf("power %v: %v, want %v", c.power, value, c.second*away*away/2)
		}
	}
}

func TestAWildScoreHasAFiniteConvexLoss(t *testing.T) {
	for _, power := range []float64{0, 1, 1.5, 2} {
		for _, y := range []float64{0, 1e-30, 0.5, 1, 1e30} {
			if power == 2 && y == 0 || power == 0 && y > 1 {
				continue
			}
			last := math.Inf(-1)
			for z := -3000.0; z <= 3000; z += 0.7 {
				value, slope, curvature := ours(power, z, y)
				if !(value >= 0 && value+math.Abs(slope)+curvature < 1e200 && curvature >= 0 && slope >= last) {
					t.Fatalf("power %v, score %v, label %v: %v, %v, %v after a slope of %v", power, z, y, value, slope, curvature, last)
				}
				last = slope
			}
		}
	}
}
