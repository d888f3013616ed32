package load

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"localsgd/collective"
	"localsgd/internal/data/partition"
	"localsgd/internal/data/scale"
	"localsgd/internal/sys/scatter"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"localsgd/internal/data/generate"
	"localsgd/internal/data/schema"
	"localsgd/kernels/rows"
)

// numbered rows hold their number, from 1, as their only feature. The first third are negative.
func numbered(t *testing.T, n int) []string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "%d 1:%d\n", min(1, 3*i/n), i+1)
	}
	return saved(t, text.String())
}

func column(rows []stored, feature uint32) (values []float64) {
	for _, row := range rows {
		values = append(values, row.Values[feature])
	}
	return values
}

func TestShardsDependOnNeitherRanksNorThreads(t *testing.T) {
	draws := rand.New(rand.NewPCG(6, 6))
	for trial := range 12 {
		n := 30 + draws.IntN(60)
		options := Options{
			Paths: numbered(t, n), Workers: 1 + draws.IntN(12), Seed: draws.Uint64(),
			Partition: []partition.Kind{partition.Random, partition.RoundRobin, partition.Contiguous}[trial%3],
			Holdout:   []float64{0, 0.23}[trial%2],
		}
		got := mustLoad(t, options)
		equal(t, "rows held out", len(got.test), int(math.Round(options.Holdout*float64(n))))
		seen := column(got.test, 0)
		for _, shard := range got.shards {
			if spare := len(shard) - int(got.Rows)/options.Workers; spare < 0 || spare > 1 {
				t.Errorf("%+v: a shard has %d of %d rows", options, len(shard), got.Rows)
			}
			seen = append(seen, column(shard, 0)...)
		}
		slices.Sort(seen)
		equal(t, "every row once", seen, floats.Span(make([]float64, n), 1, float64(n)))
	}
}

func TestPartitions(t *testing.T) {
	paths := numbered(t, 600)
	first := func(kind partition.Kind, seed uint64) []stored {
		got, err := whole.load(t, Options{Paths: paths, Workers: 4, Partition: kind, Seed: seed})
		check(t, err)
		return got.shards[0]
	}
	equal(t, "contiguous", column(first(partition.Contiguous, 1), 0), floats.Span(make([]float64, 150), 1, 150))
	equal(t, "round-robin", column(first(partition.RoundRobin, 1), 0), floats.Span(make([]float64, 150), 1, 597))
	equal(t, "a random shard's negatives, though the file is sorted", slices.IndexFunc(first(partition.Random, 1),
		func(r stored) bool { return r.Label > 0 }), 50)
	if slices.Equal(column(first(partition.Random, 1), 0), column(first(partition.Random, 2), 0)) {
		t.Error("the seed does not change the shards")
	}
}

func TestWeightsAverageOne(t *testing.T) {
	paths := saved(t, "1:4 1:1\n1:2 1:1\n0:2 1:1\n0:0 1:1\n")
	for balanced, want := range map[bool][]float64{false: {2, 1, 1, 0}, true: {4.0 / 3, 2.0 / 3, 2, 0}} {
		var got []float64
		for _, row := range mustLoad(t, Options{Paths: paths, Balanced: balanced}).rows() {
			got = append(got, row.Weight)
		}
		equal(t, fmt.Sprint("balanced ", balanced), got, want)
	}
	mustRefuse(t, Options{Paths: paths, Balanced: true, Task: schema.Regression}, "--class-weight needs classes")
}

// unlike has a timestamp whose spread float32 cannot hold, a huge column, a tiny one and a constant.
func unlike(t *testing.T) (paths []string, rows [][]float64) {
	draws := rand.New(rand.NewPCG(7, 7))
	var text strings.Builder
	for i := range 50 {
		row := []float64{1.7e9 + float64(draws.IntN(60)), 1e5 * draws.NormFloat64(), 1e-4 * draws.Float64(), 3}
		fmt.Fprintf(&text, "%d 1:%v 2:%v 3:%v 4:%v\n", i%2, row[0], row[1], row[2], row[3])
		rows = append(rows, row)
	}
	return saved(t, text.String()), rows
}

