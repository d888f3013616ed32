package modelfile

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"localsgd/internal/data/scale"
	"localsgd/internal/objective/loss"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate"
	"gonum.org/v1/gonum/stat"

	"localsgd/collective"
	"localsgd/internal/data/load"
	"localsgd/internal/data/schema"
	"localsgd/internal/data/source/cell"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/store"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fromTable has three classes, and a column of every role.
func fromTable() *Model {
	return &Model{
		Meta: Meta{Format: format, Loss: loss.Softmax, L2: 0.01, Intercept: true, Scale: scale.Spread, Schema: schema.Schema{
			Task: schema.Multiclass, Features: 4, FirstIndex: 1, Labels: []schema.Label{{Number: -7}, {Text: "=sum"}, {Text: "b,c"}},
			Table: &schema.Table{Named: true, Columns: []schema.Column{
				{Name: "id", Role: schema.RoleIgnored}, {Name: "@x", Role: schema.RoleNumber, Mean: 0.5, Missing: 2},
				{Name: "day", Role: schema.RoleDate, Mean: 19000, DateOrder: cell.DayFirst}, {Name: "town", Role: schema.RoleText,
					Categories: []string{"Oslo", "Rio"}},
				{Name: "w", Role: schema.RoleWeight}, {Name: "y", Role: schema.RoleLabel, Categories: []string{"=sum", "b,c"}},
			}},
		}},
		Weights: []float64{1, 2, 3, 0.1, 0.2, 0.3, -1, 0, 1e-300, 4, 5, 6, -0.5, 0, 0.5},
	}
}

func binary() *Model {
	return &Model{
		Meta: Meta{Format: format, Loss: loss.Logistic, Intercept: true, Scale: scale.None, Schema: schema.Schema{
			Task: schema.Binary, Features: 2, FirstIndex: 1, Labels: []schema.Label{{Number: 0}, {Number: 1}}, Weighted: true,
		}},
		Weights: []float64{0.25, -2, 3},
	}
}

func encoded(t testing.TB, m *Model) []byte {
	var data bytes.Buffer
	check(t, m.Write(&data))
	return data.Bytes()
}

func loadBytes(t testing.TB, data []byte) (*Model, error) {
	path := filepath.Join(t.TempDir(), "model.npz")
	check(t, os.WriteFile(path, data, 0o666))
	return Load(path)
}

// The samples were written by the first release, and must load for ever.
func TestFilesOldAndNew(t *testing.T) {
	for name, want := range map[string]*Model{"table": fromTable(), "binary": binary()} {
		stored, err := Load("testdata/v1/" + name + ".npz")
		check(t, err)
		stored.Format = format
		fresh, err := loadBytes(t, encoded(t, want))
		check(t, err)
		if !reflect.DeepEqual(stored, want) || !reflect.DeepEqual(fresh, want) {
			t.Errorf("%s: the sample gives %+v and a new file %+v; want %+v", name, stored, fresh, want)
		}
	}
}

func TestDamageNeverGivesAnotherModel(t *testing.T) {
	good := encoded(t, binary())
	for i := range good {
		spoilt := slices.Clone(good)
		spoilt[i] ^= 4
		if m, err := loadBytes(t, spoilt); fault.Code(err) != fault.BadInput && !reflect.DeepEqual(m, binary()) {
			t.Fatalf("with byte %d changed: %+v, %v", i, m, err)
		}
	}
	if _, err := loadBytes(t, good[:len(good)-1]); fault.Code(err) != fault.BadInput {
		t.Errorf("cut short: %v", err)
	}
}

func TestModelsThatMakeNoSense(t *testing.T) {
	for cause, spoil := range map[string]func(*Model){
		"not finite":           func(m *Model) { m.Weights[1] = math.NaN() },
		"does not fit":         func(m *Model) { m.Task = schema.Binary },
		"out of range":         func(m *Model) { m.FirstIndex = 2 },
		"make 3 features, not": func(m *Model) { m.Table.Columns[1].Role = schema.RoleIgnored },
		"unknown role":         func(m *Model) { m.Table.Columns[0].Role = "image" },
	} {
		m := fromTable()
		spoil(m)
		if _, err := loadBytes(t, encoded(t, m)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("want %q, got: %v", cause, err)
		}
	}
}

