package settings

import (
	"cmp"
	"testing"

	"localsgd/fit/config"
	"localsgd/internal/solver"
)

func TestOnlyNewtonRoundsWithNoPenaltyTake64Bits(t *testing.T) {
	for _, c := range []struct {
		config  config.Config
		resumes string
		want    int
	}{
		{config.Config{}, "", 32},
		{config.Config{L2: "0"}, "", 64},
		{config.Config{L2: "0.1,0"}, "", 64},
		{config.Config{L2: "0", Precision: 32}, "", 32},
		{config.Config{L2: "0", L1: "cv"}, "", 32},
		{config.Config{L2: PerRow}, "", 32},
		{config.Config{L2: "0", Epochs: 1}, "", 32},
		{config.Config{L2: "0"}, SGD, 32},
	} {
		v, err := Resolve(c.config, []string{"data"})
		if err != nil {
			t.Fatal(err)
		}
		if v, _ = v.Resumed(solver.Identity{"--method": cmp.Or(c.resumes, v.Method)}); v.Precision != c.want {
			t.Errorf("%v: %d bits, not %d", c, v.Precision, c.want)
		}
	}
}
