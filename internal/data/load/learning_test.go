package load

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"localsgd/internal/data/npz"
	"localsgd/internal/data/scale"
	"localsgd/internal/data/schema"
)

func TestHeldOutRowsTeachNothing(t *testing.T) {
	// The first column tells which rows are held out. In the second file, all their other cells are changed.
	table := func(changed func(i int) bool) []string {
		return saved(t, lines("x,n,t,sent,y", 90, func(i int) string {
			if changed(i) {
				return fmt.Sprintf("%d,9999,new%d,2031-01-01,%d", i, i%2, i%2)
			}
			return fmt.Sprintf("%d,%s,t%d,2024-01-%02d,%s", i, []string{"", "1.5", "4"}[i%3], i%4, 1+i%28, []string{"0", "1"}[i%2])
		})+"90,1,t1,2024-01-01,\n")
	}
	options := Options{Paths: table(func(int) bool { return false }), Holdout: 0.3, Seed: 3}
	plain := mustLoad(t, options)
	held := column(plain.test, 0)
	options.Paths = table(func(i int) bool { return slices.Contains(held, float64(i)) })
	changed := mustLoad(t, options)
	equal(t, "the schema and the training rows", []any{changed.Schema, changed.rows()}, []any{plain.Schema, plain.rows()})
	noted(t, changed.Notes, `27 cell\(s\) hold a category that the training data lacks`)

	options.Columns.Rules = schema.RulesOf(2)
	equal(t, "a release's categories", len(mustLoad(t, options).Schema.Table.Columns[2].Categories), 6)
}

func TestAWeightIsARepeatedRow(t *testing.T) {
	cells, weights := []string{"1,a", "2,b", ",a", "10,c", "9999,d", "4,e", "-3,"}, []int{9, 9, 3, 1, 0, 2, 1}
	weighted, repeated := "x,t,w,y\n", "x,t,w,y\n"
	for i, row := range cells {
		weighted += fmt.Sprintf("%s,%d,%d.5\n", row, weights[i], i)
		repeated += strings.Repeat(fmt.Sprintf("%s,1,%d.5\n", row, i), weights[i])
	}
	for _, scaling := range []scale.Scaling{scale.Auto, scale.Standard, scale.MaxAbs} {
		options := Options{Scale: scaling, Intercept: true, Columns: schema.Choice{Weight: "w", MinCount: 2}}
		var learnt [2][]any
		for i, text := range []string{weighted, repeated} {
			options.Paths = saved(t, text)
			got := mustLoad(t, options)
			learnt[i] = []any{got.Schema.FeatureNames(), got.Schema.Table.Columns[0].Mean}
		}
		equal(t, string(scaling), learnt[0], learnt[1])
		equal(t, "features", learnt[0][0], []string{"x", "x (missing)", "t=a", "t=b", "t=e", "t (rare)", "t (missing)"})
	}
	// Survey weights do not make an identifier repeat.
	survey := saved(t, lines("who,x,w,y", 40, func(i int) string { return fmt.Sprint("p", i, ",", i%3, ",250,", i%2) }))
	equal(t, "features", mustLoad(t, Options{Paths: survey, Columns: schema.Choice{Weight: "w"}}).Schema.FeatureNames(), []string{"x"})
}

func TestAMatrixsMeansComeFromItsTrainingRows(t *testing.T) {
	values, weights := make([]float64, 80), make([]float64, 40)
	for i := range weights {
		values[2*i], values[2*i+1], weights[i] = float64(i), float64(i), float64(i%3)
	}
	values[1] = math.NaN()
	each := testArray{npz.Float64, []int64{40}, weights}
	paths := savedArrays(t, map[string]testArray{"X": {npz.Float64, []int64{40, 2}, values}, "y": each, "sample_weight": each})
	got := mustLoad(t, Options{Paths: paths, Holdout: 0.25, Task: schema.Regression})
	var sum, total float64
	for _, row := range got.rows() {
		sum, total = sum+row.Weight*row.Values[0], total+row.Weight
	}
	if mean := got.Schema.Means[1]; math.Abs(mean-sum/total) > 1e-5 {
		t.Errorf("the mean is %v, and that of the training rows %v", mean, sum/total)
	}
}

