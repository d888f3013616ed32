package e2e

import (
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"localsgd/internal/sys/fault"
	"localsgd/model"
)

func workdirWith(t *testing.T, samples string) workdir {
	d := newWorkdir(t)
	d.check(os.CopyFS(d.dir, os.DirFS(samples)))
	return d
}

func (d workdir) mentions(text, pattern string) {
	d.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		d.Errorf("nothing like %q in:\n%s", pattern, text)
	}
}

func (d workdir) sameNumbers(what, got, want string) {
	d.Helper()
	gotLines, wantLines := strings.Fields(got), strings.Fields(want)
	if len(gotLines) != len(wantLines) || len(gotLines) == 0 {
		d.Fatalf("%s: got %q, want %q", what, got, want)
	}
	for i := range gotLines {
		a, errA := strconv.ParseFloat(gotLines[i], 64)
		b, errB := strconv.ParseFloat(wantLines[i], 64)
		if errA != nil || errB != nil || math.Abs(a-b) > 1e-9 {
			d.Errorf("%s: line %d is %s, not %s", what, i+1, gotLines[i], wantLines[i])
		}
	}
}

func TestColumnsThatAreEasilyMisread(t *testing.T) {
	for command, want := range map[string]struct {
		// The limits on the held-out rows are 0 where they do not apply.
		rmse, accuracy float64
		features       int
		says           string
	}{
		"narrow_column.csv":                    {0.3, 0, 2, "divided by its spread"},
		"small_values.csv":                     {0.001, 0, 2, "divided by its spread"},
		"one_outlier.csv":                      {0, 0.8, 2, `one_outlier.csv:7: the column "signal" holds 999999`},
		"zip_codes.csv":                        {0.56, 0, 16, `leading zeros.*"zip".*--numeric`},
		"numeric_id.csv":                       {0, 0, 1, `left out: "id"`},
		"many_classes.svm":                     {0, 0, 6, "150 whole numbers.*--loss softmax"},
		"label_NA.csv --missing NA":            {0, 0, 2, `28 row\(s\) have no label`},
		"label_NA.csv --missing=":              {0, 0.8, 2, "3 classes"},
		"long_tail.csv":                        {0, 0.75, 14, `rare categories share one feature.*--min-count.*"site"`},
		"two_ids.csv":                          {0, 0.7, 1, `left out: "title", "serial"`},
		"messages.csv --text text":             {0, 1, 57, "free text"},
		"hashed31.svm":                         {0, 0.8, 30, "ids"},
		"hashed64.svm":                         {0, 0.8, 30, "ids"},
		"dots_train.csv dots_test.csv --quiet": {0, 0, 2, "warning: the files share no label"},
		"huber_prices.csv --loss huber":        {16500, 0, 2, "huber"},
		"huber_prices.csv --loss huber --huber-delta 1 --quiet": {0, 0, 2, "warning: .*try --huber-delta 30000"},
	} {
		t.Run(command, func(t *testing.T) {
			d := workdirWith(t, "testdata/columns")
			d.mentions(d.succeed(0, "train --holdout 0.2 --out run "+command).Stderr, want.says)
			got := d.summary("run")
			if got.Data.Features != want.features {
				t.Errorf("%d features, not %d", got.Data.Features, want.features)
			}
			if want.rmse > 0 && *got.Test.RMSE > want.rmse {
				t.Errorf("the RMSE is %v", *got.Test.RMSE)
			}
			if want.accuracy > 0 && *got.Test.Accuracy < want.accuracy {
				t.Errorf("the accuracy is %v", *got.Test.Accuracy)
			}
		})
	}
	d := workdirWith(t, "testdata/columns")
	d.refused(d.run(0, "train messages.csv --out run"), fault.BadInput, "--text 'text'")
}

func TestContinuingLearnsNewCategories(t *testing.T) {
	d := newWorkdir(t)
	d.write("old.csv", "town,y\nOslo,1\nRio,2\n")
	d.write("new.csv", "town,y\nLima,9\nOslo,1\nRio,2\n")
	d.succeed(0, "train old.csv --loss squared --l2 1e-7 --out old")
	d.mentions(d.succeed(0, "train new.csv --init old/model.npz --l2 1e-4 --out new").Stderr,
		`(?s)new categories.*"town" \(1\).*trained with --l2 1e-07, and this run has 0.0001`)
	d.mentions(d.succeed(0, "predict new/model.npz new.csv").Stdout, `^8\.99.*\n1\.00.*\n2\.00`)
	if said := d.succeed(0, "train new.csv --init old/model.npz --l2 1e-7 --out same").Stderr; strings.Contains(said, "trained with") {
		t.Errorf("a note on a penalty that is the same:\n%s", said)
	}
}

