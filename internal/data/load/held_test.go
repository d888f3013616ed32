package load

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"localsgd/internal/data/schema"
	"localsgd/kernels/rows"
)

// messyTable has columns of many kinds, each with a few cells of another.
func messyTable(draws *rand.Rand, n int) string {
	pick := func(cells ...string) func() string { return func() string { return cells[draws.IntN(len(cells))] } }
	kinds := []func() string{
		func() string { return fmt.Sprint(float64(draws.IntN(999)-400) / 8) },
		func() string { return fmt.Sprint(draws.IntN(1 << draws.IntN(20))) },
		func() string { return fmt.Sprintf("%03d", draws.IntN(120)) },
		func() string { return fmt.Sprintf("%d.0", draws.IntN(9)) },
		func() string { return fmt.Sprintf("2024-03-%02d", 1+draws.IntN(28)) },
		func() string { return fmt.Sprintf("a longer word %d", draws.IntN(n/2)) },
		pick("Oslo", "oslo ", `"Rio, RJ"`, `"Oslo"`, "Ålesund", "7"), pick("true", "FALSE"), pick("$1.50", "-", "$12"), pick("1.50", "2",
			"5more"),
	}
	odd := pick("", "", "", "NA", "None", "-999", `" 3"`, "007", "-0", "1e-50", "word")
	columns := []func() string{pick("1", "1", "2", "0.5", "0"), pick("a", "b", "c", "d", "e", "f", "g")}
	for range 3 {
		usual, share := kinds[draws.IntN(len(kinds))], []float64{0, 0.005, 0.1}[draws.IntN(3)]
		columns = append(columns, func() string {
			if draws.Float64() < share {
				return odd()
			}
			return usual()
		})
	}
	columns = append(columns, []func() string{pick("0", "1", "1", "1.0", ""), pick("no", "yes", "Yes")}[draws.IntN(2)])
	var text strings.Builder
	text.WriteString("w,g,a,b,c,y\n")
	for range n {
		for k, column := range columns {
			text.WriteString(column() + ",\n"[k/5:][:1])
		}
	}
	return text.String()
}

func TestAHeldTableLoadsAsOneThatIsReadAgain(t *testing.T) {
	defer func(usual float64) { heldShare = usual }(heldShare)
	draws, loads := rand.New(rand.NewPCG(8, 8)), 0
	const trials = 120
	for trial := range trials {
		text := messyTable(draws, 150)
		choices := []schema.Choice{
			{}, {Weight: "w"}, {Offset: "w"}, {Time: "w"}, {Group: "g"}, {Categorical: []string{"a"}}, {Log: []string{"w"}},
			{CompleteRows: true}, {HashBits: 4}, {Missing: []string{"-999"}},
		}
		options := Options{Paths: saved(t, text), Columns: choices[draws.IntN(len(choices))], Holdout: float64(trial%2) / 4}
		var results [2][]any
		for i, c := range []cut{whole, {1 + trial%3, 1 + trial%5, 900}} {
			heldShare = []float64{-1, 1}[i]
			got, err := c.load(t, options)
			if results[i] = []any{fmt.Sprint(err)}; err == nil {
				results[i], loads = []any{got.Schema, got.Notes, got.Fingerprint, got.shards}, loads+1
			}
		}
		equal(t, fmt.Sprint("trial ", trial), results[1], results[0])
	}
	if loads < trials {
		t.Errorf("only %d of the loads succeeded", loads)
	}
}

func TestNumbersByColumnsLoadAsRecordsDo(t *testing.T) {
	draws := rand.New(rand.NewPCG(9, 9))
	var text strings.Builder
	for i := range 3000 {
		rare := []string{"0", "-0.0", "1e-50", "5e29", "\"2.5\""}[i/100%5]
		if i%300 > 0 {
			rare = "0.25"
		}
		fmt.Fprintf(&text, "%s,%v,%d,%d\r\n", rare, draws.NormFloat64()*float64(i%3), draws.IntN(2), i%2)
	}
	paths := saved(t, "a,b,c,y\r\n"+text.String())
	for i, choice := range []schema.Choice{{}, {}, {Weight: "c"}, {Offset: "c"}, {Time: "c"}, {Group: "c"}} {
		options := Options{Paths: paths, Precision: []rows.Precision{rows.Float32, rows.Float64}[i%2], Columns: choice}
		got, err := whole.load(t, options)
		check(t, err)
		// Any number that means missing has every cell looked at by itself.
		options.Columns.Missing = []string{"-999"}
		want, err := whole.load(t, options)
		check(t, err)
		equal(t, "rows", []any{got.Fingerprint, got.Nonzeros, got.shards}, []any{want.Fingerprint, want.Nonzeros, want.shards})
	}
}
