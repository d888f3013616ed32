package load

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"localsgd/internal/data/partition"
	"localsgd/internal/data/scale"

	"localsgd/internal/data/schema"
	"localsgd/internal/sys/fault"
	"localsgd/kernels/rows"
)

// held puts rows in memory. Sparse ones get their indices in falling order.
func held(rows []stored, features int, sparse bool) *Rows {
	r := &Rows{Features: features}
	if sparse {
		r.Offsets = []int64{0}
	}
	for _, row := range rows {
		r.Labels = append(r.Labels, row.Label)
		for k := range features {
			if !sparse {
				r.Values = append(r.Values, row.Values[uint32(k)])
			} else if value := row.Values[uint32(features-1-k)]; value != 0 {
				r.Values, r.Indices = append(r.Values, value), append(r.Indices, int32(features-1-k))
			}
		}
		if sparse {
			r.Offsets = append(r.Offsets, int64(len(r.Values)))
		}
	}
	return r
}

func TestRowsInMemoryLoadAsAFileDoes(t *testing.T) {
	for _, density := range []float64{0.05, 0.9} {
		text, all := randomLIBSVM(rand.New(rand.NewPCG(11, 11)), 60, 50, density)
		options := Options{
			Paths: saved(t, text), Workers: 4, Partition: partition.Random, Scale: scale.Standard, Intercept: true, Precision: rows.Float32,
		}
		want := mustLoad(t, options)
		options.Paths = nil
		for _, sparse := range []bool{false, true} {
			for _, parts := range [][]*Rows{
				{held(all, 50, sparse)},
				{nil, held(all[:7], 50, sparse), {}, held(all[7:], 50, !sparse)},
			} {
				before := slices.Clone(parts[len(parts)-1].Values)
				got, err := cut{len(parts), 2, 900}.load(t, options, parts...)
				check(t, err)
				equal(t, "shards", got.shards, want.shards)
				equal(t, "schema", got.Schema, want.Schema)
				equal(t, "fingerprint", got.Fingerprint, want.Fingerprint)
				equal(t, "the caller's values", parts[len(parts)-1].Values, before)
			}
		}
	}
	got, err := whole.load(t, Options{}, &Rows{Features: 1, Values: []float64{1, 2}, Labels: []float64{0, 1}, Weights: []float64{1, 3}})
	check(t, err)
	equal(t, "weighted all", got.shards, mustLoad(t, Options{Paths: saved(t, "0:1 1:1\n1:3 1:2\n")}).shards)
}

func TestRowsInMemoryThatCannotBeUsed(t *testing.T) {
	good := func() *Rows {
		return &Rows{Features: 3, Values: []float64{1, 2, 3}, Indices: []int32{0, 1, 2}, Offsets: []int64{0, 1, 3}, Labels: []float64{0, 1}}
	}
	for cause, spoil := range map[string]func(*Rows){
		"on rank 1: there are 0 features":          func(r *Rows) { r.Features = 0 },
		"rank 1 has 4 features and an earlier":     func(r *Rows) { r.Features = 4 },
		"dense rows need 6 values, not 3":          func(r *Rows) { r.Indices, r.Offsets = nil, nil },
		"need 3 offsets and 3 indices, not 0 and":  func(r *Rows) { r.Offsets = nil },
		"there are 0 labels":                       func(r *Rows) { r.Labels = nil },
		"the offsets must start at 0, never fall":  func(r *Rows) { r.Offsets[1] = 4 },
		"1 weights and 2 labels":                   func(r *Rows) { r.Weights = []float64{1} },
		"only some ranks have weights":             func(r *Rows) { r.Weights = []float64{1, 1} },
		"memory:4: the index -1 is outside":        func(r *Rows) { r.Indices[1] = -1 },
		"memory:4: the index 3 is outside":         func(r *Rows) { r.Indices[1] = 3 },
		"memory:4: feature 2 appears twice":        func(r *Rows) { r.Indices[1] = 2 },
		"memory:3: column 0 (from 0) is NaN":       func(r *Rows) { r.Values[0] = math.NaN() },
		"memory:3: feature 0: 1e+31 is past":       func(r *Rows) { r.Values[0] = 1e31 },
		"memory:4: the label or weight is empty o": func(r *Rows) { r.Labels[1] = math.Inf(1) },
	} {
		bad := good()
		spoil(bad)
		if _, err := (cut{2, 1, 8}).load(t, Options{}, good(), bad); fault.Code(err) != fault.BadInput || !strings.Contains(err.Error(),
			cause) {
			t.Errorf("want %q, got: %v", cause, err)
		}
	}
	known := &schema.Schema{Task: schema.Regression, Features: 3, FirstIndex: 1}
	mustRefuse(t, Options{Known: known, Rows: &Rows{Features: 2, Values: []float64{1, 2}, Labels: []float64{1}}},
		"has 2 columns and the model has 3")
	mustRefuse(t, Options{}, "there are no rows of data")
	mustRefuse(t, Options{Rows: good(), Paths: []string{"a"}}, "both files and rows in memory")
}
