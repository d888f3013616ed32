package e2e

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"

	"localsgd/model"
)

func (d workdir) records(command string) [][]string {
	d.Helper()
	records, err := csv.NewReader(strings.NewReader(d.succeed(0, command).Stdout)).ReadAll()
	d.check(err)
	return records
}

func (d workdir) number(text string) float64 {
	d.Helper()
	number, err := strconv.ParseFloat(text, 64)
	d.check(err)
	return number
}

// checkReasons works the reasons out from the exported weights and the rows, which have their features by name.
func (d workdir) checkReasons(data string, rows []map[string]float64, weights []float64, scored func(*model.Model, int) model.Prediction) {
	d.Helper()
	exported, means, total := d.records("export run/model.npz --format csv"), map[string]float64{}, 0.0
	for i, row := range rows {
		for name, value := range row {
			means[name] += weights[i] * value
		}
		total += weights[i]
	}
	m, err := model.Load(d.path("run/model.npz"))
	d.check(err)
	m, err = m.WithReasons(2)
	d.check(err)
	lines := d.records("predict run/model.npz --reasons 2 " + data)
	if got := strings.Join(lines[0], " "); got != "prediction reason_1 effect_1 reason_2 effect_2" || len(lines) != len(rows)+1 {
		d.Fatalf("%d lines under %q", len(lines), got)
	}
	used := slices.DeleteFunc(exported[2:], func(feature []string) bool { return means[feature[0]] == 0 })
	for i, line := range lines[1:41] {
		output, effects := max(1, slices.Index(exported[0], line[0])), map[string]float64{}
		for _, feature := range used {
			column, _, _ := strings.Cut(feature[0], "=")
			effects[column] += d.number(feature[output]) * (rows[i][feature[0]] - means[feature[0]]/total)
		}
		want := slices.SortedFunc(maps.Keys(effects), func(a, b string) int { return cmp.Compare(math.Abs(effects[b]), math.Abs(effects[a])) })
		for k, reason := range scored(m, i).Reasons[:2] {
			name, size := line[1+2*k], d.number(line[2+2*k])
			if name != want[k] || math.Abs(size-effects[name]) > 1e-5 || reason != (model.Reason{Column: name, Effect: size}) {
				d.Fatalf("row %d: predict gives %v and package model %v; want %s, %v", i, line, reason, want[k], effects[want[k]])
			}
		}
	}
}

func TestReasonsOfATable(t *testing.T) {
	for ranks, loss := range map[int]string{0: "squared", 3: "softmax"} {
		t.Run(loss, func(t *testing.T) {
			d, draws := newWorkdir(t), rand.New(rand.NewPCG(1, 2))
			var rows []map[string]float64
			var records [][]string
			var weights []float64
			text := "stamp,debt,town,job,w,y\n"
			for range 300 {
				stamp, debt, town, job := 1e9+draws.IntN(100), draws.NormFloat64(), draws.IntN(4), draws.IntN(2)
				y, w := int(max(0, min(2, debt+float64(town*job)/2+(float64(stamp)-1e9)/99))), 1+draws.IntN(3)
				line := fmt.Sprintf("%d,%v,t%d,j%d,%d,%d", stamp, debt, town, job, w, y)
				text, records, weights = text+line+"\n", append(records, strings.Split(line, ",")), append(weights, float64(w))
				rows = append(rows, map[string]float64{"stamp": float64(stamp), "debt": debt, fmt.Sprint("town=t", town): 1,
					fmt.Sprint("job=j", job): 1, fmt.Sprintf("town:job=t%d:j%d", town, job): 1})
			}
			d.write("rows.csv", text)
			d.succeed(ranks, "train rows.csv --numeric stamp --weight w --cross town:job --l2 0.01 --out run --loss "+loss)
			d.checkReasons("rows.csv", rows, weights, func(m *model.Model, i int) model.Prediction {
				table, err := m.Table([]string{"stamp", "debt", "town", "job", "w", "y"})
				d.check(err)
				p, err := table.Predict(records[i])
				d.check(err)
				return p
			})
			header := d.records("predict run/model.npz rows.csv --reasons 99 --keep town --scores")[0]
			if header[0] != "town" || header[len(header)-1] != "effect_5" {
				t.Errorf("four columns and a cross give the header %v", header)
			}
		})
	}
}

