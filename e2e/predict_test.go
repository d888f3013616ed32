package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

func (d workdir) textOf(name string) string {
	d.Helper()
	data, err := os.ReadFile(d.path(name))
	d.check(err)
	return string(data)
}

func TestPredictingToAFileKeepsTheOrder(t *testing.T) {
	d := newWorkdir(t)
	const rows = 150_000 // several pieces for each rank
	var table strings.Builder
	table.WriteString("id,x,y\n")
	for i := range rows {
		if i%1000 == 7 {
			table.WriteString(",,\n")
		} else {
			fmt.Fprintf(&table, "%d,%d.125,%d\n", i, i%7, min(1, i%7/4+i%11/10))
		}
	}
	d.write("rows.csv", table.String()+",,\n,,\n")
	d.succeed(0, "train rows.csv --ignore id --out run")
	d.tool("gzip", "-k", "-1", "rows.csv")
	want := d.succeed(0, "predict run/model.npz rows.csv --keep id --proba --threads 1")
	lines := strings.Split(want.Stdout, "\n")
	if len(lines) != rows+2 || lines[0] != "id,probability_1" || !strings.HasPrefix(lines[rows], fmt.Sprint(rows-1, ",")) || !strings.Contains(want.Stderr, "2 line(s) hold no data") {
		t.Fatalf("%d lines, from %q; %s", len(lines), lines[0], want.Stderr)
	}
	for ranks, file := range map[int]string{0: "rows.csv", 2: "rows.csv.gz", 3: "rows.csv"} {
		got := d.succeed(ranks, "predict run/model.npz "+file+" --keep id --proba --threads 2 --out got.csv")
		if d.textOf("got.csv") != want.Stdout || strings.ReplaceAll(got.Stderr, ".gz", "") != want.Stderr {
			t.Errorf("%d ranks write another file, or say %q for %q", ranks, got.Stderr, want.Stderr)
		}
	}
	d.write("bad.csv", table.String()+"1,oops,0\n")
	d.refused(d.run(3, "predict run/model.npz bad.csv --out got.csv"), 2, fmt.Sprintf("bad.csv:%d: ", rows+2))
	if d.textOf("got.csv") != want.Stdout {
		t.Error("a failed run touched the earlier file")
	}
	d.refused(d.run(2, "predict run/model.npz rows.csv --out rows.csv/under"), 1, "not a directory")
	d.refused(d.run(0, "predict run/model.npz rows.csv --out rows.csv"), 2, "one of the files to read")
}

func TestQuietKeepsTheNotesThatDataWasLost(t *testing.T) {
	d := newWorkdir(t)
	d.write("train.csv", "town,y\n"+strings.Repeat("Oslo,1\nRio,0\n", 20)+"OSLO,1\nRio,\n")
	d.write("new.csv", "town,other,y\nLima,1,1\n")
	for _, c := range []struct{ command, want string }{
		{"train train.csv --out run", `^note: .*"OSLO" and "Oslo" count as one\nnote: train.csv: 1 row\(s\) have no label.*\n$`},
		{"predict run/model.npz new.csv", `^note: new.csv: 1 cell\(s\) hold a category that the training data lacks.*\n$`},
	} {
		if said := d.succeed(0, c.command+" --quiet").Stderr; !regexp.MustCompile(c.want).MatchString(said) {
			t.Errorf("%s --quiet says %q", c.command, said)
		}
	}
}

func TestKeptCellsAndThresholds(t *testing.T) {
	d := newWorkdir(t)
	d.write("train.csv", "x,y\n-2,-no\n-1,-no\n-1,=yes\n1,-no\n1,=yes\n2,=yes\n")
	d.write("new.csv", "@name;x;code\n=1+1;-0.5;007\n\"a,\"\"b\"\"\";0.5;-3\n")
	d.succeed(0, "train train.csv --out run")
	for flags, want := range map[string]string{
		"":                      "'-no\n'=yes\n",
		"--threshold 0.9":       "'-no\n'-no\n",
		"--threshold 0.1":       "'=yes\n'=yes\n",
		"--keep code --keep 1 ": "code,'@name,prediction\n007,'=1+1,'-no\n-3,\"a,\"\"b\"\"\",'=yes\n",
	} {
		if got := d.succeed(0, "predict run/model.npz new.csv "+flags).Stdout; got != want {
			t.Errorf("%s: got %q, want %q", flags, got, want)
		}
	}
	if said := d.succeed(0, "predict run/model.npz train.csv --threshold 0.99").Stderr; !strings.Contains(said, "accuracy 50.00%") {
		t.Errorf("the accuracy does not follow the threshold: %s", said)
	}
	d.refused(d.run(0, "predict run/model.npz new.csv --keep town"), 2, `--keep "town" names no column`)
	d.refused(d.run(0, "predict run/model.npz new.csv --threshold 0.2 --proba"), 2, "one or the other")
}

func TestArraysAsSciPyReadsThem(t *testing.T) {
	d := newWorkdir(t)
	d.numpy("arrays_write.py")
	for odd, clean := range map[string]string{"csc.npz": "clean.npz", "csc_compressed.npz": "clean.npz", "repeats.npz": "clean.npz", "gaps.npz": "filled.npz"} {
		d.succeed(0, "train "+clean+" --out want --force"+fixedPlan)
		for _, ranks := range []int{0, 3} {
			d.succeed(ranks, "train "+odd+" --out got --force"+fixedPlan)
			d.near("got", d.weights("want"), 1e-6)
		}
		if d.succeed(0, "predict got/model.npz "+odd).Stdout[:50] != d.succeed(0, "predict got/model.npz "+clean).Stdout[:50] {
			t.Errorf("%s gives other predictions", odd)
		}
	}
	d.succeed(0, "convert gaps.npz --out converted.npz")
	d.succeed(0, "train converted.npz --out converted"+fixedPlan)
	d.succeed(0, "predict converted/model.npz gaps.npz")
	d.succeed(0, "train clean.npz --out complete"+fixedPlan)
	d.refused(d.run(0, "predict complete/model.npz gaps.npz --out p"), 2, `gaps.npz:4: column 2 \(from 0\) is NaN, and the model has no mean`)
}