func TestScalingKeepsTheScoresInTheUsersUnits(t *testing.T) {
	paths, original := unlike(t)
	for _, scale := range []scale.Scaling{scale.Auto, scale.Standard, scale.MaxAbs, scale.None} {
		got := mustLoad(t, Options{Paths: paths, TestPaths: paths, Scale: scale, Intercept: true, Centre: true, Precision: rows.Float32})
		scaled := []float64{0.5, -1, 2, 0.25, 7}
		user := slices.Clone(scaled)
		weights := scatter.Share(collective.Solo(), user[:4], 1)
		got.Transform.ToUser(collective.Solo(), weights, user[4:])
		for i, row := range append(got.rows(), got.test...) {
			score := scaled[4]
			for feature, value := range row.Values {
				score += value * scaled[feature]
			}
			if want := floats.Dot(user[:4], original[i%len(original)]) + user[4]; math.Abs(score-want) > 1e-5*max(1, math.Abs(want),
				1e5*math.Abs(user[1])) {
				t.Fatalf("%s: row %d scores %v as stored, and %v in the user's units", scale, i, score, want)
			}
		}
		if got.Transform.FromUser(collective.Solo(), weights, user[4:]); !floats.EqualApprox(user, scaled, 1e-6) {
			t.Errorf("%s: there and back gives %v", scale, user)
		}
	}
}

func TestAutomaticScaling(t *testing.T) {
	paths, _ := unlike(t)
	got := mustLoad(t, Options{Paths: paths, Scale: scale.Auto, Intercept: true, Precision: rows.Float32})
	noted(t, got.Notes, "each is divided by its spread")
	for feature := range uint32(3) {
		if mean, deviation := stat.PopMeanStdDev(column(got.rows(), feature), nil); math.Abs(mean) > 1e-5 || math.Abs(deviation-1) > 1e-5 {
			t.Errorf("feature %d has the mean %v and the deviation %v", feature, mean, deviation)
		}
	}
	alike := mustLoad(t, Options{Paths: saved(t, "1 1:0.5 2:1\n0 1:-2 3:1\n"), Scale: scale.Auto, Intercept: true})
	equal(t, "comparable columns", alike.rows(), []stored{dense(1, 0.5, 1), dense(-1, -2, 0, 1)})
}

func TestSparseDataStaysSparseWhenCentred(t *testing.T) {
	text, original := randomLIBSVM(rand.New(rand.NewPCG(8, 8)), 40, 200, 0.03)
	got, err := whole.load(t, Options{Paths: saved(t, text), Scale: scale.Standard, Intercept: true})
	check(t, err)
	for i, row := range got.rows() {
		equal(t, "non-zeros", len(row.Values), len(original[i].Values))
	}
}

func TestContinuingAddsFeaturesButNoClasses(t *testing.T) {
	known := &schema.Schema{
		Task: schema.Multiclass, Features: 2, FirstIndex: 1, Labels: []schema.Label{{Number: 1}, {Number: 5}, {Number: 9}},
	}
	got := mustLoad(t, Options{Paths: saved(t, "9 1:1 4:2\n9 2:1\n"), Known: known})
	equal(t, "rows", got.rows(), []stored{dense(2, 1, 0, 0, 2), dense(2, 0, 1)})
	equal(t, "features", got.Schema.Features, 4)
	mustRefuse(t, Options{Paths: saved(t, "9 1:1\n2 1:1\n"), Known: known}, "a:2: the label 2 is not one of the model's classes")
}

func TestGenerate(t *testing.T) {
	written := func(recipe generate.Recipe) string {
		var text bytes.Buffer
		check(t, generate.Write(&text, recipe))
		return text.String()
	}
	recipe := generate.Recipe{Rows: 3000, Features: 400, Nonzeros: 10, Task: schema.Regression, Noise: 0.5, Seed: 1}
	text := written(recipe)
	equal(t, "the same seed", written(recipe), text)
	got, err := whole.load(t, Options{Paths: saved(t, text)})
	check(t, err)
	var labels []float64
	for _, row := range got.rows() {
		labels = append(labels, row.Label)
	}
	if perRow, variance := float64(got.Nonzeros)/3000, stat.Variance(labels, nil); got.Rows != 3000 || got.Schema.Features != 400 ||
		math.Abs(perRow-10) > 0.3 || math.Abs(variance-1.25) > 0.15 {
		t.Errorf("%d rows, %d features, %v non-zeros a row, and labels of variance %v", got.Rows, got.Schema.Features, perRow, variance)
	}
	if recipe.Seed++; written(recipe) == text {
		t.Error("another seed gives the same rows")
	}
	got, err = whole.load(t, Options{
		Paths: saved(t, written(generate.Recipe{Rows: 3000, Features: 12, Task: schema.Multiclass, Classes: 4, Spectrum: 2})),
		Task:  schema.Multiclass,
	})
	check(t, err)
	if variance := stat.Variance(column(got.rows(), 9), nil); len(got.Schema.Labels) != 4 || math.Abs(variance-0.01) > 0.001 {
		t.Errorf("%d classes, and feature 10 has the variance %v", len(got.Schema.Labels), variance)
	}
}