func TestALossThatIsNotKnown(t *testing.T) {
	m := binary()
	m.Loss = "ramp"
	m, err := loadBytes(t, encoded(t, m))
	check(t, err)
	if m.HasProbabilities() {
		t.Error("its scores are taken for log-odds")
	}
	for _, needs := range []schema.Task{loss.TaskOf(m.Loss), schema.Regression} {
		if err := m.CheckLoss("m", needs); fault.Code(err) != fault.BadInput || !strings.Contains(err.Error(),
			`the loss "ramp" does not fit a "binary" task`) {
			t.Errorf("if it needs %q: %v", needs, err)
		}
	}
}

func TestScoresAndProbabilities(t *testing.T) {
	m, scores := fromTable(), make([]float64, 3)
	m.Score(scores, &raw.Row{Index: []uint32{0, 3}, Values: []float64{-1000, 1}})
	if want := []float64{-996.5, -1995, -2993.5}; !slices.Equal(scores, want) || m.Class(scores) != 0 {
		t.Errorf("the scores are %v, not %v", scores, want)
	}
	scores = []float64{1000, 1000 + math.Log(3), -1000}
	if m.ToProbabilities(scores); !floats.EqualApprox(scores, []float64{0.25, 0.75, 0}, 1e-12) {
		t.Errorf("softmax gives %v", scores)
	}
	scores = []float64{math.Log(3)}
	if binary().ToProbabilities(scores); math.Abs(scores[0]-0.75) > 1e-15 {
		t.Errorf("the logistic function gives %v", scores)
	}
}

func TestFiguresCountRowsByWeight(t *testing.T) {
	f := binary().NewFigures(loss.New(loss.Logistic, loss.Options{}).Value)
	for _, row := range [][3]float64{{1, 1, 2}, {1, -1, 1}, {-1, -1, 1}, {9, -1, 0}} {
		f.Add(row[:1], row[1], row[2])
	}
	near, far := math.Log1p(math.Exp(-1)), math.Log1p(math.E)
	if got, want := []float64{float64(f.Rows), f.Accuracy(), f.AUC(), f.Loss()},
		[]float64{3, 0.75, 0.75, (3*near + far) / 4}; !floats.EqualApprox(got, want, 1e-12) {
		t.Errorf("got %v, want %v", got, want)
	}
	f = (&Model{Meta: Meta{Loss: loss.Squared, Schema: schema.Schema{Task: schema.Regression}}}).NewFigures(loss.New(loss.Squared,
		loss.Options{}).Value)
	f.Add([]float64{1}, 4, 1)
	f.Add([]float64{1}, 0, 7)
	if f.RMSE() != math.Sqrt2 || f.Loss() != 1 || !math.IsNaN(f.AUC()) {
		t.Errorf("RMSE %v, loss %v, AUC %v", f.RMSE(), f.Loss(), f.AUC())
	}
}

func TestAUCMatchesGonumInBoundedMemory(t *testing.T) {
	draws := rand.New(rand.NewPCG(1, 1))
	for _, c := range []struct {
		name      string
		rows      int
		shape     func(score float64, i int) float64
		tolerance float64
	}{
		{"few, with ties", 5000, func(s float64, _ int) float64 { return math.Round(4 * s) }, 1e-12},
		{"many, close together", rankingCapacity + 200_000, func(s float64, _ int) float64 { return 5 + 1e-9*s }, 2e-5},
		{"many, drifting, half of them tied", rankingCapacity + 200_000,
			func(s float64, i int) float64 { return max(0, s+float64(i)/4e5-1.5) }, 2e-5},
	} {
		var r ranking
		scores, positive := make([]float64, c.rows), make([]bool, c.rows)
		for i := range scores {
			class := draws.IntN(2)
			scores[i], positive[i] = c.shape(draws.NormFloat64()+float64(class), i), class == 1
			r.add(scores[i], class, 1)
		}
		held := len(r.groups)
		stat.SortWeightedLabeled(scores, positive, nil)
		truePositive, falsePositive, _ := stat.ROC(nil, scores, positive, nil)
		if got, want := r.area(), integrate.Trapezoidal(falsePositive, truePositive); math.Abs(got-want) > c.tolerance ||
			held > rankingCapacity {
			t.Errorf("%s: got %v from %d groups, want %v", c.name, got, held, want)
		}
	}
}