// A feature that a row lacks may be its reason. The last index makes the data wide, so that the ranks share the means.
func TestReasonsOfSparseRows(t *testing.T) {
	for ranks, last := range map[int]int{0: 9, 2: 70_000} {
		t.Run(fmt.Sprint(last), func(t *testing.T) {
			d, draws := newWorkdir(t), rand.New(rand.NewPCG(3, 4))
			var rows []map[string]float64
			var lines []string
			for i := range 900 {
				row, line, y := map[string]float64{}, "", 0.0
				indices := []int{1, 2, 3, 4, last}
				for k := 0; k < 20 && last > 9; k++ { // enough of them that they are not taken for ids
					indices = append(indices, 10+20*i+k)
				}
				for _, index := range indices {
					if value := 1 + draws.Float64(); draws.IntN(5) > 0 {
						row[strconv.Itoa(index)], line, y = value, line+fmt.Sprintf(" %d:%v", index, value), y+value*float64(max(0, 5-index))
					}
				}
				rows, lines = append(rows, row), append(lines, fmt.Sprint(y, line))
			}
			d.write("rows.svm", strings.Join(lines, "\n")+"\n")
			d.succeed(ranks, "train rows.svm --loss squared --l2 0.01 --out run")
			d.checkReasons("rows.svm", rows, slices.Repeat([]float64{1}, len(rows)), func(m *model.Model, i int) model.Prediction {
				p, err := m.PredictLIBSVM(lines[i])
				d.check(err)
				return p
			})
		})
	}
}

func TestAReleasesModelHasNoReasons(t *testing.T) {
	d := newWorkdir(t)
	old, err := os.ReadFile("../model/testdata/prices.npz")
	d.check(err)
	d.write("prices.npz", string(old))
	d.write("rows.svm", "1 1:1\n")
	d.refused(d.run(0, "predict prices.npz rows.svm --reasons 1"), 2, "no mean row.*train it again")
}

func TestBucketsAreNamedByTheirCommonestWord(t *testing.T) {
	d, draws := newWorkdir(t), rand.New(rand.NewPCG(5, 6))
	zipf, counts, text := rand.NewZipf(draws, 1.2, 3, 3000), map[string]int{}, []string{"note,y"}
	for i := range 60_000 { // several pieces for each rank
		a, b := fmt.Sprint("w", zipf.Uint64()), fmt.Sprint("é", zipf.Uint64())
		counts[a], counts[b], counts[a+" "+b] = counts[a]+1, counts[b]+1, counts[a+" "+b]+1
		text = append(text, fmt.Sprintf("%s! %s,%d", a, strings.ToUpper(b), i%2))
	}
	d.write("notes.csv", strings.Join(text, "\n")+"\nnever never,\n")
	commonest := make([]string, 256)
	for _, word := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }) {
		if name := &commonest[xxhash.Sum64String(word)%256]; counts[word] > counts[*name] {
			*name = word
		}
	}
	named := func(run string) (words []string) {
		for _, feature := range d.records("export --format csv " + run + "/model.npz")[2:] {
			words = append(words, strings.TrimPrefix(feature[0], "note="))
		}
		return words
	}
	for _, ranks := range []int{0, 3} {
		d.succeed(ranks, "train notes.csv --text note --hash 8 --l2 1 --force --out run")
		if got := named("run"); !slices.Equal(got, commonest) {
			t.Errorf("%d ranks: got %q, want %q", ranks, got, commonest)
		}
	}

	d.write("monday.csv", "note,y\nsun,0\nrain,1\n")
	d.write("tuesday.csv", "note,y\nsnow,0\nrain,1\n")
	d.succeed(0, "train monday.csv --text note --min-count 1 --l2 1 --out monday")
	d.succeed(0, "train tuesday.csv --init monday/model.npz --l2 1 --out tuesday")
	if got, want := named("tuesday"), append(named("monday"), "snow"); !slices.Equal(got, want) || !slices.Contains(got, "sun") {
		t.Errorf("a continued model has %q, want %q", got, want)
	}
}
