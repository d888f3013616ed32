package e2e

import (
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"localsgd/model"
)

// mixedTable has columns of every kind, with gaps and in many spellings. New data comes in
// another order, with a byte-order mark, a column and a town of its own, and no labels.
func mixedTable(rows, classes int, fresh bool) string {
	draws := rand.New(rand.NewPCG(uint64(rows), 1))
	pick := func(choices ...string) string { return choices[draws.IntN(len(choices))] }
	text := "id,Body Mass,town,since,member,y\n"
	if fresh {
		text = "\ufeffmember,Town,remark,since,body_mass\n"
	}
	for i := range rows {
		y := draws.IntN(classes)
		size := draws.NormFloat64() + float64(y)
		mass := pick(fmt.Sprint(size), fmt.Sprintf(" %.3e ", size), fmt.Sprintf(`"$1,%03d.50"`, i), "12.5%", "NA", "-", "")
		town := pick("Oslo", " OSLO", `"Rio, RJ"`, `"the ""Hague"""`, "Troms\u00f8", "None", "")
		since := pick(fmt.Sprintf("%d/03/2024", 13+y), "01/02/2024", "2023-05-06 14:30", "3 May 2022", "")
		if member := pick("true", "FALSE", "1", "?"); fresh {
			text += fmt.Sprintf("%s,%s,x,%s,%s\n", member, pick(town, town, "Lima"), since, mass)
		} else {
			text += fmt.Sprintf("%d,%s,%s,%s,%s,%d\n", i, mass, town, since, member, y)
		}
	}
	return text
}

// sameAsPredict holds predictions to the predict command's, to the last bit.
func (d workdir) sameAsPredict(arguments string, got []model.Prediction) {
	d.Helper()
	lines := func(flags string) []string { return strings.Fields(d.succeed(0, "predict "+arguments+flags).Stdout) }
	same := func(line string, values []float64) bool {
		return slices.EqualFunc(strings.Split(line, ","), values, func(text string, value float64) bool {
			want, err := strconv.ParseFloat(text, 64)
			return err == nil && want == value
		})
	}
	if !slices.EqualFunc(lines(""), got, func(line string, p model.Prediction) bool {
		return line == p.Class || p.Class == "" && same(line, []float64{p.Value})
	}) {
		d.Errorf("%s: the predictions differ from predict's", arguments)
	}
	if got[0].Probabilities == nil {
		d.refused(d.run(0, "predict --proba "+arguments), 2, "gives no probabilities")
	} else if !slices.EqualFunc(lines(" --proba"), got, func(line string, p model.Prediction) bool {
		return same(line, p.Probabilities[len(p.Probabilities)-len(p.Scores):])
	}) {
		d.Errorf("%s: the probabilities differ from predict's", arguments)
	}
}

// scoresAsPredict scores a table through package model.
func (d workdir) scoresAsPredict(modelFile, tableFile string) {
	m, err := model.Load(d.path(modelFile))
	d.check(err)
	records, err := csv.NewReader(strings.NewReader(d.read(tableFile))).ReadAll()
	d.check(err)
	table, err := m.Table(records[0])
	d.check(err)
	var got []model.Prediction
	for _, record := range records[1:] {
		p, err := table.Predict(record)
		d.check(err)
		got = append(got, p)
	}
	d.sameAsPredict(modelFile+" "+tableFile, got)
}

func TestPackageModelScoresAsPredictDoes(t *testing.T) {
	for loss, classes := range map[string]int{"logistic": 2, "squared-hinge": 2, "softmax": 3, "huber": 5} {
		t.Run(loss, func(t *testing.T) {
			d := newWorkdir(t)
			d.write("train.csv", mixedTable(300, classes, false))
			d.write("new.csv", mixedTable(200, classes, true))
			d.succeed(0, "train train.csv --ignore id --epochs 3 --out table --loss "+loss)
			d.scoresAsPredict("table/model.npz", "new.csv")

			d.succeed(0, fmt.Sprint("generate --rows 200 --dim 40 --nonzeros 5 --out train.svm --classes ", classes))
			d.succeed(0, "generate --rows 100 --dim 50 --nonzeros 9 --seed 2 --out new.svm")
			d.succeed(0, "train train.svm --epochs 3 --out sparse --loss "+loss)
			m, err := model.Load(d.path("sparse/model.npz"))
			d.check(err)
			var got []model.Prediction
			for line := range strings.Lines(d.read("new.svm")) {
				p, err := m.PredictLIBSVM(line)
				d.check(err)
				got = append(got, p)
			}
			d.sameAsPredict("sparse/model.npz new.svm", got)
		})
	}
}

func TestAnotherModuleScoresWithoutCgo(t *testing.T) {
	d := newWorkdir(t)
	root, err := filepath.Abs("..")
	d.check(err)
	program, err := os.ReadFile("testdata/scorer/main.go")
	d.check(err)
	d.write("main.go", string(program))
	goTool := func(arguments ...string) string {
		command := exec.Command("go", arguments...)
		command.Dir, command.Env = d.dir, append(os.Environ(), "CGO_ENABLED=0", "GOWORK="+d.path("go.work"))
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("go %s: %v\n%s", arguments, err, output)
		}
		return string(output)
	}
	goTool("mod", "init", "scorer")
	goTool("work", "init", ".", root)
	goTool("build", "-o", "scorer", ".")
	if unwanted := regexp.MustCompile(`(?m)^(localsgd/(collective|kernels)|(.*/)?p?flag)$`).FindAllString(goTool("list", "-deps", "."), -1); unwanted != nil {
		t.Errorf("package model imports %s", unwanted)
	}

	d.write("train.csv", mixedTable(300, 2, false))
	d.write("new.csv", mixedTable(50, 2, true))
	d.succeed(0, "train train.csv --ignore id --epochs 3 --out run")
	got, err := exec.Command(d.path("scorer"), d.path("run/model.npz"), d.path("new.csv")).Output()
	d.check(err)
	var want string
	probabilities := strings.Fields(d.succeed(0, "predict run/model.npz new.csv --proba").Stdout)
	for i, class := range strings.Fields(d.succeed(0, "predict run/model.npz new.csv").Stdout) {
		want += class + " " + probabilities[i] + "\n"
	}
	if string(got) != want || len(probabilities) != 50 {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