func TestExportCSVKeepsNamesAsText(t *testing.T) {
	var text strings.Builder
	check(t, fromTable().ExportCSV(&text))
	check(t, binary().ExportCSV(&text))
	const want = `feature,-7,'=sum,"b,c"
(intercept),-0.5,0,0.5
'@x,1,2,3
day,0.1,0.2,0.3
town=Oslo,-1,0,1e-300
town=Rio,4,5,6
feature,weight
(intercept),3
1,0.25
2,-2
`
	if text.String() != want {
		t.Errorf("got:\n%s", &text)
	}
}

func TestExportJSON(t *testing.T) {
	var text bytes.Buffer
	check(t, fromTable().ExportJSON(&text))
	var got struct {
		Meta
		Names []string    `json:"feature_names"`
		Coef  [][]float64 `json:"coef"`
		Bias  []float64   `json:"intercept"`
	}
	check(t, json.Unmarshal(text.Bytes(), &got))
	if !reflect.DeepEqual(got.Meta, fromTable().Meta) || got.Names[3] != "town=Rio" ||
		!slices.Equal(got.Coef[2], []float64{3, 0.3, 1e-300, 6}) || !slices.Equal(got.Bias, []float64{-0.5, 0, 0.5}) {
		t.Errorf("got:\n%s", &text)
	}
}

func TestWhatLIBLINEARCannotHold(t *testing.T) {
	for cause, spoil := range map[string]func(*Model){
		`one is "yes"`:          func(m *Model) { m.Labels[1].Text = "yes" },
		`one is "0.5"`:          func(m *Model) { m.Labels[1].Number = 0.5 },
		`one is "3000000000"`:   func(m *Model) { m.Labels[1].Number = 3e9 },
		"counted from 0":        func(m *Model) { m.FirstIndex = 0 },
		`the date column "day"`: func(m *Model) { m.Table = fromTable().Table },
	} {
		m := binary()
		spoil(m)
		var text strings.Builder
		if err := m.ExportLIBLINEAR(&text); fault.Code(err) != fault.BadInput || !strings.Contains(err.Error(), cause) || text.Len() > 0 {
			t.Errorf("want %q and no output, got %v and %q", cause, err, &text)
		}
	}
}

// withMeta is a model file whose meta.json is replaced, with a checksum to match.
func withMeta(t testing.TB, meta []byte) []byte {
	good := encoded(t, fromTable())
	from, err := zip.NewReader(bytes.NewReader(good), int64(len(good)))
	check(t, err)
	var data bytes.Buffer
	to := zip.NewWriter(&data)
	check(t, errors.Join(to.Copy(from.File[0]), to.Copy(from.File[1]), store.AddMember(to, "meta.json", meta), to.Close()))
	return data.Bytes()
}

func TestALaterFormatIsRefused(t *testing.T) {
	if _, err := loadBytes(t, withMeta(t, []byte(`{"labels": [{"name": "a"}], "format": 99}`))); err == nil ||
		!strings.Contains(err.Error(), "use a later version") {
		t.Errorf("got: %v", err)
	}
}

// FuzzMeta shows that any model that loads can be used.
func FuzzMeta(f *testing.F) {
	seed, err := json.Marshal(fromTable().Meta)
	check(f, err)
	f.Add(seed)
	data := filepath.Join(f.TempDir(), "data.csv")
	check(f, os.WriteFile(data, []byte("@x,day,town,y\n1,2024-01-01,Rio,=sum\n,,,\n,,Lima,-7\n"), 0o666))
	f.Fuzz(func(t *testing.T, meta []byte) {
		m, err := loadBytes(t, withMeta(t, meta))
		if err == nil {
			check(t, errors.Join(m.ExportCSV(io.Discard), m.ExportJSON(io.Discard)))
			err = m.CheckLoss("", loss.TaskOf(m.Loss))
		}
		if err == nil {
			kind := loss.New(m.Loss, loss.Options{Classes: len(m.Labels), Parameter: m.HuberDelta})
			scores, figures := make([]float64, m.Outputs()), m.NewFigures(kind.Value)
			add := func(_ *int, row *load.StreamRow) {
				if m.Score(scores, &row.Row.Row); row.Known {
					figures.Add(scores, row.Target, row.Weight)
				}
			}
			stream := load.Stream[int]{
				Paths: []string{data}, Schema: &m.Schema,
				NewAdder: func() func(*int, *load.StreamRow) { return add }, Take: func(*int) error { return nil },
			}
			_, err = stream.Run(collective.Solo())
		}
		if fault.Code(err) == fault.Failure {
			t.Fatal(err)
		}
	})
}
