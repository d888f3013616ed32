package loss

import (
	"math"
	"testing"
)

func TestExp(t *testing.T) {
	for x := -720.0; x < 709; x += 0.0173 {
		if got, want := exp(x), math.Exp(x); math.Abs(got-want) > 3e-16*(2+math.Abs(x))*want {
			t.Fatalf("exp(%v) = %v, want %v", x, got, want)
		}
	}
	if !math.IsNaN(exp(math.NaN())) {
		t.Error("exp hides a NaN, and with it a diverged run")
	}
}