func TestHoldoutKeepsGroupsWhole(t *testing.T) {
	paths := saved(t, lines("x,patient,y", 240, func(i int) string { return fmt.Sprint(i%40+1, ",p", i%40, ",", i%2) }))
	got := mustLoad(t, Options{Paths: paths, Holdout: 0.25, Workers: 3, Columns: schema.Choice{Group: "patient"}})
	equal(t, "held-out rows", len(got.test), 60)
	for _, patient := range column(got.rows(), 0) {
		equal(t, "a patient on both sides", slices.Contains(column(got.test, 0), patient), false)
	}
	one := saved(t, "x,g,y\n1,a,0\n2,a,1\n3,a,0\n4,a,1\n")
	mustRefuse(t, Options{Paths: one, Holdout: 0.25, Columns: schema.Choice{Group: "g"}}, "--group g gives only one")
}

func TestTimePutsTheRowsInOrder(t *testing.T) {
	// Five rows share each of twenty times, which are out of order, and some negative.
	when := func(i int) int { return i*7%20 - 5 }
	for name, spell := range map[string]func(int) string{
		"numbers": func(n int) string { return fmt.Sprint(n) },
		"dates":   func(n int) string { return fmt.Sprintf("%02d/03/2024", n+6) },
	} {
		paths := saved(t, lines("x,y,when", 100, func(i int) string { return fmt.Sprint(when(i)+100, ",", i%2, ",", spell(when(i))) }))
		options := Options{Paths: paths, Holdout: 0.21, Folds: 4, Columns: schema.Choice{Time: "when"}}
		got := mustLoad(t, options)
		equal(t, name+": the latest rows", []any{len(got.test), slices.Min(column(got.test, 0))}, []any{20, 111.0})
		for _, c := range cuts {
			got, err := c.load(t, options)
			check(t, err)
			for _, shard := range got.Shards {
				for i, row := range got.rows() {
					equal(t, name+": a row's fold", int(shard.Folds[i]), int(row.Values[0]-95)/4)
				}
			}
		}
	}
	same := saved(t, "t,x,y\n1,1,0\n1,2,1\n1,3,0\n1,4,1\n")
	mustRefuse(t, Options{Paths: same, Holdout: 0.5, Columns: schema.Choice{Time: "t"}}, "all have the same --time")
	mustRefuse(t, Options{Paths: same, Columns: schema.Choice{Time: "t", Group: "x"}}, "--group and --time")
	mustRefuse(t, Options{Paths: saved(t, "t,y\nnoon,0\nlate,1\n"), Columns: schema.Choice{Time: "t"}}, `is "noon"; give --time a column`)
	mustRefuse(t, Options{Paths: saved(t, "t,y\n1,0\n,1\n"), Columns: schema.Choice{Time: "t"}}, "a:3: .*--time is missing")
}

func TestOptionalFoldsAreFilledAsFarAsTheRowsGo(t *testing.T) {
	paths := saved(t, "t,g,y\n1,a,0\n1,a,1\n2,b,0\n2,b,1\n2,c,1\n")
	for want, choice := range map[int]schema.Choice{5: {}, 3: {Group: "g"}, 2: {Time: "t"}} {
		got := mustLoad(t, Options{Paths: paths, Folds: 10, FoldsOptional: true, Columns: choice})
		equal(t, "folds", int(slices.Max(got.Shards[0].Folds))+1, want)
	}
}

func TestCompleteRowsAreChosenBeforeAnythingIsLearnt(t *testing.T) {
	// A gap in an identifier or in an empty column loses no row, and None is missing only among numbers.
	paths := saved(t, lines("name,x,t,empty,y", 40, func(i int) string { return fmt.Sprint("n", i, "a,", i%2+1, ",None,,", i%2) })+
		",3,a,,1\nb1,None,b,,0\nb2,900,,,0\n")
	got := mustLoad(t, Options{Paths: paths, Columns: schema.Choice{CompleteRows: true}})
	equal(t, "rows", got.Rows, int64(41))
	equal(t, "features", got.Schema.FeatureNames(), []string{"x", "t=a", "t=None"})
	noted(t, got.Notes, `2 row\(s\) have a missing cell`)
	mustRefuse(t, Options{Paths: saved(t, "a,b,y\n1,,0\n,2,1\n"), Columns: schema.Choice{CompleteRows: true}}, "--mark-missing")
}
