package load

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"localsgd/collective"
	"localsgd/internal/data/scale"
	"localsgd/internal/sys/memory"
)

// takenAsWide has every sparse data set of more than a few features count as wide, until its result is called.
func takenAsWide() (restore func()) {
	before := scale.WideFeatures
	scale.WideFeatures = 8
	return func() { scale.WideFeatures = before }
}

// rareAndCommon has a timestamp, a common column with an outlier, one that a fifth of the rows have, and many rare ones.
func rareAndCommon(rare func(*rand.Rand) float64) string {
	draws := rand.New(rand.NewPCG(3, 3))
	var text strings.Builder
	for i := range 120 {
		fmt.Fprintf(&text, "%d 3:%d 7:%v", i%2, 1_700_000_000+draws.IntN(60), draws.NormFloat64()+1e4*float64(i/119))
		if i%5 == 0 {
			fmt.Fprintf(&text, " 9:%v", 1+draws.Float64())
		}
		fmt.Fprintf(&text, " %d:%v %d:%v\n", 10+draws.IntN(100), rare(draws), 200+draws.IntN(900), rare(draws))
	}
	return text.String()
}

func TestWideDataIsScaledAsNarrowDataIs(t *testing.T) {
	draws := rand.New(rand.NewPCG(4, 4))
	table, words := "seldom,id,amount,y\n", ""
	for i := range 150 {
		table += fmt.Sprintf("%d,k%d,%v,%d\n", 7*(i/149), draws.IntN(60), 1e3*draws.NormFloat64(), i%2)
		words += fmt.Sprintf("%d %d:1 %d:1 %d:1\n", i%2, 1+i%50, 51+i%3, 54+draws.IntN(300))
	}
	for name, text := range map[string]string{
		"rare numbers":    rareAndCommon(func(r *rand.Rand) float64 { return math.Exp(3 * r.NormFloat64()) }),
		"rare indicators": rareAndCommon(func(*rand.Rand) float64 { return 1 }),
		"a table":         table, "words": words,
	} {
		for _, scaling := range []scale.Scaling{scale.Auto, scale.Standard, scale.None} {
			options := Options{Paths: saved(t, text), Scale: scaling, Intercept: true, Centre: true, Workers: 7}
			options.TestPaths = options.Paths
			narrow, _ := whole.load(t, options)
			restore := takenAsWide()
			for _, c := range []cut{whole, {3, 2, 512}} {
				wide, err := c.load(t, options)
				if err != nil || wide.Used == nil || narrow.Used != nil {
					t.Fatalf("%s: %v, or it was not loaded both ways", name, err)
				}
				what := fmt.Sprintf("%s, %s, %+v", name, scaling, c)
				equal(t, what, []any{wide.shards, wide.Notes, wide.Schema}, []any{narrow.shards, narrow.Notes, narrow.Schema})
				equal(t, what+": test rows", countRows(wide.test), countRows(narrow.test))

				options := options
				options.Resumed, _ = wide.Encoding()
				resumed, _ := c.load(t, options)
				equal(t, what+": resumed", resumed.shards, narrow.shards)
			}
			restore()
		}
	}
}

// countRows forgets the order of rows.
func countRows(rows []stored) map[string]int {
	counts := map[string]int{}
	for _, row := range rows {
		counts[fmt.Sprint(row)]++
	}
	return counts
}

func TestTheMemoryOfWideDataCountsOnlyTheFeaturesInUse(t *testing.T) {
	options := Options{
		Paths: saved(t, "1 16000000:1\n0 1:1\n"), Memory: memory.Limit{Bytes: 1 << 20, Source: "the test"},
		Footprint: memory.Footprint{LocalVectors: 4, OwnedVectors: 8},
	}
	got := mustLoad(t, options)
	equal(t, "the features in use", *got.Used, memory.Used{ByAll: 2, ByRank: 2})
	equal(t, "the deviations", got.Deviations.Of(collective.Solo(), []uint32{15_999_999, 5, 0}), []float64{0.5, 0, 0.5})

	options.Footprint.RankVectors = 1
	mustRefuse(t, options, "No number of ranks would fit, since each needs 128 MB for a model of 16000000 features")
	options.Footprint = memory.Footprint{LocalVectors: 1e6}
	if _, err := whole.load(t, options); err == nil || !strings.Contains(err.Error(), "It takes at least 16 ranks") {
		t.Errorf("two features of 8 MB each: %v", err)
	}
}
