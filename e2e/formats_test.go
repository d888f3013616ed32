package e2e

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/testbed"
)

// fixedPlan leaves nothing to the automatic settings.
const fixedPlan = " --workers 3 --schedule 8 --step 0.02 --epochs 4 "

// tool runs a program that we did not write, and returns what it prints.
func (d workdir) tool(name string, args ...string) string {
	d.Helper()
	testbed.Need(d, name)
	got := testbed.Start(d, testbed.Program(d, d.dir, name, args...)).Wait()
	if got.Code != 0 {
		d.Fatalf("%s %q: %+v", name, args, got)
	}
	return got.Stdout
}

// numpy runs a script of testdata with the system's Python, which has Debian's NumPy and SciPy.
func (d workdir) numpy(script string) string {
	d.Helper()
	const python = "/usr/bin/python3"
	if testbed.Program(d, d.dir, python, "-c", "import numpy, scipy").Run() != nil {
		testbed.Unavailable(d, "NumPy and SciPy are not installed; make test installs them")
	}
	path, err := filepath.Abs(filepath.Join("testdata", script))
	d.check(err)
	return d.tool(python, path)
}

func (d workdir) filesIn(dir string) (paths []string) {
	d.Helper()
	entries, err := os.ReadDir(d.path(dir))
	d.check(err)
	for _, entry := range entries {
		paths = append(paths, dir+"/"+entry.Name())
	}
	return paths
}

func (d workdir) numbersIn(text string) (numbers []float64) {
	d.Helper()
	for word := range strings.FieldsSeq(text) {
		number, err := strconv.ParseFloat(word, 64)
		d.check(err)
		numbers = append(numbers, number)
	}
	return numbers
}

func TestEveryFormatGivesTheSameModel(t *testing.T) {
	d := newWorkdir(t)
	d.numpy("formats_write.py")
	d.tool("zstd", "-q", "rows.svm", "-o", "same/svm.zst")
	d.succeed(0, "convert same/excel.csv --out same/converted.npz")
	d.succeed(1, "train rows.svm --out want"+fixedPlan)
	want, predictions := d.weights("want"), d.succeed(0, "predict want/model.npz rows.svm --proba").Stdout
	same, types := d.filesIn("same"), d.filesIn("types")
	if len(same) != 18 || len(types) != 24 {
		t.Fatalf("the script wrote %q and %q", same, types)
	}
	for _, path := range same {
		for _, ranks := range []int{0, 3} {
			d.succeed(ranks, "train "+path+" --out got --force"+fixedPlan)
			d.near("got", want, 1e-12)
		}
	}
	for _, path := range append(append(same, types...), "unlabelled.npz") {
		if d.succeed(0, "predict want/model.npz --proba "+path).Stdout != predictions {
			t.Errorf("%s gives other predictions", path)
		}
	}
	piped := d.start(0, "exec <same/svm.gz", "train - --out piped"+fixedPlan).Wait()
	if piped.Code != 0 {
		t.Fatalf("from standard input: %+v", piped)
	}
	d.near("piped", want, 1e-12)

	d.refused(d.run(3, "train infinite.npz --out bad"), 2, `infinite.npz:111: column 0 \(from 0\) is \+Inf`)
	for path, cause := range map[string]string{
		"objects.npz": "pickled Python objects", "unlabelled.npz": "no array y", "coo.npz": `"coo".*tocsr`, "outside.npz": "npz:120: the index 6 is outside",
	} {
		d.refused(d.run(0, "train --out bad "+path), 2, cause)
	}
}

const tightLimits = "ulimit -v 4000000; ulimit -t 1; export OPENBLAS_NUM_THREADS=1"

