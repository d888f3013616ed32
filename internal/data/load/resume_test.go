package load

import (
	"fmt"
	"testing"

	"localsgd/internal/data/scale"
	"localsgd/internal/data/schema"
	"localsgd/kernels/rows"
)

// The second load has other rules and another scaling, as a later release's defaults might be.
func TestAResumedRunKeepsItsSchemaAndScaling(t *testing.T) {
	table := func(i int) string {
		return fmt.Sprintf("r%d,0%d,%d,%s,%d", i, i%3, 5e12+i*i, []string{"NA", "0.5", "7"}[i%3], i%2)
	}
	for name, c := range map[string]struct {
		text   string
		choice schema.Choice
	}{
		"table":     {lines("name,zip,large,x,y", 60, table), schema.Choice{Label: "y"}},
		"no header": {lines(table(60), 60, table), schema.Choice{Label: "5", Ignore: []string{"4"}}},
		"LIBSVM":    {"1 1:5000 3:1\n-1 2:0.1\n1 1:1\n-1 3:2\n-1\n", schema.Choice{}},
		"ids":       {"1 10000000000:5000 3:1\n-1 2:0.1\n1 3:1\n-1 3:2\n-1 2:1\n", schema.Choice{}},
	} {
		options := Options{
			Paths: saved(t, c.text), Columns: c.choice, Scale: scale.Auto, Intercept: true, Precision: rows.Float32, Holdout: 0.2,
		}
		begun := mustLoad(t, options)
		encoding, err := begun.Encoding()
		check(t, err)
		options.Resumed, options.Scale, options.Columns.Rules = encoding, scale.None, schema.RulesOf(1)
		resumed := mustLoad(t, options)
		equal(t, name+": fingerprint", resumed.Fingerprint, begun.Fingerprint)
		equal(t, name+": transform", resumed.Transform, begun.Transform)
		equal(t, name+": rows", append(resumed.rows(), resumed.test...), append(begun.rows(), begun.test...))
		if begun.Schema.Table != nil {
			options.Columns.Label = "2"
			mustRefuse(t, options, "cannot resume.*have changed")
		}
		options.Resumed = []byte(`{"schema": {"features": 2}, "transform": {"factor": [1]}}`)
		mustRefuse(t, options, "the checkpoint is corrupt")
	}
}
