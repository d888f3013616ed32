package objective

import (
	"math"
	"math/rand/v2"
	"testing"

	"localsgd/internal/objective/loss"
)

// drawScores keeps those of a drawn model, and takes its gradient.
func drawScores(interceptSquare float64) (s *Scores, intercepts []float64) {
	spec, model, _ := drawSpec(loss.Logistic, true)
	s = NewEngine(spec).NewScores()
	weights := make([]float64, s.Len)
	for j := range testFeatures {
		weights[j] = 10 * model[j]
	}
	s.Refresh(weights, model[testFeatures:])
	s.Gradient(model[testFeatures:], interceptSquare)
	return s, model[testFeatures:]
}

// checkFigures compares a shard's with a plain count of its shares.
func checkFigures(t *testing.T, s *Scores, shard int, norm func(row int) float64) {
	t.Helper()
	c, want := &s.Curvatures[shard], Shares{}
	for i, share := range c.Shares.Each {
		if exact := float64(c.Largest[i]) * norm(i); math.Abs(float64(share)-exact) > 1e-6*exact+1e-37 {
			t.Fatalf("row %d has a share of %v, want %v", i, share, exact)
		}
		want.Count(float64(share), float64(s.Shards[shard].Info[i].Items))
	}
	got := c.Shares
	if math.Abs(got.Total/want.Total-1) > 1e-9 || got.Top != want.Top || got.TopWork != want.TopWork || got.Items != want.Items {
		got.Each = nil
		t.Errorf("the figures are %+v, want %+v", got, want)
	}
}

func TestRowsAreWeighedByOtherLengths(t *testing.T) {
	s, _ := drawScores(0)
	c, random := &s.Curvatures[0], rand.New(rand.NewPCG(1, 2))
	norms, sum, total := make([]float32, len(c.Largest)), 0.0, 0.0
	for i := range norms {
		norms[i] = float32(random.ExpFloat64())
	}
	for i, norm := range norms[:len(norms)-1] {
		sum, total = sum+float64(c.Largest[i])*float64(norm), total+float64(c.Largest[i])
	}
	if mean := c.Mean(norms[:len(norms)-1]); math.Abs(mean/(sum/total)-1) > 1e-6 {
		t.Errorf("the mean is %v, want %v", mean, sum/total)
	}
	c.Weigh(s.Shards[0], norms, 0.5)
	checkFigures(t, s, 0, func(row int) float64 { return float64(norms[row]) + 0.5 })
}

func TestARowThatHasMovedFarGetsItsMeanCurvature(t *testing.T) {
	const spread = 20
	s, intercepts := drawScores(0.5)
	moved := s.NewColumn()
	for i := 0; i < len(moved); i += 2 {
		moved[i] = -2 * spread
	}
	before := append([]float32(nil), s.Curvatures[0].Largest...)
	s.AllowForMoves(moved, 0.5, intercepts[0], 0.5)
	raised := 0
	for i, got := range s.Curvatures[0].Largest[:500] {
		want, score := 0.0, s.Kept()[i]+intercepts[0]
		for z := -40.0; z < 40 && i%2 == 0; z += 0.1 {
			density := math.Exp(-(z-score)*(z-score)/(2*spread*spread)) / (spread * math.Sqrt(2*math.Pi))
			want += 0.1 * s.Shards[0].Weight(i) * density / (2 + 2*math.Cosh(z))
		}
		if want = max(want, float64(before[i])); math.Abs(score) < 2*spread && math.Abs(float64(got)/want-1) > 0.2 {
			t.Fatalf("row %d, at a score of %v: %v, want about %v", i, score, got, want)
		}
		if got > before[i] {
			raised++
		}
	}
	if raised < 50 {
		t.Errorf("only %d rows got more curvature", raised)
	}
	for shard := range s.Shards {
		checkFigures(t, s, shard, func(row int) float64 { return s.Shards[shard].SquaredNorm(row) + 0.5 })
	}
}