// Too large a claim must be refused before anything is allocated, so a cap on the address
// space, and one second of processor time, are enough. (OpenBLAS's idle threads would spend both.)
func TestAbsurdSizesAreRefusedAtOnce(t *testing.T) {
	d := newWorkdir(t)
	d.numpy("formats_write.py")
	d.write("past.svm", "1 40000000000000000000:1\n")
	d.write("lone.svm", "1 2000000000:1\n")
	d.write("wide.svm", "1 2000000000:1\n-1 1:1\n")
	for args, cause := range map[string]string{
		"past.svm": `past.svm:1: the index in "40000000000000000000:1" is past the limit`,
		"lone.svm": "only one class",
		"lone.svm --loss squared --data-rules 1 --method sgd": "not enough memory.*2000000000 features.*lone.svm:1",
		"wide.svm --data-rules 1 --method sgd":                "not enough memory.*2000000000 features.*wide.svm:1",
		"terabyte.npz":                                        `terabyte.npz: .*claims the shape .* 1e\+12 bytes`,
	} {
		d.refused(d.start(0, tightLimits, "train --threads 2 --out run "+args).Wait(), 2, cause)
	}
	// Taken for ids, the same indices are two features.
	if d.done(d.start(0, tightLimits, "train --threads 2 --out run wide.svm")); len(d.weights("run")) != 3 {
		t.Errorf("two ids gave the weights %v", d.weights("run"))
	}
}

func TestNumPyOpensOurFiles(t *testing.T) {
	d := newWorkdir(t)
	d.write("table.csv", "season,x,w,town\nété,1,1,Oslo\nwinter,NA,2,Rio\nspring,4,1,Rio\n")
	d.succeed(0, "convert table.csv --label season --weight w --out table.npz")
	d.refused(d.run(0, "convert table.csv --out table.npz"), 2, "exists.*--force")
	d.succeed(0, "train table.npz --out table"+fixedPlan)
	d.write("table.txt", d.succeed(0, "predict table/model.npz table.csv --proba").Stdout)

	d.succeed(0, "generate --rows 400 --dim 300 --nonzeros 8 --out sparse.svm")
	d.succeed(2, "convert sparse.svm --out sparse.npz")
	d.succeed(2, "train sparse.npz --out sparse"+fixedPlan)
	got := d.succeed(0, "predict sparse/model.npz sparse.svm --proba")
	d.write("sparse.txt", got.Stdout)
	if figures := d.numpy("formats_read.py"); figures == "" || !strings.HasSuffix(got.Stderr, figures) {
		t.Errorf("predict says:\n%sand NumPy:\n%s", got.Stderr, figures)
	}
}

func TestLIBLINEARGivesOurPredictions(t *testing.T) {
	for name, c := range map[string]struct{ data, flags string }{
		"logistic":       {"--task binary", ""},
		"no intercept":   {"--task binary", "--no-intercept"},
		"squared hinge":  {"--task binary --nonzeros 3", "--loss squared-hinge"},
		"softmax of two": {"--task binary", "--loss softmax"},
		"softmax":        {"--classes 4", "--loss softmax"},
		"squared":        {"--task regression --spectrum 2", "--scale standard"},
		"Huber":          {"--task regression", "--loss huber"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newWorkdir(t)
			d.succeed(0, "generate --rows 300 --dim 8 --out train.svm "+c.data)
			d.succeed(0, "generate --rows 200 --dim 10 --seed 2 --out test.svm "+c.data) // wider than the model
			d.succeed(0, "train train.svm --out run"+fixedPlan+c.flags)
			d.write("exported", d.succeed(0, "export run/model.npz --format liblinear").Stdout)
			d.tool("liblinear-predict", "test.svm", "exported", "theirs")
			ours, theirs := d.numbersIn(d.succeed(0, "predict run/model.npz test.svm").Stdout), d.numbersIn(d.read("theirs"))
			if len(ours) != 200 || floats.Min(ours) == floats.Max(ours) || !floats.EqualApprox(ours, theirs, 1e-12) {
				t.Errorf("we predict %v\nand LIBLINEAR %v", ours, theirs)
			}
		})
	}
}