func TestAFileThatCountsFromZero(t *testing.T) {
	d := newWorkdir(t)
	d.write("train.svm", "1 2:1\n-1 3:1\n") // as a matrix whose column 0 is empty
	d.write("zero.svm", "1 1:1\n-1 2:1\n")
	d.write("stated.svm", "# Column indices are zero-based\n"+d.read("zero.svm"))
	d.succeed(0, "train train.svm --out run")
	d.mentions(d.succeed(0, "predict run/model.npz zero.svm").Stderr, "--first-index 0")
	for _, data := range []string{"zero.svm --first-index 0", "stated.svm", "train.svm"} {
		got := d.succeed(0, "predict run/model.npz "+data)
		if got.Stdout != "1\n-1\n" || strings.Contains(got.Stderr, "--first-index") {
			t.Errorf("%s: %+v", data, got)
		}
	}
}

// The first release read this table's codes as numbers and its dashes as missing, and left it unscaled.
func TestAStoredRunKeepsItsRulesForData(t *testing.T) {
	d := workdirWith(t, "testdata/v1/table")
	const train = "train data.csv --workers 2 --schedule 500 --step 0.001 --steps 9000 "
	d.refused(d.run(0, train+"--data-rules 2 --resume --out interrupted"), fault.BadInput, `--data-rules was "1"`)
	d.mentions(d.succeed(2, train+"--resume --out interrupted").Stderr, "resuming from")
	d.near("interrupted", d.weights("finished"), 1e-9)
	d.succeed(0, train+"--data-rules 1 --out again")
	d.near("again", d.weights("finished"), 1e-9)
	d.write("data.csv", strings.Replace(d.read("data.csv"), "# checked,1,2,3\n", "", 1)) // which was a comment then
	d.mentions(d.succeed(0, train+"--out new").Stderr, "(?s)leading zeros.*read as 0.*divided by its spread")
}

func TestStoredFilesOfFormat2(t *testing.T) {
	d := workdirWith(t, "testdata/v2")
	records, err := csv.NewReader(strings.NewReader(d.read("new.csv"))).ReadAll()
	d.check(err)
	for _, name := range []string{"table", "hashed"} {
		d.sameNumbers(name, d.succeed(0, "predict "+name+".npz new.csv").Stdout, d.read(name+".txt"))
		m, err := model.Load(d.path(name + ".npz"))
		d.check(err)
		table, err := m.Table(records[0])
		d.check(err)
		var got string
		for _, record := range records[1:] {
			p, err := table.Predict(record)
			d.check(err)
			got += fmt.Sprintln(p.Value)
		}
		d.sameNumbers(name+" from Go", got, d.read(name+".txt"))
		if exported := d.succeed(0, "export --format csv "+name+".npz").Stdout; regexp.MustCompile(`(?m)^"?[=@]`).MatchString(exported) {
			t.Errorf("a spreadsheet would run a name in:\n%s", exported)
		}
	}
	for _, name := range []string{"ids", "hashed-ids"} {
		d.sameNumbers(name, d.succeed(0, "predict --proba "+name+".npz ids.svm").Stdout, d.read(name+".txt"))
		m, err := model.Load(d.path(name + ".npz"))
		d.check(err)
		var got string
		for line := range strings.Lines(d.read("ids.svm")) {
			p, err := m.PredictLIBSVM(line[len("1 "):])
			d.check(err)
			got += fmt.Sprintln(p.Probabilities[1])
		}
		d.sameNumbers(name+" from Go", got, d.read(name+".txt"))
		d.refused(d.run(0, "export --format liblinear "+name+".npz"), fault.BadInput, "ids")
	}
	d.sameNumbers("converted ids", d.succeed(0, "predict --proba ids.npz ids-data.npz").Stdout, d.read("ids.txt"))
	d.sameNumbers("a converted table", d.succeed(0, "predict table.npz table-data.npz").Stdout, d.succeed(0, "predict table.npz table.csv").Stdout)
}