func TestAWeightOfTwoIsARepeatedRow(t *testing.T) {
	d := newWorkdir(t)
	d.write("repeated.svm", "1 1:1 2:2\n1 1:1 2:2\n0 1:2\n0 2:1\n1 1:-1\n1 1:3 2:1\n")
	d.write("weighted.svm", "1:2 1:1 2:2\n0:1 1:2\n0:1 2:1\n1:1 1:-1\n1:1 1:3 2:1\n")
	d.write("weighted.csv", "a,b,w,y\n1,2,2,1\n2,0,1,0\n0,1,1,0\n-1,0,1,1\n3,1,1,1\n")
	d.write("evened.svm", d.read("repeated.svm")+"0 1:2\n0 2:1\n")
	// With a worker for each row and an average after each step, this is gradient descent.
	descend := func(run, args string, rows int) float64 {
		d.succeed(2, "train --schedule 1 --step 0.3 --steps 50 --scale none --out "+run+" --workers "+strconv.Itoa(rows)+" "+args)
		return *d.summary(run).Objective
	}
	for i, pair := range [][2]struct {
		args string
		rows int
	}{
		{{"repeated.svm", 6}, {"weighted.svm", 5}},
		{{"repeated.svm", 6}, {"weighted.csv --weight w", 5}},
		{{"evened.svm", 8}, {"weighted.svm --class-weight balanced", 5}},
	} {
		plain, weighted := "plain"+strconv.Itoa(i), "weighted"+strconv.Itoa(i)
		if want, got := descend(plain, pair[0].args, pair[0].rows), descend(weighted, pair[1].args, pair[1].rows); math.Abs(got-want) > 1e-12 {
			t.Errorf("%s has the objective %v, and %s has %v", pair[1].args, got, pair[0].args, want)
		}
		d.near(weighted, d.weights(plain), 1e-12)
	}
}

func TestInitAndHoldout(t *testing.T) {
	d := newWorkdir(t)
	d.write("old.csv", "income,town,y\n52000,Oslo,no\n91000,Rio,yes\n30000,Rio,no\n78000,Oslo,yes\n")
	d.write("new.csv", "Y;Town;Income\nyes;Lima;88000,5\nno;Oslo;\nno;Rio;20000\nyes;Rio;70000\n")
	d.succeed(0, "train old.csv --out old"+fixedPlan)
	// A step too small to matter shows that the start is the old model, though the columns are scaled anew.
	d.succeed(2, "train new.csv --init old/model.npz --out still --schedule 1 --steps 1 --step 1e-30")
	// Lima is new, and starts at 0.
	d.near("still", slices.Insert(d.weights("old"), 3, 0), 1e-12)
	d.refused(d.run(0, "train new.csv --init old/model.npz --loss squared --out bad"), 2, "cannot continue")

	d.succeed(0, "generate --rows 1000 --dim 5 --noise 0.1 --out data.svm")
	d.succeed(0, "train data.svm --holdout 0.2 --out one"+fixedPlan)
	d.succeed(3, "train data.svm --holdout 0.2 --out three"+fixedPlan)
	one, three := d.summary("one"), d.summary("three")
	if one.Data.Rows != 800 || one.Data.TestRows != 200 || *one.Test.Accuracy < 0.9 || math.Abs(one.Test.Loss-three.Test.Loss) > 1e-12 {
		t.Errorf("one rank gives %+v and %+v, and three %+v", one.Data, one.Test, three.Test)
	}
}

func TestPredictRefusesClearly(t *testing.T) {
	d := newWorkdir(t)
	d.write("data.svm", "1.5 1:1\n2.5 1:2\n4 1:3\n")
	d.write("bad.svm", "1 1:1\n2 1:2\n3 1:x\n")
	d.succeed(0, "train data.svm --out run"+fixedPlan)
	d.refused(d.run(0, "predict run/model.npz data.svm --proba"), 2, "squared loss, which gives no probabilities")
	d.refused(d.run(0, "predict data.svm run/model.npz"), 2, "data.svm: this is not a localsgd model")
	d.refused(d.run(0, "predict run/model.npz run/model.npz"), 2, "needs X and y")
	got := d.run(2, "predict run/model.npz bad.svm")
	if d.refused(got, 2, `bad.svm:3: feature 1: "x"`); len(d.numbersIn(got.Stdout)) != 2 {
		t.Errorf("before the bad row it printed %q", got.Stdout)
	}
}
